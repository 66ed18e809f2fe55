# The G1 walks on rough ground.
defaults: [g1_flat, rough, _self_]

name: g1_rough
terrain:
  step_height: [0.02, 0.16]
  obstacle_height: [0.02, 0.14]
  roughness: 0.03
commands:
  forward: [-0.5, 1.0]
observations:
  policy:
    height_scan: {spacing: 0.1}
  critic:
    height_scan: {spacing: 0.1}
rewards:
  track_lin_vel: {weight: 3.5, sigma: 0.25, relative: 0.2}
  track_yaw_vel: {weight: 3.0}
  alive: {weight: 3.0}
  roll_pitch_rate: null
  tilt: {weight: -6.0}
  short_swing: {weight: {seconds: [20, 60], values: [0, -8.0]}}
  action_rate: {weight: -0.01}
  idle_feet: {weight: -2.0}
fall_penalty: 14.0  # at 25 its noise drowns the other rewards, and no gait forms

tuned:
  ppo:
    all: {entropy_coef: 0.007, command_gain: 5}  # with less noise in training, it falls more on stairs
    cpu: {total_steps: 45_000_000, gamma: 0.985, muon_gain: 2.5}
