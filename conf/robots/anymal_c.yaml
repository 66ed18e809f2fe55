# ANYbotics ANYmal C: 52.1 kg, 12 joints. The pose and gains are legged_gym's.
version: 2
origin: [0, 0, 0] # m: the maker's frame
feet: [.*_foot]
pose: # rad
  .*_HAA: 0
  .F_HFE: 0.4
  .H_HFE: -0.4
  .F_KFE: -0.8
  .H_KFE: 0.8
kp: 80 # N m / rad
kd: 2 # N m s / rad
effort: 80 # N m
speed: 20 # rad/s, from ANYbotics' URDF as legged_gym has it
armature: 0.01 # kg m^2
action_scale: 0.5 # rad
fall_bodies: [base]
max_tilt: 1.0 # rad
min_height: 0.25 # m
