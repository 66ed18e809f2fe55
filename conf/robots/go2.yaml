# Unitree Go2: 15.0 kg, 12 joints. The pose and gains follow Unitree's locomotion recipe.
version: 2
origin: [0, 0, 0] # m: the maker's frame
feet: [.*_foot]
pose: # rad
  .L_hip_joint: 0.1
  .R_hip_joint: -0.1
  F._thigh_joint: 0.8
  R._thigh_joint: 1.0
  .*_calf_joint: -1.5
kp: 25 # N m / rad
kd: 0.5 # N m s / rad
effort: # N m
  .*_(hip|thigh)_joint: 23.7
  .*_calf_joint: 35.55
speed: # rad/s, from Unitree's go2_description
  .*_(hip|thigh)_joint: 30.1
  .*_calf_joint: 20.07
armature: 0.01 # kg m^2
action_scale: 0.25 # rad
fall_bodies: [base]
max_tilt: 1.0 # rad
min_height: 0.15 # m
