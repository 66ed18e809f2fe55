# Any quadruped (robot=...) gets up from a fall, and stands still. A humanoid needs getup_biped.
name: getup
kind: legged
robot:
  source: null  # set it with robot=...
episode_seconds: 4

actions:
  legs: {func: soft_position, pull: 0.25, most: 0.8}
reset: {joint_pos: 0.2, base_vel: 0.3}  # of the episodes that start standing
events:
  fallen: {when: reset, on_back: 0.5, standing: 0.1}
  try_again: {share: 0.7}
  harness: {lift: 0.8, ease: 0.12, setback: 0.2}  # pulls it up and upright, less and less as it succeeds

observations:  # all from the IMU and the encoders
  policy:
    base_ang_vel: {noise: 0.1}
    gravity: {noise: 0.03}
    joint_pos: {noise: 0.01}
    joint_vel: {scale: 0.1, noise: 0.5}
    last_action: {}

rewards:  # per second
  upright: {weight: 2.0}
  rising: {weight: 4.0}
  on_feet: {weight: 1.0}
  standing_pose: {weight: 5.0}
  standing_still: {weight: 1.0}
  pitch: {weight: -20.0}  # so that it rolls over its side, and not over its head
  joint_limits: {weight: -0.3, share: 0.95}
  overspeed: {weight: -0.003, limit: 3}
  roll_pitch_rate: {weight: -0.02}
  action_rate: {weight: -0.003}
  effort: {weight: -0.1}

curriculum:  # makes it gentle, once it gets up by itself
  raise_costs:
    metric: unaided
    above: 0.75
    weights: {overspeed: -0.1, roll_pitch_rate: -0.2, action_rate: -0.1, effort: -0.5}

metrics:
  success: {func: standing, when: end}
  righted: {when: end}
  unaided: {when: end}
  assistance: {}
  at_torque_limit: {}
  seconds_down: {when: end}
  peak_joint_speed: {when: end}
  peak_torque: {when: end}

evaluation:  # changes for eval, play, export and gpusim.load
  episode_seconds: 6
  events:
    fallen: {on_back: 0.25, standing: 0.0}
    try_again: {share: 0.0}
    harness: {lift: 0.0}

tuned:
  ppo:
    all:
      gamma: 0.98
      steps_per_env: 16
      lam: 0.9
      epochs: 2
      learning_rate: 0.002
      init_std: 0.8
      entropy_coef: 0.004
      symmetry: auto
      precision: auto
    cpu: {num_envs: 512, total_steps: 12_000_000, hidden_dims: [128, 64, 32]}
    cuda: {num_envs: 4096, total_steps: 80_000_000, hidden_dims: [256, 128, 64]}
