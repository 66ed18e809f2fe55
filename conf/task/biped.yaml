# `velocity` for a two-legged robot: halved commands, and a reward for standing on one foot.
defaults: [velocity, _self_]

name: biped

commands:
  forward: [-0.5, 0.5]
  sideways: [-0.5, 0.5]
  yaw_rate: [-0.5, 0.5]

reset: {joint_pos: 0.05, base_vel: 0.2}

rewards:
  track_lin_vel: {weight: 2.5, sigma: 0.3}
  track_yaw_vel: {weight: 1.0, sigma: 0.4}
  alive: {weight: 0.5}
  height_error: {weight: -5.0}
  pose: {weight: -0.2}
  stride: {weight: 9.0}
  short_swing: {weight: {seconds: [39, 78], values: [0, -2.0]}}
  stand_still: {weight: {seconds: [39, 98], values: [0, 8.0]}}
  single_stance: {weight: 2.0, longest: 0.4}
  idle_feet: {weight: -0.5, longest: 0.6}
  joint_limits: {weight: -1.0}
fall_penalty: 2.0

tuned:
  ppo:
    all: {gamma: 0.98, lam: 0.9, steps_per_env: 24, entropy_coef: 0.006}
    cpu: {total_steps: 8_000_000, muon_gain: 3.3}  # with 6, it doesn't learn to follow commands
    cuda: {total_steps: 100_000_000}
