<!-- Only for the picture. At an angle of zero the rod is upright. -->
<mujoco>
  <option timestep="0.05"/>
  <worldbody>
    <body name="rod" pos="0 0 1.2">
      <joint name="hinge" axis="0 1 0"/>
      <geom type="capsule" size="0.05" fromto="0 0 0 0 0 1" contype="0" conaffinity="0"
        rgba="0.8 0.3 0.3 1"/>
    </body>
  </worldbody>
</mujoco>
