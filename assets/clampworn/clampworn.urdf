<?xml version="1.0"?>
<!-- Written by assets/build.py. -->
<robot name="clampworn">
  <link name="clamp">
    <visual>
      <geometry><mesh filename="body.stl"/></geometry>
      <material name="body"><color rgba="0.16 0.17 0.18 1"/></material>
    </visual>
  </link>
  <link name="jaws">
    <visual>
      <geometry><mesh filename="../clamp/jaws.stl"/></geometry>
      <material name="jaws"><color rgba="0.68 0.7 0.72 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="pads.stl"/></geometry>
      <material name="pads"><color rgba="0.16 0.17 0.18 1"/></material>
    </visual>
  </link>
  <link name="tip"/>
  <joint name="clamp-jaws" type="fixed">
    <parent link="clamp"/>
    <child link="jaws"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </joint>
  <joint name="clamp-tip" type="fixed">
    <parent link="clamp"/>
    <child link="tip"/>
    <origin xyz="0 0 0.115" rpy="0 0 0"/>
  </joint>
</robot>
