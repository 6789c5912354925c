<?xml version="1.0"?>
<!-- Written by assets/build.py. -->
<robot name="laptop">
  <link name="base">
    <visual>
      <geometry><mesh filename="base_0.stl"/></geometry>
      <material name="base_0"><color rgba="0.3 0.32 0.35 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="base_1.stl"/></geometry>
      <material name="base_1"><color rgba="0.07 0.07 0.08 1"/></material>
    </visual>
  </link>
  <link name="lid">
    <visual>
      <geometry><mesh filename="lid_0.stl"/></geometry>
      <material name="lid_0"><color rgba="0.3 0.32 0.35 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="lid_1.stl"/></geometry>
      <material name="lid_1"><color rgba="0.07 0.07 0.08 1"/></material>
    </visual>
  </link>
  <joint name="hinge" type="revolute">
    <parent link="base"/>
    <child link="lid"/>
    <origin xyz="-0.113 0 0.023" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="0.000000" upper="2.443461" effort="0" velocity="0"/>
  </joint>
</robot>
