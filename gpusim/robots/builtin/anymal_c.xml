<!-- ANYmal C, left half: the legs are mirrored as it loads.
     Masses, inertias and lengths are ANYbotics', from the URDF in legged_gym. Each body sums the
     links that are fixed to one another there. That URDF limits no joint's range. -->
<mujoco model="anymal_c">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0"/>
    <!-- Bit 1 meets the world, and bit 2 the legs. -->
    <geom type="capsule" contype="2" conaffinity="3" density="0" rgba="0.62 0.65 0.7 1"/>
  </default>
  <worldbody>
    <body name="base">
      <freejoint name="root"/>
      <inertial mass="26.3732" pos="-0.0178 -0.0002 0.0085"
        fullinertia="0.2157 1.784 1.836 0.008224 0.05793 -0.001164"/>
      <geom type="box" size="0.46 0.1 0.09" rgba="0.75 0.2 0.17 1" contype="0"/>
      <body name="LF_hip" pos="0.2999 0.104 0">
        <joint name="LF_HAA" axis="1 0 0"/>
        <inertial mass="2.781" pos="0.0567 0.0174 -0.0005"
          fullinertia="0.003295 0.004938 0.005833 -4.45e-05 -9.79e-05 0.0001358"/>
        <geom type="sphere" size="0.06" pos="0.06 0.01 0" contype="0"/>
        <body name="LF_thigh" pos="0.0599 0.08381 0">
          <joint name="LF_HFE"/>
          <inertial mass="3.071" pos="0 0.0308 -0.2457"
            fullinertia="0.0299 0.02956 0.004861 -4.43e-05 -9.45e-05 0.004142"/>
          <geom size="0.045" fromto="0 0.02 0 0 0.04 -0.285"/>
          <body name="LF_shank" pos="0 0.1003 -0.285">
            <joint name="LF_KFE"/>
            <inertial mass="0.58842" pos="0.0613 0.0055 -0.0807"
              fullinertia="0.00881 0.01016 0.00155 5.36e-05 0.001819 -2.27e-05"/>
            <geom size="0.018" fromto="0 0 0 0.079 0.012 -0.282"/>
            <body name="LF_foot" pos="0.08795 0.01305 -0.31547">
              <geom type="sphere" size="0.03" rgba="0.15 0.15 0.17 1"/>
            </body>
          </body>
        </body>
      </body>
      <body name="LH_hip" pos="-0.2999 0.104 0">
        <joint name="LH_HAA" axis="1 0 0"/>
        <inertial mass="2.781" pos="-0.0567 0.0174 -0.0005"
          fullinertia="0.003295 0.00494 0.005835 -4.5e-05 -0.0001 0.0001358"/>
        <geom type="sphere" size="0.06" pos="-0.06 0.01 0" contype="0"/>
        <body name="LH_thigh" pos="-0.0599 0.08381 0">
          <joint name="LH_HFE"/>
          <inertial mass="3.071" pos="0 0.0308 -0.2457"
            fullinertia="0.0299 0.02956 0.004861 -4.43e-05 -0.0001148 0.004142"/>
          <geom size="0.045" fromto="0 0.02 0 0 0.04 -0.285"/>
          <body name="LH_shank" pos="0 0.1003 -0.285">
            <joint name="LH_KFE"/>
            <inertial mass="0.58842" pos="-0.0613 0.0055 -0.0807"
              fullinertia="0.00881 0.01016 0.00155 -5.36e-05 -0.001819 -2.27e-05"/>
            <geom size="0.018" fromto="0 0 0 -0.079 0.012 -0.282"/>
            <body name="LH_foot" pos="-0.08795 0.01305 -0.31547">
              <geom type="sphere" size="0.03" rgba="0.15 0.15 0.17 1"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
