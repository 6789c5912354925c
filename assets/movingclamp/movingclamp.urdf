<?xml version="1.0"?>
<!-- Written by assets/build.py. -->
<robot name="movingclamp">
  <link name="clamp">
    <visual>
      <geometry><mesh filename="body.stl"/></geometry>
      <material name="body"><color rgba="0.16 0.17 0.18 1"/></material>
    </visual>
  </link>
  <link name="left_jaw">
    <visual>
      <geometry><mesh filename="left_jaw.stl"/></geometry>
      <material name="left_jaw"><color rgba="0.68 0.7 0.72 1"/></material>
    </visual>
  </link>
  <link name="right_jaw">
    <visual>
      <geometry><mesh filename="right_jaw.stl"/></geometry>
      <material name="right_jaw"><color rgba="0.68 0.7 0.72 1"/></material>
    </visual>
  </link>
  <link name="tip"/>
  <joint name="clamp_opening" type="prismatic">
    <parent link="clamp"/>
    <child link="left_jaw"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="0" upper="0.05" effort="0" velocity="0.1"/>
  </joint>
  <joint name="clamp-right_jaw" type="prismatic">
    <parent link="clamp"/>
    <child link="right_jaw"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.05" effort="0" velocity="0.1"/>
    <mimic joint="clamp_opening"/>
  </joint>
  <joint name="clamp-tip" type="fixed">
    <parent link="clamp"/>
    <child link="tip"/>
    <origin xyz="0 0 0.115" rpy="0 0 0"/>
  </joint>
</robot>
