<!-- Unitree Go2, left half: the legs are mirrored as it loads.
     Masses, inertias, lengths and limits are those of Unitree's go2_description. -->
<mujoco model="go2">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" frictionloss="0.2"/>
    <!-- Bit 1 meets the world, bit 2 the legs, and bit 4 only the shins and feet. -->
    <geom type="capsule" contype="6" conaffinity="3" density="0" rgba="0.72 0.74 0.77 1"/>
  </default>
  <worldbody>
    <body name="base">
      <freejoint name="root"/>
      <inertial mass="6.923" pos="0.0212 0 -0.0054"
        fullinertia="0.02448 0.09808 0.107 0.0001217 0.001485 -3.12e-05"/>
      <geom type="box" size="0.1881 0.04675 0.057" contype="0" conaffinity="1"/>
      <geom size="0.047" fromto="0.285 0 0.01 0.293 0 -0.06" contype="0" conaffinity="5"/>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <joint name="FL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <inertial mass="0.678" pos="-0.0054 0.0019 -0.0001"
          fullinertia="0.00048 0.000884 0.000596 -3e-06 1.1e-06 -1.4e-06"/>
        <geom type="sphere" size="0.046" pos="0 0.06 0" contype="0" conaffinity="5"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <joint name="FL_thigh_joint" range="-1.5708 3.4907"/>
          <inertial mass="1.152" pos="-0.0037 -0.0223 -0.0327"
            fullinertia="0.00584 0.0058 0.00103 8.72e-05 -0.000289 0.000808"/>
          <geom size="0.017" fromto="0 0 0 0 0 -0.205" contype="2"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <joint name="FL_calf_joint" range="-2.7227 -0.83776"/>
            <inertial mass="0.154" pos="0.0055 -0.001 -0.115"
              fullinertia="0.00108 0.0011 3.29e-05 3e-07 1.72e-05 8.3e-06"/>
            <geom size="0.012" fromto="0 0 0 0.015 0 -0.17"/>
            <body name="FL_foot" pos="0 0 -0.213">
              <inertial mass="0.04" pos="0 0 0" diaginertia="9.6e-06 9.6e-06 9.6e-06"/>
              <geom type="sphere" size="0.022" pos="-0.002 0 0" rgba="0.15 0.15 0.17 1"/>
            </body>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <joint name="RL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <inertial mass="0.678" pos="0.0054 0.0019 -0.0001"
          fullinertia="0.00048 0.000884 0.000596 3e-06 -1.1e-06 -1.4e-06"/>
        <geom type="sphere" size="0.046" pos="0 0.06 0" contype="0" conaffinity="5"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <joint name="RL_thigh_joint" range="-0.5236 4.5379"/>
          <inertial mass="1.152" pos="-0.0037 -0.0223 -0.0327"
            fullinertia="0.00584 0.0058 0.00103 8.72e-05 -0.000289 0.000808"/>
          <geom size="0.017" fromto="0 0 0 0 0 -0.205" contype="2"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <joint name="RL_calf_joint" range="-2.7227 -0.83776"/>
            <inertial mass="0.154" pos="0.0055 -0.001 -0.115"
              fullinertia="0.00108 0.0011 3.29e-05 3e-07 1.72e-05 8.3e-06"/>
            <geom size="0.012" fromto="0 0 0 0.015 0 -0.17"/>
            <body name="RL_foot" pos="0 0 -0.213">
              <inertial mass="0.04" pos="0 0 0" diaginertia="9.6e-06 9.6e-06 9.6e-06"/>
              <geom type="sphere" size="0.022" pos="-0.002 0 0" rgba="0.15 0.15 0.17 1"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
