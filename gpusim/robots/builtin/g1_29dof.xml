<!-- Unitree G1 with its waist and arms, left half: the limbs are mirrored as it loads.
     Masses, inertias, lengths and limits are Unitree's, as published in MuJoCo Menagerie. The links
     keep Unitree's names and frames, which motion clips rely on. -->
<mujoco model="g1_29dof">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" frictionloss="0.3"/>
    <geom type="capsule" density="0" rgba="0.62 0.65 0.7 1"/>
  </default>
  <worldbody>
    <body name="pelvis">
      <freejoint name="root"/>
      <inertial mass="3.813" pos="0 0 -0.0761"
        fullinertia="0.01055 0.009309 0.007918 0 2.1e-06 0"/>
      <geom size="0.065" fromto="0 -0.05 -0.08 0 0.05 -0.08" rgba="0.25 0.26 0.3 1"/>
      <body name="left_hip_pitch_link" pos="0 0.06445 -0.1027">
        <joint name="left_hip_pitch_joint" range="-2.5307 2.8798"/>
        <inertial mass="1.35" pos="0.0027 0.0478 -0.0261"
          fullinertia="0.001811 0.001419 0.001281 3.68e-05 -3.44e-05 0.000171"/>
        <body name="left_hip_roll_link" pos="0 0.052 -0.03046" quat="0.99618 0 -0.08734 0">
          <joint name="left_hip_roll_joint" axis="1 0 0" range="-0.5236 2.9671"/>
          <inertial mass="1.52" pos="0.0298 -0.001 -0.0879"
            fullinertia="0.002377 0.002412 0.001659 -3.8e-06 -0.0003908 1.84e-05"/>
          <body name="left_hip_yaw_link" pos="0.025 0 -0.12412">
            <joint name="left_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576"/>
            <inertial mass="1.702" pos="-0.0577 -0.011 -0.1508"
              fullinertia="0.005777 0.007612 0.003149 -0.0005411 -0.002395 -0.0007072"/>
            <geom size="0.05" fromto="-0.014 0 0.094 -0.067 0 -0.15"/>
            <body name="left_knee_link" pos="-0.07827 0.00215 -0.17734" quat="0.99618 0 0.08734 0">
              <joint name="left_knee_joint" range="-0.0873 2.8798"/>
              <inertial mass="1.932" pos="0.0055 0.004 -0.1207"
                fullinertia="0.01133 0.01128 0.001517 4.817e-05 -4.49e-05 -0.0007146"/>
              <geom size="0.04" fromto="0 0 -0.01 0 0 -0.26"/>
              <body name="left_ankle_pitch_link" pos="0 -9e-05 -0.30001">
                <joint name="left_ankle_pitch_joint" range="-0.8727 0.5236"/>
                <inertial mass="0.074" pos="-0.0073 0 0.0111"
                  fullinertia="8.4e-06 1.89e-05 1.26e-05 0 -2.9e-06 0"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.01756">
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
      <body name="waist_yaw_link">
        <joint name="waist_yaw_joint" axis="0 0 1" range="-2.618 2.618"/>
        <inertial mass="0.214" pos="0.0035 0 0.018"
          fullinertia="0.0001067 0.0001042 0.0001625 0 -7.63e-06 0"/>
        <body name="waist_roll_link" pos="-0.00396 0 0.044">
          <joint name="waist_roll_joint" axis="1 0 0" range="-0.52 0.52"/>
          <inertial mass="0.086" pos="0 0 0"
            fullinertia="7.08e-06 6.34e-06 8.24e-06 0 0 0"/>
          <body name="torso_link">
            <joint name="waist_pitch_joint" range="-0.52 0.52"/>
            <inertial mass="7.818" pos="0.002 0 0.1846"
              fullinertia="0.1217 0.1098 0.02752 0 -0.003742 0"/>
            <geom size="0.095" fromto="0.004 0 0.04 0.004 0 0.21"/>
            <geom type="sphere" size="0.07" pos="0.014 0 0.39" rgba="0.25 0.26 0.3 1"/>
            <body name="left_shoulder_pitch_link" pos="0.00396 0.10022 0.24778" quat="0.99026 0.1392 0 0">
              <joint name="left_shoulder_pitch_joint" range="-3.0892 2.6704"/>
              <inertial mass="0.718" pos="0 0.0359 -0.0116"
                fullinertia="0.0004291 0.000453 0.000423 -9.2e-06 6.4e-06 2.26e-05"/>
              <body name="left_shoulder_roll_link" pos="0 0.038 -0.01383" quat="0.99027 -0.13917 0 0">
                <joint name="left_shoulder_roll_joint" axis="1 0 0" range="-1.5882 2.2515"/>
                <inertial mass="0.643" pos="-0.0002 0.0073 -0.0632"
                  fullinertia="0.0006177 0.0006912 0.0003894 -1e-06 8.7e-06 -5.3e-06"/>
                <body name="left_shoulder_yaw_link" pos="0 0.00624 -0.1032">
                  <joint name="left_shoulder_yaw_joint" axis="0 0 1" range="-2.618 2.618"/>
                  <inertial mass="0.734" pos="0.0108 -0.0029 -0.072"
                    fullinertia="0.0009988 0.001061 0.0004354 7.9e-06 0.0001412 -2.86e-05"/>
                  <geom size="0.035" fromto="0 0 0.1 0.01 0 -0.08"/>
                  <body name="left_elbow_link" pos="0.01578 0 -0.08052">
                    <joint name="left_elbow_joint" range="-1.0472 2.0944"/>
                    <inertial mass="0.6" pos="0.065 0.0045 -0.0101"
                      fullinertia="0.0002891 0.0004152 0.0004197 6.53e-05 1.72e-05 -5.6e-06"/>
                    <geom size="0.03" fromto="0 0 -0.01 0.17 0 -0.01"/>
                    <body name="left_wrist_roll_link" pos="0.1 0.00189 -0.01">
                      <joint name="left_wrist_roll_joint" axis="1 0 0" range="-1.9722 1.9722"/>
                      <inertial mass="0.08544" pos="0.0171 0.0005 0"
                        fullinertia="4.822e-05 3.723e-05 5.482e-05 -4.25e-06 1e-08 0"/>
                      <body name="left_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="left_wrist_pitch_joint" range="-1.6144 1.6144"/>
                        <inertial mass="0.484" pos="0.023 -0.0011 -0.0011"
                          fullinertia="0.0001658 0.0004295 0.0004295 -1.231e-05 1.232e-05 8.1e-07"/>
                        <body name="left_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="left_wrist_yaw_joint" axis="0 0 1" range="-1.6144 1.6144"/>
                          <inertial mass="0.2546" pos="0.0708 0.0002 0.0016"
                            fullinertia="0.0001504 0.0006431 0.0005601 3.76e-05 -2.95e-06 3.78e-06"/>
                          <geom size="0.028" fromto="0.04 0 0 0.12 0 0" rgba="0.15 0.15 0.17 1"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact> <!-- These capsules overlap where the real shells are shaped to clear each other. -->
    <exclude body1="pelvis" body2="left_hip_yaw_link"/>
    <exclude body1="pelvis" body2="right_hip_yaw_link"/>
    <exclude body1="left_elbow_link" body2="left_wrist_yaw_link"/>
    <exclude body1="right_elbow_link" body2="right_wrist_yaw_link"/>
    <exclude body1="pelvis" body2="torso_link"/>
  </contact>
</mujoco>
