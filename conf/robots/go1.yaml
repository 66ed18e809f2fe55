# Unitree Go1: 12.7 kg, 12 joints.
version: 2
origin: [0, 0, 0] # m: the maker's frame
feet: [.*_foot]
pose: # rad
  .L_hip_joint: 0.1
  .R_hip_joint: -0.1
  .*_thigh_joint: 0.8
  .*_calf_joint: -1.5
kp: 35 # N m / rad
kd: 0.5 # N m s / rad
effort: # N m
  .*_(hip|thigh)_joint: 23.7
  .*_calf_joint: 35.55
speed: # rad/s, from Unitree's go1_description
  .*_(hip|thigh)_joint: 30.1
  .*_calf_joint: 20.06
armature: 0.01 # kg m^2
action_scale: 0.25 # rad
fall_bodies: [trunk]
max_tilt: 1.0 # rad
min_height: 0.15 # m
