<?xml version="1.0" encoding="UTF-8"?>
<robot name="dog">
  <link name="trunk">
    <visual><geometry><mesh filename="package://dog/meshes/trunk.dae"/></geometry></visual>
    <collision><origin xyz="0 0 0.0"/><geometry><box size="0.4 0.12 0.1"/></geometry></collision>
    <inertial><origin xyz="0 0 0.0"/><mass value="6"/>
      <inertia ixx="0.03" iyy="0.03" izz="0.03" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="camera">
    <visual><geometry><mesh filename="package://dog/meshes/camera.dae"/></geometry></visual>
    
    <inertial><origin xyz="0 0 0.0"/><mass value="0.1"/>
      <inertia ixx="0.0005" iyy="0.0005" izz="0.0005" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="camera_joint" type="fixed">
    <parent link="trunk"/><child link="camera"/><origin xyz="0.2 0 0"/>
  </joint>
  <link name="FL_hip">
    <visual><geometry><mesh filename="package://dog/meshes/FL_hip.dae"/></geometry></visual>
    
    <inertial><origin xyz="0 0 0.0"/><mass value="0.5"/>
      <inertia ixx="0.0025" iyy="0.0025" izz="0.0025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="FL_thigh">
    <visual><geometry><mesh filename="package://dog/meshes/FL_thigh.dae"/></geometry></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><box size="0.02 0.02 0.2"/></geometry></collision>
    <inertial><origin xyz="0 0 -0.1"/><mass value="0.7"/>
      <inertia ixx="0.0034999999999999996" iyy="0.0034999999999999996" izz="0.0034999999999999996" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="FL_shin">
    <visual><geometry><mesh filename="package://dog/meshes/FL_shin.dae"/></geometry></visual>
    <collision><origin xyz="0 0 -0.08"/><geometry><cylinder radius="0.01" length="0.15"/></geometry></collision>
    <inertial><origin xyz="0 0 -0.08"/><mass value="0.25"/>
      <inertia ixx="0.00125" iyy="0.00125" izz="0.00125" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="FL_paw">
    <visual><geometry><mesh filename="package://dog/meshes/FL_paw.dae"/></geometry></visual>
    <collision><origin xyz="0 0 0.0"/><geometry><sphere radius="0.02"/></geometry></collision>
    <inertial><origin xyz="0 0 0.0"/><mass value="0.05"/>
      <inertia ixx="0.00025" iyy="0.00025" izz="0.00025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="FL_hip_joint" type="revolute">
    <parent link="trunk"/><child link="FL_hip"/><origin xyz="0.2 0.1 0"/><axis xyz="1 0 0"/><limit lower="-1.5" upper="1.5" effort="30" velocity="20"/>
  </joint>
  <joint name="FL_thigh_joint" type="revolute">
    <parent link="FL_hip"/><child link="FL_thigh"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/><limit lower="-1.5" upper="1.5" effort="30" velocity="20"/>
  </joint>
  <joint name="FL_shin_joint" type="revolute">
    <parent link="FL_thigh"/><child link="FL_shin"/><origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/><limit lower="-2.6" upper="-0.5" effort="30" velocity="20"/>
  </joint>
  <joint name="FL_paw_joint" type="fixed">
    <parent link="FL_shin"/><child link="FL_paw"/><origin xyz="0 0 -0.2"/>
  </joint>
  <link name="FR_hip">
    <visual><geometry><mesh filename="package://dog/meshes/FR_hip.dae"/></geometry></visual>
    
    <inertial><origin xyz="0 0 0.0"/><mass value="0.5"/>
      <inertia ixx="0.0025" iyy="0.0025" izz="0.0025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="FR_thigh">
    <visual><geometry><mesh filename="package://dog/meshes/FR_thigh.dae"/></geometry></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><box size="0.02 0.02 0.2"/></geometry></collision>
    <inertial><origin xyz="0 0 -0.1"/><mass value="0.7"/>
      <inertia ixx="0.0034999999999999996" iyy="0.0034999999999999996" izz="0.0034999999999999996" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="FR_shin">
    <visual><geometry><mesh filename="package://dog/meshes/FR_shin.dae"/></geometry></visual>
    <collision><origin xyz="0 0 -0.08"/><geometry><cylinder radius="0.01" length="0.15"/></geometry></collision>
    <inertial><origin xyz="0 0 -0.08"/><mass value="0.25"/>
      <inertia ixx="0.00125" iyy="0.00125" izz="0.00125" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="FR_paw">
    <visual><geometry><mesh filename="package://dog/meshes/FR_paw.dae"/></geometry></visual>
    <collision><origin xyz="0 0 0.0"/><geometry><sphere radius="0.02"/></geometry></collision>
    <inertial><origin xyz="0 0 0.0"/><mass value="0.05"/>
      <inertia ixx="0.00025" iyy="0.00025" izz="0.00025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="FR_hip_joint" type="revolute">
    <parent link="trunk"/><child link="FR_hip"/><origin xyz="0.2 -0.1 0"/><axis xyz="1 0 0"/><limit lower="-1.5" upper="1.5" effort="30" velocity="20"/>
  </joint>
  <joint name="FR_thigh_joint" type="revolute">
    <parent link="FR_hip"/><child link="FR_thigh"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/><limit lower="-1.5" upper="1.5" effort="30" velocity="20"/>
  </joint>
  <joint name="FR_shin_joint" type="revolute">
    <parent link="FR_thigh"/><child link="FR_shin"/><origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/><limit lower="-2.6" upper="-0.5" effort="30" velocity="20"/>
  </joint>
  <joint name="FR_paw_joint" type="fixed">
    <parent link="FR_shin"/><child link="FR_paw"/><origin xyz="0 0 -0.2"/>
  </joint>
  <link name="RL_hip">
    <visual><geometry><mesh filename="package://dog/meshes/RL_hip.dae"/></geometry></visual>
    
    <inertial><origin xyz="0 0 0.0"/><mass value="0.5"/>
      <inertia ixx="0.0025" iyy="0.0025" izz="0.0025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="RL_thigh">
    <visual><geometry><mesh filename="package://dog/meshes/RL_thigh.dae"/></geometry></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><box size="0.02 0.02 0.2"/></geometry></collision>
    <inertial><origin xyz="0 0 -0.1"/><mass value="0.7"/>
      <inertia ixx="0.0034999999999999996" iyy="0.0034999999999999996" izz="0.0034999999999999996" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="RL_shin">
    <visual><geometry><mesh filename="package://dog/meshes/RL_shin.dae"/></geometry></visual>
    <collision><origin xyz="0 0 -0.08"/><geometry><cylinder radius="0.01" length="0.15"/></geometry></collision>
    <inertial><origin xyz="0 0 -0.08"/><mass value="0.25"/>
      <inertia ixx="0.00125" iyy="0.00125" izz="0.00125" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="RL_paw">
    <visual><geometry><mesh filename="package://dog/meshes/RL_paw.dae"/></geometry></visual>
    <collision><origin xyz="0 0 0.0"/><geometry><sphere radius="0.02"/></geometry></collision>
    <inertial><origin xyz="0 0 0.0"/><mass value="0.05"/>
      <inertia ixx="0.00025" iyy="0.00025" izz="0.00025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="RL_hip_joint" type="revolute">
    <parent link="trunk"/><child link="RL_hip"/><origin xyz="-0.2 0.1 0"/><axis xyz="1 0 0"/><limit lower="-1.5" upper="1.5" effort="30" velocity="20"/>
  </joint>
  <joint name="RL_thigh_joint" type="revolute">
    <parent link="RL_hip"/><child link="RL_thigh"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/><limit lower="-1.5" upper="1.5" effort="30" velocity="20"/>
  </joint>
  <joint name="RL_shin_joint" type="revolute">
    <parent link="RL_thigh"/><child link="RL_shin"/><origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/><limit lower="-2.6" upper="-0.5" effort="30" velocity="20"/>
  </joint>
  <joint name="RL_paw_joint" type="fixed">
    <parent link="RL_shin"/><child link="RL_paw"/><origin xyz="0 0 -0.2"/>
  </joint>
  <link name="RR_hip">
    <visual><geometry><mesh filename="package://dog/meshes/RR_hip.dae"/></geometry></visual>
    
    <inertial><origin xyz="0 0 0.0"/><mass value="0.5"/>
      <inertia ixx="0.0025" iyy="0.0025" izz="0.0025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="RR_thigh">
    <visual><geometry><mesh filename="package://dog/meshes/RR_thigh.dae"/></geometry></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><box size="0.02 0.02 0.2"/></geometry></collision>
    <inertial><origin xyz="0 0 -0.1"/><mass value="0.7"/>
      <inertia ixx="0.0034999999999999996" iyy="0.0034999999999999996" izz="0.0034999999999999996" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="RR_shin">
    <visual><geometry><mesh filename="package://dog/meshes/RR_shin.dae"/></geometry></visual>
    <collision><origin xyz="0 0 -0.08"/><geometry><cylinder radius="0.01" length="0.15"/></geometry></collision>
    <inertial><origin xyz="0 0 -0.08"/><mass value="0.25"/>
      <inertia ixx="0.00125" iyy="0.00125" izz="0.00125" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="RR_paw">
    <visual><geometry><mesh filename="package://dog/meshes/RR_paw.dae"/></geometry></visual>
    <collision><origin xyz="0 0 0.0"/><geometry><sphere radius="0.02"/></geometry></collision>
    <inertial><origin xyz="0 0 0.0"/><mass value="0.05"/>
      <inertia ixx="0.00025" iyy="0.00025" izz="0.00025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="RR_hip_joint" type="revolute">
    <parent link="trunk"/><child link="RR_hip"/><origin xyz="-0.2 -0.1 0"/><axis xyz="1 0 0"/><limit lower="-1.5" upper="1.5" effort="30" velocity="20"/>
  </joint>
  <joint name="RR_thigh_joint" type="revolute">
    <parent link="RR_hip"/><child link="RR_thigh"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/><limit lower="-1.5" upper="1.5" effort="30" velocity="20"/>
  </joint>
  <joint name="RR_shin_joint" type="revolute">
    <parent link="RR_thigh"/><child link="RR_shin"/><origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/><limit lower="-2.6" upper="-0.5" effort="30" velocity="20"/>
  </joint>
  <joint name="RR_paw_joint" type="fixed">
    <parent link="RR_shin"/><child link="RR_paw"/><origin xyz="0 0 -0.2"/>
  </joint>
</robot>
