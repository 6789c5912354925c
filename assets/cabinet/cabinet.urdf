<?xml version="1.0"?>
<!-- Written by assets/build.py. -->
<robot name="cabinet">
  <link name="base">
    <visual>
      <geometry><mesh filename="base_0.stl"/></geometry>
      <material name="base_0"><color rgba="0.72 0.55 0.36 1"/></material>
    </visual>
  </link>
  <link name="door">
    <visual>
      <geometry><mesh filename="door_0.stl"/></geometry>
      <material name="door_0"><color rgba="0.88 0.86 0.8 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="door_1.stl"/></geometry>
      <material name="door_1"><color rgba="0.3 0.32 0.35 1"/></material>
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
  <joint name="hinge" type="revolute">
    <parent link="base"/>
    <child link="door"/>
    <origin xyz="0.202 -0.223 0.054" rpy="0 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="0.000000" upper="1.919862" effort="0" velocity="0"/>
  </joint>
  <joint name="slide" type="prismatic">
    <parent link="base"/>
    <child link="drawer"/>
    <origin xyz="0.202 0 0.48" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="0.000000" upper="0.280000" effort="0" velocity="0"/>
  </joint>
</robot>
