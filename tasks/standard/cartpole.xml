<!-- Only for the picture. A camera that rides on the cart reads the cart's place from the slanted
     beam, whose height behind the pole rises along the track. -->
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.02"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <geom name="wall" type="box" size="50 0.1 50" pos="0 1 0" rgba="0 0 0 1"/>
    <geom name="beam" type="capsule" size="0.04" fromto="-3.2 0.2 0.05 3.2 0.2 1.05"
      rgba="0.2 0.4 0.7 1"/>
    <body name="cart">
      <joint type="slide" axis="1 0 0"/>
      <geom name="cart" type="box" size="0.25 0.1 0.1" rgba="0.9 0.6 0.2 1"/>
      <body name="pole" pos="0 -0.1 0">
        <joint axis="0 1 0"/>
        <geom name="pole" type="capsule" size="0.07" fromto="0 0 0 0 0 1" rgba="1 1 1 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
