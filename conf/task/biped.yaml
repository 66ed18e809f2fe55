# `velocity` for a two-legged robot: halved commands, and a reward for standing on one foot.
defaults: [velocity, _self_]

name: biped

commands:
  forward: [-0.5, 0.5]
  sideways: [-0.5, 0.5]
  yaw_rate: [-0.5, 0.5]

reset: {joint_pos: 0.05, base_vel: 0.2}

rewards:
  track_lin_vel: {weight: 3.5, sigma: 0.16, relative: 0.28}  # narrower, as its commands are slower
  track_yaw_vel: {weight: 2.0, sigma: 0.4, smoothing: 0.06}
  alive: {weight: 1.5}
  vertical_speed: {weight: -1.0}
  tilt: {weight: -10.0}  # or it waddles, and lifts its feet by rocking its pelvis
  height_error: {weight: -5.0}
  upper_body: {weight: -1.5}
  collision: {weight: -3.0}
  stride: {weight: 9.0}
  rhythm: {weight: -3.0}  # pays for any moment on one foot, which is how it finds its first steps
  # High for a while, or it shuffles for half of its training; then lower, or it never runs.
  short_swing: {weight: {seconds: [60, 140, 220, 300], values: [0, -8.0, -8.0, -2.0]}}
  # This quietens the exploration in the end, so that it learns to stand and start without noise.
  action_rate: {weight: {seconds: [550, 750], values: [-0.01, -0.03]}}
  stand_still: {weight: {seconds: [20, 60], values: [0, 8.0]}}
  idle_feet: {weight: -2.0, longest: 0.6}
  joint_limits: {weight: -1.0}

curriculum: {slow_commands: 0.25, fast_commands: 0.18, top_speed: 0.85, top_push: 0.8}

tuned:
  ppo:
    all: {gamma: 0.98, lam: 0.9, steps_per_env: 24, entropy_coef: 0.0027, command_gain: 8}
    cpu: {total_steps: 25_000_000}
    cuda: {total_steps: 100_000_000}
