# Any arm on a fixed base (robot=...) brings its tip to targets that it can reach.
name: reach
kind: generic
robot:
  source: null  # set it with robot=...; `tip` names the end effector, if it isn't found
episode_seconds: 4

actions:
  arm: {func: relative_position}
commands:
  target: {func: reachable_point, percent: 50, seconds: 2}
reset: {joint_pos: 0.3}

observations:
  policy:
    joint_pos: {}
    joint_vel: {scale: 0.1}
    command: {name: target}
    tip_offset: {}
    last_action: {}

rewards:  # per second
  tip_distance: {weight: -1.0}
  near: {func: tip_near, weight: 1.0, sigma: 0.2}
  very_near: {func: tip_near, weight: 1.0, sigma: 0.03}
  action_rate: {weight: -0.01}
  joint_speed: {weight: -0.001}

metrics:
  tip_distance: {}
  tip_within: {radius: 0.05}

tuned:
  ppo:
    all: {gamma: 0.95, lam: 0.9, steps_per_env: 16}
    cpu: {num_envs: 512, total_steps: 1_500_000, hidden_dims: [128, 64]}
    cuda: {num_envs: 4096, total_steps: 20_000_000}
