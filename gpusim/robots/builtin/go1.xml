<!-- Unitree Go1, left half: the legs are mirrored as it loads.
     Masses, inertias, lengths and limits are Unitree's, as published in MuJoCo Menagerie. -->
<mujoco model="go1">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" frictionloss="0.2"/>
    <!-- Bit 1 meets the world, bit 2 the legs, and bit 4 only the shins and feet. -->
    <geom type="capsule" contype="6" conaffinity="3" density="0" rgba="0.62 0.65 0.7 1"/>
  </default>
  <worldbody>
    <body name="trunk">
      <freejoint name="root"/>
      <inertial mass="5.204" pos="0.0223 0.002 -0.0005"
        fullinertia="0.01681 0.06301 0.07165 -0.0002297 -0.0002946 -4.19e-05"/>
      <geom type="box" size="0.23 0.07 0.055" pos="0.025 0 0" contype="0" conaffinity="1"/>
      <body name="FL_hip" pos="0.1881 0.04675 0">
        <joint name="FL_hip_joint" axis="1 0 0" range="-0.863 0.863"/>
        <inertial mass="0.68" pos="-0.0049 -0.0076 -0.0001"
          fullinertia="0.0003994 0.0007334 0.0004684 -1.46e-05 1.2e-06 1.6e-06"/>
        <geom type="sphere" size="0.045" pos="0 0.04 0" contype="0" conaffinity="5"/>
        <body name="FL_thigh" pos="0 0.08 0">
          <joint name="FL_thigh_joint" range="-0.686 4.501"/>
          <inertial mass="1.009" pos="-0.003 -0.0193 -0.0305"
            fullinertia="0.004599 0.004689 0.0008174 6.14e-05 -0.0002275 0.0006108"/>
          <geom size="0.018" fromto="0 0 0 0 0 -0.205" contype="2"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <joint name="FL_calf_joint" range="-2.818 -0.888"/>
            <inertial mass="0.1959" pos="0.0043 0.001 -0.1462"
              fullinertia="0.001484 0.001498 3.61e-05 -6e-07 -1.77e-05 -3.6e-06"/>
            <geom size="0.01" fromto="0 0 0 0 0 -0.185"/>
            <body name="FL_foot" pos="0 0 -0.213">
              <geom type="sphere" size="0.023" rgba="0.15 0.15 0.17 1"/>
            </body>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1881 0.04675 0">
        <joint name="RL_hip_joint" axis="1 0 0" range="-0.863 0.863"/>
        <inertial mass="0.68" pos="0.0049 -0.0076 -0.0001"
          fullinertia="0.0003994 0.0007334 0.0004684 1.46e-05 -1.2e-06 1.6e-06"/>
        <geom type="sphere" size="0.045" pos="0 0.04 0" contype="0" conaffinity="5"/>
        <body name="RL_thigh" pos="0 0.08 0">
          <joint name="RL_thigh_joint" range="-0.686 4.501"/>
          <inertial mass="1.009" pos="-0.003 -0.0193 -0.0305"
            fullinertia="0.004599 0.004689 0.0008174 6.14e-05 -0.0002275 0.0006108"/>
          <geom size="0.018" fromto="0 0 0 0 0 -0.205" contype="2"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <joint name="RL_calf_joint" range="-2.818 -0.888"/>
            <inertial mass="0.1959" pos="0.0043 0.001 -0.1462"
              fullinertia="0.001484 0.001498 3.61e-05 -6e-07 -1.77e-05 -3.6e-06"/>
            <geom size="0.01" fromto="0 0 0 0 0 -0.185"/>
            <body name="RL_foot" pos="0 0 -0.213">
              <geom type="sphere" size="0.023" rgba="0.15 0.15 0.17 1"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
