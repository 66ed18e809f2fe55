# Any quadruped (robot=...) gets up from a fall, and stands still.
name: getup
kind: legged
robot:
  source: null  # set it with robot=...
episode_seconds: 4

actions:
  legs: {func: soft_position, scale: 0.3, pull: 0.25}
reset: {joint_pos: 0.2, base_vel: 0.3}  # of the episodes that start standing
events:
  fallen: {when: reset, on_back: 0.5, standing: 0.1}

observations:  # all from the IMU and the encoders
  policy:
    base_ang_vel: {noise: 0.1}
    gravity: {noise: 0.03}
    joint_pos: {noise: 0.01}
    joint_vel: {scale: 0.1, noise: 0.5}
    last_action: {}

rewards:  # per second
  upright: {weight: 3.0}
  raised: {weight: 2.0}
  standing_pose: {weight: 2.0}
  raised_pose: {weight: 3.0}
  standing_still: {weight: 1.0}
  pitch: {weight: -20.0}  # so that it rolls over its side, and not over its head
  joint_limits: {weight: -0.3, share: 0.95}
  overspeed: {weight: -0.0005, limit: 3}
  roll_pitch_rate: {weight: -0.001}
  action_rate: {weight: -0.002}
  effort: {weight: -0.1}

curriculum:  # makes it gentle, once it can get up
  raise_costs:
    weights: {overspeed: -0.12, roll_pitch_rate: -0.2, action_rate: -0.2, effort: -0.5}

metrics:
  success: {func: standing, when: end}
  righted: {when: end}
  seconds_down: {when: end}
  peak_joint_speed: {when: end}
  peak_torque: {when: end}

evaluation:  # changes for eval, play, export and gpusim.load
  episode_seconds: 6
  events:
    fallen: {on_back: 0.25, standing: 0.0}

tuned:
  ppo:
    all:
      gamma: 0.98
      steps_per_env: 16
      lam: 0.9
      epochs: 2
      learning_rate: 2e-3
      init_std: 0.8
      entropy_coef: 0.005
      symmetry: false  # flat on its back, a symmetric policy couldn't choose a side to roll to
      precision: auto
    cpu: {num_envs: 512, total_steps: 6_000_000, hidden_dims: [128, 64, 32]}
    cuda: {num_envs: 4096, total_steps: 50_000_000, hidden_dims: [256, 128, 64]}
