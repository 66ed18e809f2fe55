# Unitree G1: 33.3 kg, with 12 joints in the legs, 3 in the waist and 14 in the arms.
# The gains follow BeyondMimic (Liao et al. 2025). With w = 2 pi 10 Hz: kp = armature w^2,
# kd = 4 armature w, and action_scale = effort / (4 kp).
version: 2
origin: [0, 0, 0] # m: the maker's frame
feet: [.*_ankle_roll_link]
pose: # rad
  .*: 0
  .*_hip_pitch_joint: -0.1
  .*_knee_joint: 0.3
  .*_ankle_pitch_joint: -0.2
  .*_shoulder_pitch_joint: 0.2
  left_shoulder_roll_joint: 0.2
  right_shoulder_roll_joint: -0.2
  .*_elbow_joint: 0.9
armature: # kg m^2
  .*: 0.00361
  .*_hip_(pitch|yaw)_joint|waist_yaw_joint: 0.01018
  .*_(hip_roll|knee)_joint: 0.0251
  .*_ankle_.*|waist_(roll|pitch)_joint: 0.00722
  .*_wrist_(pitch|yaw)_joint: 0.00425
kp: # N m / rad
  .*: 14.25
  .*_hip_(pitch|yaw)_joint|waist_yaw_joint: 40.18
  .*_(hip_roll|knee)_joint: 99.1
  .*_ankle_.*|waist_(roll|pitch)_joint: 28.5
  .*_wrist_(pitch|yaw)_joint: 16.78
kd: # N m s / rad
  .*: 0.907
  .*_hip_(pitch|yaw)_joint|waist_yaw_joint: 2.558
  .*_(hip_roll|knee)_joint: 6.309
  .*_ankle_.*|waist_(roll|pitch)_joint: 1.814
  .*_wrist_(pitch|yaw)_joint: 1.068
effort: # N m
  .*: 25
  .*_hip_(pitch|yaw)_joint|waist_yaw_joint: 88
  .*_(hip_roll|knee)_joint: 139
  .*_ankle_.*|waist_(roll|pitch)_joint: 50
  .*_wrist_(pitch|yaw)_joint: 5
speed: # rad/s, from Unitree's g1_29dof_rev_1_0.urdf
  .*: 37
  .*_hip_(pitch|yaw)_joint|waist_yaw_joint: 32
  .*_(hip_roll|knee)_joint: 20
  .*_ankle_.*|waist_(roll|pitch)_joint: 30
  .*_wrist_(pitch|yaw)_joint: 22
action_scale: # rad
  .*: 0.439
  .*_hip_(pitch|yaw)_joint|waist_yaw_joint: 0.548
  .*_(hip_roll|knee)_joint: 0.351
  .*_wrist_(pitch|yaw)_joint: 0.0745
fall_bodies: [pelvis, torso_link]
max_tilt: 0.8 # rad
min_height: 0.5 # m
