# Any robot (robot=...) imitates a motion clip (task.motion=...).
name: tracking
kind: tracking
robot:
  source: null  # set it with robot=...
motion: null  # a .csv or .npz file, or a folder of them
motion_fps: null  # of CSV files; null takes it from the file, or else 30
motion_on_ground: true  # false leaves a clip that floats or sinks at its height
motion_jumps: null  # split or keep a clip that jumps between two frames; null refuses it
quat_order: null  # of CSV files: xyzw or wxyz; null takes it from a clip that leaves no doubt

bodies: null  # those that are rewarded; null takes the trunk's, and three along each limb
anchor: null  # the clip is moved to its x, y and yaw; null takes the trunk's heaviest body
end_bodies: null  # their heights can end an episode; null takes the limbs' ends
episode_seconds: 3600  # the clip's end comes first

actions:
  joints: {func: clip_position}
commands:
  reference_qpos: {}
reset: null
events:
  start_on_clip:
    when: reset
    first_frame: 0.15  # the share of episodes that start there
    clip: null  # and on which clip of the folder, from 0; null is any
    joint_pos: 0.1  # rad; these are half-widths of uniform noise
    base_tilt: 0.08  # rad
    base_vel: 0.2  # m/s and rad/s
curriculum:
  start_before_failures: {share: 0.5}

observations:
  policy:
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

# Lengths in `sigma` and `limit` are in units of the robot's standing height, or an arm's reach.
rewards:  # per second
  anchor_position: {weight: 1.0, sigma: 0.4}
  anchor_orientation: {weight: 0.5, sigma: 0.4}
  body_positions: {weight: 2.0, sigma: 0.15}
  body_orientations: {weight: 1.0, sigma: 0.4}
  body_velocities: {weight: 1.0, sigma: 1.0}
  body_angular_velocities: {weight: 0.5, sigma: 3.14}
  action_rate: {weight: -0.04}
  joint_limits: {weight: -2.0, share: 0.98}
  collision: {weight: -0.2, against: self}
clip_reward: true  # at zero, so that failing never pays

terminations:
  height_off_clip: {limit: 0.32}  # 0.25 m for the G1
  tilt_off_clip: {limit: 0.8}  # rad
  clip_over: {time_out: true}

metrics:
  success: {func: clip_finished, when: end}
  body_pos_error: {}
  anchor_pos_error: {}

evaluation:  # changes for eval, play, export and gpusim.load
  events:
    start_on_clip: {first_frame: 1.0}

tuned:
  ppo:
    all:
      gamma: 0.97
      lam: 0.9
      epochs: 2
      learning_rate: 0.002
      init_std: 0.35
      entropy_coef: 0.002
      precision: auto
    cpu: {num_envs: 512, steps_per_env: 16, total_steps: 12_000_000, hidden_dims: [128, 128]}
    cuda: {num_envs: 4096, total_steps: 100_000_000, hidden_dims: [512, 256, 128]}
