<?xml version="1.0"?>
<!-- Written by assets/build.py. -->
<robot name="irb120worn">
  <link name="base_link">
    <visual>
      <geometry><mesh filename="../irb120/base_link.stl"/></geometry>
      <material name="base_link"><color rgba="0.93 0.42 0.1 1"/></material>
    </visual>
  </link>
  <link name="link_1">
    <visual>
      <geometry><mesh filename="../irb120/link_1.stl"/></geometry>
      <material name="link_1"><color rgba="0.93 0.42 0.1 1"/></material>
    </visual>
  </link>
  <joint name="joint_1" type="revolute">
    <parent link="base_link"/>
    <child link="link_1"/>
    <origin xyz="0 0 0" rpy="0 0 0.0020944"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.879793" upper="2.879793" effort="0" velocity="4.363323"/>
  </joint>
  <link name="link_2">
    <visual>
      <geometry><mesh filename="../irb120/link_2.stl"/></geometry>
      <material name="link_2"><color rgba="0.93 0.42 0.1 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="link_2_fittings.stl"/></geometry>
      <material name="link_2_fittings"><color rgba="0.16 0.17 0.18 1"/></material>
    </visual>
  </link>
  <joint name="joint_2" type="revolute">
    <parent link="link_1"/>
    <child link="link_2"/>
    <origin xyz="0 0 0.2908" rpy="0 -0.00261799 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.919862" upper="1.919862" effort="0" velocity="4.363323"/>
  </joint>
  <link name="link_3">
    <visual>
      <geometry><mesh filename="../irb120/link_3.stl"/></geometry>
      <material name="link_3"><color rgba="0.93 0.42 0.1 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="link_3_fittings.stl"/></geometry>
      <material name="link_3_fittings"><color rgba="0.16 0.17 0.18 1"/></material>
    </visual>
  </link>
  <joint name="joint_3" type="revolute">
    <parent link="link_2"/>
    <child link="link_3"/>
    <origin xyz="0 0 0.2693" rpy="0 0.00349066 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.919862" upper="1.221730" effort="0" velocity="4.363323"/>
  </joint>
  <link name="link_4">
    <visual>
      <geometry><mesh filename="../irb120/link_4.stl"/></geometry>
      <material name="link_4"><color rgba="0.93 0.42 0.1 1"/></material>
    </visual>
    <visual>
      <geometry><mesh filename="link_4_fittings.stl"/></geometry>
      <material name="link_4_fittings"><color rgba="0.16 0.17 0.18 1"/></material>
    </visual>
  </link>
  <joint name="joint_4" type="revolute">
    <parent link="link_3"/>
    <child link="link_4"/>
    <origin xyz="0 0 0.0705" rpy="-0.00436332 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-2.792527" upper="2.792527" effort="0" velocity="5.585054"/>
  </joint>
  <link name="link_5">
    <visual>
      <geometry><mesh filename="../irb120/link_5.stl"/></geometry>
      <material name="link_5"><color rgba="0.93 0.42 0.1 1"/></material>
    </visual>
  </link>
  <joint name="joint_5" type="revolute">
    <parent link="link_4"/>
    <child link="link_5"/>
    <origin xyz="0.3029 0 0" rpy="0 0.00523599 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.094395" upper="2.094395" effort="0" velocity="5.585054"/>
  </joint>
  <link name="link_6">
    <visual>
      <geometry><mesh filename="../irb120/link_6.stl"/></geometry>
      <material name="link_6"><color rgba="0.16 0.17 0.18 1"/></material>
    </visual>
  </link>
  <joint name="joint_6" type="revolute">
    <parent link="link_5"/>
    <child link="link_6"/>
    <origin xyz="0.0716 0 0" rpy="-0.00523599 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-6.981317" upper="6.981317" effort="0" velocity="7.330383"/>
  </joint>
  <link name="tool0"/>
  <joint name="link_6-tool0" type="fixed">
    <parent link="link_6"/>
    <child link="tool0"/>
    <origin xyz="0 0 0" rpy="0 1.5707963267948966 0"/>
  </joint>
</robot>
