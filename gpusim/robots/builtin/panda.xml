<!-- Franka Emika Panda, with its two-finger hand. Lengths and limits are Franka's, and the masses
     are those that Gaz et al. (2019) identified, as published in MuJoCo Menagerie. Each link's mass
     is spread evenly over its shape. -->
<mujoco model="panda">
  <compiler angle="radian"/>
  <default>
    <joint range="-2.8973 2.8973" damping="1"/>
    <!-- Bit 1 meets the world and the base, and bit 2 lets the forearm and hand meet the shoulder. -->
    <geom type="capsule" contype="0" conaffinity="1" rgba="0.92 0.92 0.94 1"/>
    <default class="shoulder"><geom contype="2"/></default>
    <default class="forearm"><geom conaffinity="3"/></default>
    <default class="finger">
      <joint type="slide" axis="0 1 0" range="0 0.04"/>
      <geom type="box" size="0.009 0.006 0.027" pos="0 0.006 0.027" mass="0.015" conaffinity="3"
        rgba="0.25 0.25 0.27 1"/>
    </default>
  </default>
  <worldbody>
    <body name="link0">
      <geom class="shoulder" type="box" size="0.11 0.09 0.07" pos="-0.04 0 0.07" mass="0.63"/>
      <body name="link1" pos="0 0 0.333">
        <joint name="joint1"/>
        <geom class="shoulder" size="0.06" fromto="0 0 -0.13 0 0 0" mass="4.971"/>
        <body name="link2" quat="1 -1 0 0">
          <joint name="joint2" range="-1.7628 1.7628"/>
          <geom class="shoulder" size="0.06" fromto="0 0 0 0 -0.14 0" mass="0.647"/>
          <body name="link3" pos="0 -0.316 0" quat="1 1 0 0">
            <joint name="joint3"/>
            <geom size="0.055" fromto="0 0 -0.12 0.0825 0 0" mass="3.229"/>
            <body name="link4" pos="0.0825 0 0" quat="1 1 0 0">
              <joint name="joint4" range="-3.0718 -0.0698"/>
              <geom size="0.055" fromto="0 0 0 -0.0825 0.11 0" mass="3.588"/>
              <body name="link5" pos="-0.0825 0.384 0" quat="1 -1 0 0" childclass="forearm">
                <joint name="joint5"/>
                <geom size="0.045" fromto="0 0 -0.22 0 0.04 0" mass="1.226"/>
                <body name="link6" quat="1 1 0 0">
                  <joint name="joint6" range="-0.0175 3.7525"/>
                  <geom size="0.048" fromto="0.02 0 0 0.088 0 0" mass="1.667"/>
                  <body name="link7" pos="0.088 0 0" quat="1 1 0 0">
                    <joint name="joint7"/>
                    <geom size="0.042" fromto="0 0 0.03 0 0 0.075" mass="0.736"/>
                    <body name="hand" pos="0 0 0.107" euler="0 0 -0.785398">
                      <geom type="box" size="0.028 0.1 0.033" pos="0 0 0.033" mass="0.73"/>
                      <site name="tip" pos="0 0 0.1034" group="4"/>
                      <body name="finger1" pos="0 0 0.0584" childclass="finger">
                        <joint name="finger_joint1"/>
                        <geom/>
                      </body>
                      <body name="finger2" pos="0 0 0.0584" quat="0 0 0 1" childclass="finger">
                        <joint name="finger_joint2" armature="0.1"/>
                        <geom/>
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
  <equality>
    <joint joint1="finger_joint2" joint2="finger_joint1" solref="0.01 1" solimp="0.95 0.99"/>
  </equality>
</mujoco>
