# Unitree G1: 33.3 kg, 12 leg joints. The pose and gains follow Unitree's locomotion recipe.
version: 2
origin: [0, 0, 0] # m: the maker's frame
feet: [.*_foot]
pose: # rad
  .*: 0
  .*_hip_pitch_joint: -0.1
  .*_knee_joint: 0.3
  .*_ankle_pitch_joint: -0.2
kp: # N m / rad
  .*_hip_.*: 100
  .*_knee_joint: 150
  .*_ankle_.*: 40
kd: # N m s / rad
  .*: 2
  .*_knee_joint: 4
effort: # N m
  .*_hip_(pitch|yaw)_joint: 88
  .*_(hip_roll|knee)_joint: 139
  .*_ankle_.*: 50
speed: # rad/s, from Unitree's g1_29dof_rev_1_0.urdf
  .*_hip_(pitch|yaw)_joint: 32
  .*_(hip_roll|knee)_joint: 20
  .*_ankle_.*: 30
armature: 0.01 # kg m^2
action_scale: 0.25 # rad
fall_bodies: [pelvis, torso]
max_tilt: 0.8 # rad
min_height: 0.5 # m
