<?xml version="1.0"?>
<!-- Written by assets/build.py. -->
<robot name="cupboard">
  <link name="base">
    <visual>
      <geometry><mesh filename="base_0.stl"/></geometry>
      <material name="base_0"><color rgba="0.72 0.55 0.36 1"/></material>
    </visual>
  </link>
  <link name="drawer">
    <visual>
      <geometry><mesh filename="drawer_0.stl"/></geometry>
      <material name="drawer_0"><color rgba="0.88 0.86 0.8 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="drawer_1.stl"/></geometry>
      <material name="drawer_1"><color rgba="0.3 0.32 0.35 1"/></material>
    </visual>
  </link>
  <joint name="slide" type="prismatic">
    <parent link="base"/>
    <child link="drawer"/>
    <origin xyz="0.177 0 0.066" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="0.000000" upper="0.250000" effort="0" velocity="0"/>
  </joint>
</robot>
