<?xml version="1.0"?>
<!-- Written by assets/build.py. -->
<robot name="train">
  <link name="engine">
    <visual>
      <geometry><mesh filename="engine_0.stl"/></geometry>
      <material name="engine_0"><color rgba="0.78 0.13 0.1 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="engine_1.stl"/></geometry>
      <material name="engine_1"><color rgba="0.07 0.07 0.08 1"/></material>
    </visual>
  </link>
  <link name="tender">
    <visual>
      <geometry><mesh filename="tender_0.stl"/></geometry>
      <material name="tender_0"><color rgba="0.15 0.5 0.22 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="tender_1.stl"/></geometry>
      <material name="tender_1"><color rgba="0.07 0.07 0.08 1"/></material>
    </visual>
  </link>
  <link name="tank">
    <visual>
      <geometry><mesh filename="tank_0.stl"/></geometry>
      <material name="tank_0"><color rgba="0.92 0.75 0.15 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="tank_1.stl"/></geometry>
      <material name="tank_1"><color rgba="0.07 0.07 0.08 1"/></material>
    </visual>
  </link>
  <link name="wagon">
    <visual>
      <geometry><mesh filename="wagon_0.stl"/></geometry>
      <material name="wagon_0"><color rgba="0.13 0.3 0.7 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="wagon_1.stl"/></geometry>
      <material name="wagon_1"><color rgba="0.07 0.07 0.08 1"/></material>
    </visual>
  </link>
  <joint name="hinge_1" type="revolute">
    <parent link="engine"/>
    <child link="tender"/>
    <origin xyz="-0.172 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.785398" upper="0.785398" effort="0" velocity="0"/>
  </joint>
  <joint name="hinge_2" type="revolute">
    <parent link="tender"/>
    <child link="tank"/>
    <origin xyz="-0.172 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.785398" upper="0.785398" effort="0" velocity="0"/>
  </joint>
  <joint name="hinge_3" type="revolute">
    <parent link="tank"/>
    <child link="wagon"/>
    <origin xyz="-0.172 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.785398" upper="0.785398" effort="0" velocity="0"/>
  </joint>
</robot>
