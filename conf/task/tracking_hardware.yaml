# `tracking` with no state estimate: the policy reads only an IMU and the encoders, with noise, on a
# randomised robot that is pushed now and then. The critic sees the rest.
defaults: [tracking, _self_]

name: tracking_hardware

observations:
  policy:
    clip_offset: null
    base_lin_vel: null
    clip_joint_error: {noise: 0.01}
    clip_turn: {noise: 0.05}
    base_ang_vel: {noise: 0.2}
    gravity: {noise: 0.03}
    joint_pos: {noise: 0.01}
    joint_vel: {noise: 0.5}
  critic:
    clip_joint_error: {}
    clip_joint_vel: {scale: 0.1}
    clip_base_vel: {}
    clip_heights: {}
    clip_turn: {}
    clip_offset: {}
    base_lin_vel: {}
    base_ang_vel: {}
    gravity: {}
    joint_pos: {}
    joint_vel: {scale: 0.1}
    last_action: {}

actuators:
  dc_motor: {}  # torque falls to zero at each joint's speed limit: its file's, or robot.speed

randomize:
  friction: [0.4, 1.25]
  com: [-0.02, 0.02]
  kp: [0.9, 1.1]
  encoder_offset: [-0.01, 0.01]
  fitted: [-1, 1]  # what `gpusim fit` measured varies by its uncertainty
  push_speed: 0.3
  push_seconds: 3

tuned:
  ppo:
    cpu: {total_steps: 20_000_000}
    cuda: {total_steps: 200_000_000}
