<!-- Unitree G1, left half: the limbs are mirrored as it loads. Only the legs move.
     Masses, inertias, lengths and limits are Unitree's, as published in MuJoCo Menagerie.
     The torso sums the waist's links. The arm sums its seven, with the shoulder pitched and
     rolled by 0.2 rad and the elbow at 0.9 rad. -->
<mujoco model="g1">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" frictionloss="0.3"/>
    <geom type="capsule" density="0" rgba="0.62 0.65 0.7 1"/>
  </default>
  <worldbody>
    <body name="pelvis">
      <freejoint name="root"/>
      <inertial mass="3.813" pos="0 0 -0.076" diaginertia="0.01055 0.009309 0.007918"/>
      <geom size="0.065" fromto="0 -0.05 -0.08 0 0.05 -0.08" rgba="0.25 0.26 0.3 1"/>
      <body name="left_hip_pitch" pos="0 0.06445 -0.1027">
        <joint name="left_hip_pitch_joint" range="-2.5307 2.8798"/>
        <inertial mass="1.35" pos="0.0027 0.0478 -0.0261"
          fullinertia="0.001811 0.001419 0.001281 3.68e-05 -3.44e-05 0.000171"/>
        <body name="left_hip_roll" pos="0 0.052 -0.03046">
          <joint name="left_hip_roll_joint" axis="0.98474 0 0.17401" range="-0.5236 2.9671"/>
          <inertial mass="1.52" pos="0.0447 -0.001 -0.0814"
            fullinertia="0.002489 0.002412 0.001547 -6.9e-06 -0.0002441 1.75e-05"/>
          <body name="left_thigh" pos="0.04622 0 -0.11788">
            <joint name="left_hip_yaw_joint" axis="-0.17401 0 0.98474" range="-2.7576 2.7576"/>
            <inertial mass="1.702" pos="-0.0306 -0.011 -0.1585"
              fullinertia="0.006518 0.007612 0.002408 -0.0004098 -0.001799 -0.0007906"/>
            <geom size="0.05" fromto="-0.03 0 0.09 -0.04 0 -0.16"/>
            <body name="left_shin" pos="-0.04622 0.00215 -0.18826">
              <joint name="left_knee_joint" range="-0.087267 2.8798"/>
              <inertial mass="1.932" pos="0.0055 0.004 -0.1207"
                fullinertia="0.01133 0.01128 0.001517 4.82e-05 -4.49e-05 -0.0007146"/>
              <geom size="0.04" fromto="0 0 -0.01 0 0 -0.26"/>
              <body name="left_ankle" pos="0 -0.00009 -0.30001">
                <joint name="left_ankle_pitch_joint" range="-0.87267 0.5236"/>
                <inertial mass="0.074" pos="-0.0073 0 0.0111"
                  fullinertia="8.4e-06 1.89e-05 1.26e-05 0 -2.9e-06 0"/>
                <body name="left_foot" pos="0 0 -0.01756">
                  <joint name="left_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618"/>
                  <inertial mass="0.608" pos="0.0265 0 -0.0164"
                    fullinertia="0.0002231 0.001616 0.001667 2e-07 8.91e-05 -1e-07"/>
                  <geom size="0.015" fromto="-0.05 0.025 -0.02 0.12 0.03 -0.02" rgba="0.15 0.15 0.17 1"/>
                  <geom size="0.015" fromto="-0.05 -0.025 -0.02 0.12 -0.03 -0.02" rgba="0.15 0.15 0.17 1"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="torso">
        <inertial mass="8.118" pos="-0.0018 0.0003 0.2211"
          fullinertia="0.1338 0.1219 0.0277 3.39e-05 -0.003545 -2.52e-05"/>
        <geom size="0.095" fromto="0 0 0.08 0 0 0.25"/>
        <geom type="sphere" size="0.07" pos="0.01 0 0.43" rgba="0.25 0.26 0.3 1"/>
        <body name="left_arm" pos="0 0.10022 0.29178">
          <inertial mass="3.51907" pos="0.0025 0.0798 -0.1698"
            fullinertia="0.06474 0.06518 0.008474 -0.002144 0.009745 0.01369"/>
          <geom size="0.035" fromto="0 0.03 0 -0.024 0.083 -0.181"/>
          <geom size="0.03" fromto="-0.024 0.083 -0.181 0.075 0.13 -0.4"/>
        </body>
      </body>
    </body>
  </worldbody>
  <contact> <!-- These capsules overlap where the real shells are shaped to clear each other. -->
    <exclude body1="pelvis" body2="left_thigh"/>
    <exclude body1="pelvis" body2="right_thigh"/>
  </contact>
</mujoco>
