<!-- The LEAP hand, right, with its palm up and its fingers along x.
     Masses, inertias, lengths and limits are its makers', as published in MuJoCo Menagerie. -->
<mujoco model="leap">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 -1 0" damping="0.03" frictionloss="0.001"/>
    <geom type="box" density="0" friction="0.5" rgba="0.3 0.32 0.36 1"/>
    <default class="tip"><geom type="capsule" size="0.012" rgba="0.9 0.9 0.9 1"/></default>
  </default>
  <worldbody>
    <body name="palm">
      <inertial mass="0.237" pos="-0.0495 0.0429 0.0102" diaginertia="2.94e-4 1.92e-4 4.07e-4"/>
      <geom size="0.02 0.06 0.023" pos="-0.04 0.035 0.0115"/>
      <geom size="0.02 0.034 0.023" pos="-0.08 0.061 0.0115"/>
      <geom size="0.011 0.058 0.017" pos="-0.009 0.037 0.011"/>
      <body name="if_bs" pos="-0.007 -0.008 0.0187">
        <joint name="if_mcp" range="-0.314 2.23"/>
        <inertial mass="0.044" pos="0.0339 0.0014 -0.0225" diaginertia="1.03e-5 1.74e-5 1.32e-5"/>
        <geom size="0.027 0.015 0.02" pos="0.035 0 -0.021"/>
        <body name="if_px" pos="0.0381 0 0.0008">
          <joint name="if_rot" axis="0 0 1" range="-1.047 1.047"/>
          <inertial mass="0.032" pos="0.0075 0 -0.002" diaginertia="3.1e-6 4.4e-6 4.9e-6"/>
          <geom size="0.017 0.013 0.011" pos="0.0075 0 -0.002"/>
          <body name="if_md" pos="0.015 0 0">
            <joint name="if_pip" range="-0.506 1.885"/>
            <inertial mass="0.037" pos="0.0291 0 -0.0054" diaginertia="6e-6 8.2e-6 7.7e-6"/>
            <geom size="0.018 0.015 0.015" pos="0.028 0 -0.005"/>
            <body name="if_ds" pos="0.0361 0 0">
              <joint name="if_dip" range="-0.366 2.042"/>
              <inertial mass="0.016" pos="0.027 0 0.0009" diaginertia="1.7e-6 3e-6 3.7e-6"/>
              <geom class="tip" fromto="0.012 0 0 0.038 0 0"/>
            </body>
          </body>
        </body>
      </body>
      <body name="mf_bs" pos="-0.007 0.0374 0.0187">
        <joint name="mf_mcp" range="-0.314 2.23"/>
        <inertial mass="0.044" pos="0.0339 0.0014 -0.0225" diaginertia="1.03e-5 1.74e-5 1.32e-5"/>
        <geom size="0.027 0.015 0.02" pos="0.035 0 -0.021"/>
        <body name="mf_px" pos="0.0381 0 0.0008">
          <joint name="mf_rot" axis="0 0 1" range="-1.047 1.047"/>
          <inertial mass="0.032" pos="0.0075 0 -0.002" diaginertia="3.1e-6 4.4e-6 4.9e-6"/>
          <geom size="0.017 0.013 0.011" pos="0.0075 0 -0.002"/>
          <body name="mf_md" pos="0.015 0 0">
            <joint name="mf_pip" range="-0.506 1.885"/>
            <inertial mass="0.037" pos="0.0291 0 -0.0054" diaginertia="6e-6 8.2e-6 7.7e-6"/>
            <geom size="0.018 0.015 0.015" pos="0.028 0 -0.005"/>
            <body name="mf_ds" pos="0.0361 0 0">
              <joint name="mf_dip" range="-0.366 2.042"/>
              <inertial mass="0.016" pos="0.027 0 0.0009" diaginertia="1.7e-6 3e-6 3.7e-6"/>
              <geom class="tip" fromto="0.012 0 0 0.038 0 0"/>
            </body>
          </body>
        </body>
      </body>
      <body name="rf_bs" pos="-0.007 0.0828 0.0187">
        <joint name="rf_mcp" range="-0.314 2.23"/>
        <inertial mass="0.044" pos="0.0339 0.0014 -0.0225" diaginertia="1.03e-5 1.74e-5 1.32e-5"/>
        <geom size="0.027 0.015 0.02" pos="0.035 0 -0.021"/>
        <body name="rf_px" pos="0.0381 0 0.0008">
          <joint name="rf_rot" axis="0 0 1" range="-1.047 1.047"/>
          <inertial mass="0.032" pos="0.0075 0 -0.002" diaginertia="3.1e-6 4.4e-6 4.9e-6"/>
          <geom size="0.017 0.013 0.011" pos="0.0075 0 -0.002"/>
          <body name="rf_md" pos="0.015 0 0">
            <joint name="rf_pip" range="-0.506 1.885"/>
            <inertial mass="0.037" pos="0.0291 0 -0.0054" diaginertia="6e-6 8.2e-6 7.7e-6"/>
            <geom size="0.018 0.015 0.015" pos="0.028 0 -0.005"/>
            <body name="rf_ds" pos="0.0361 0 0">
              <joint name="rf_dip" range="-0.366 2.042"/>
              <inertial mass="0.016" pos="0.027 0 0.0009" diaginertia="1.7e-6 3e-6 3.7e-6"/>
              <geom class="tip" fromto="0.012 0 0 0.038 0 0"/>
            </body>
          </body>
        </body>
      </body>
      <body name="th_mp" pos="-0.0823 0.0012 0.0216">
        <joint name="th_cmc" axis="-1 0 0" range="-0.349 2.094"/>
        <inertial mass="0.032" pos="0.002 0 0.0075" diaginertia="4.9e-6 4.4e-6 3.1e-6"/>
        <geom size="0.011 0.013 0.017" pos="0.002 0 -0.0075"/>
        <body name="th_bs" pos="0 -0.0143 0">
          <joint name="th_axl" range="-0.349 2.094"/>
          <inertial mass="0.003" pos="0 -0.0071 0" diaginertia="6.2e-7 5.4e-7 2.2e-7"/>
          <body name="th_px" pos="0 -0.017 0">
            <joint name="th_mcp" axis="0 0 1" range="-0.47 2.443"/>
            <inertial mass="0.038" pos="-0.0021 -0.0159 -0.0008" diaginertia="9.8e-6 4.4e-6 9.4e-6"/>
            <geom size="0.012 0.022 0.015" pos="-0.002 -0.011 0"/>
            <body name="th_ds" pos="0 -0.0466 0">
              <joint name="th_ipl" axis="0 0 1" range="-1.34 1.88"/>
              <inertial mass="0.049" pos="-0.001 -0.0242 0" diaginertia="2.05e-5 4.8e-6 2.07e-5"/>
              <geom size="0.012 0.02 0.015" pos="-0.002 -0.011 0"/>
              <geom class="tip" fromto="0 -0.035 0 0 -0.05 0"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
