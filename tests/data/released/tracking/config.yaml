version: 1
task:
  motion: sway.csv
  motion_fps: 30.0
  quat_order: wxyz
  name: tracking
  tuned:
    ppo:
      all: {gamma: 0.97, lam: 0.9, epochs: 2, learning_rate: 0.002, init_std: 0.35,
        entropy_coef: 0.002, precision: auto}
      cpu:
        num_envs: 512
        steps_per_env: 16
        total_steps: 12000000
        hidden_dims: [128, 128]
      cuda:
        num_envs: 4096
        total_steps: 100000000
        hidden_dims: [512, 256, 128]
  kind: tracking
  robot:
    source: g1
    base: pelvis
    joints: [left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint, left_knee_joint,
      left_ankle_pitch_joint, left_ankle_roll_joint, right_hip_pitch_joint, right_hip_roll_joint,
      right_hip_yaw_joint, right_knee_joint, right_ankle_pitch_joint, right_ankle_roll_joint]
    feet: [left_foot, right_foot]
    pose: {left_hip_pitch_joint: -0.1, left_hip_roll_joint: 0.0, left_hip_yaw_joint: 0.0,
      left_knee_joint: 0.3, left_ankle_pitch_joint: -0.2, left_ankle_roll_joint: 0.0,
      right_hip_pitch_joint: -0.1, right_hip_roll_joint: 0.0, right_hip_yaw_joint: 0.0,
      right_knee_joint: 0.3, right_ankle_pitch_joint: -0.2, right_ankle_roll_joint: 0.0}
    kp: {left_hip_pitch_joint: 100.0, left_hip_roll_joint: 100.0, left_hip_yaw_joint: 100.0,
      left_knee_joint: 150.0, left_ankle_pitch_joint: 40.0, left_ankle_roll_joint: 40.0,
      right_hip_pitch_joint: 100.0, right_hip_roll_joint: 100.0, right_hip_yaw_joint: 100.0,
      right_knee_joint: 150.0, right_ankle_pitch_joint: 40.0, right_ankle_roll_joint: 40.0}
    kd: {left_hip_pitch_joint: 2.0, left_hip_roll_joint: 2.0, left_hip_yaw_joint: 2.0,
      left_knee_joint: 4.0, left_ankle_pitch_joint: 2.0, left_ankle_roll_joint: 2.0,
      right_hip_pitch_joint: 2.0, right_hip_roll_joint: 2.0, right_hip_yaw_joint: 2.0,
      right_knee_joint: 4.0, right_ankle_pitch_joint: 2.0, right_ankle_roll_joint: 2.0}
    effort: {left_hip_pitch_joint: 88.0, left_hip_roll_joint: 139.0, left_hip_yaw_joint: 88.0,
      left_knee_joint: 139.0, left_ankle_pitch_joint: 50.0, left_ankle_roll_joint: 50.0,
      right_hip_pitch_joint: 88.0, right_hip_roll_joint: 139.0, right_hip_yaw_joint: 88.0,
      right_knee_joint: 139.0, right_ankle_pitch_joint: 50.0, right_ankle_roll_joint: 50.0}
    armature: {left_hip_pitch_joint: 0.01, left_hip_roll_joint: 0.01, left_hip_yaw_joint: 0.01,
      left_knee_joint: 0.01, left_ankle_pitch_joint: 0.01, left_ankle_roll_joint: 0.01,
      right_hip_pitch_joint: 0.01, right_hip_roll_joint: 0.01, right_hip_yaw_joint: 0.01,
      right_knee_joint: 0.01, right_ankle_pitch_joint: 0.01, right_ankle_roll_joint: 0.01}
    action_scale: {left_hip_pitch_joint: 0.25, left_hip_roll_joint: 0.25, left_hip_yaw_joint: 0.25,
      left_knee_joint: 0.25, left_ankle_pitch_joint: 0.25, left_ankle_roll_joint: 0.25,
      right_hip_pitch_joint: 0.25, right_hip_roll_joint: 0.25, right_hip_yaw_joint: 0.25,
      right_knee_joint: 0.25, right_ankle_pitch_joint: 0.25, right_ankle_roll_joint: 0.25}
    fall_bodies: [pelvis, torso]
    max_tilt: 0.8
    min_height: 0.5
    mesh_scale: 1.0
    packages: {}
    self_collision: true
    exact: false
    objects: []
    floating: null
    tip: null
    wheels: []
    up: z
    forward: x
    origin: [0.0, 0.0, 0.0]
    visuals: true
    version: 2
  own_actuators: false
  objects: {}
  terrain: null
  cameras: {}
  timestep: null
  substeps: 4
  iterations: null
  physics: true
  contacts: true
  per_env: []
  report: []
  episode_seconds: 3600.0
  episode_steps: null
  actions:
    joints: {func: clip_position}
  actuators: {}
  commands:
    reference_qpos: {}
  events:
    start_on_clip: {when: reset, first_frame: 0.15, clip: null, joint_pos: 0.1, base_tilt: 0.08,
      base_vel: 0.2}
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
  history: {}
  rewards:
    anchor_position: {weight: 1.0, sigma: 0.4}
    anchor_orientation: {weight: 0.5, sigma: 0.4}
    body_positions: {weight: 2.0, sigma: 0.15}
    body_orientations: {weight: 1.0, sigma: 0.4}
    body_velocities: {weight: 1.0, sigma: 1.0}
    body_angular_velocities: {weight: 0.5, sigma: 3.14}
    action_rate: {weight: -0.04}
    joint_limits: {weight: -2.0, share: 0.98}
    collision: {weight: -0.2, against: self}
  reward_per_second: true
  clip_reward: true
  fall_penalty: 0.0
  terminations:
    height_off_clip: {limit: 0.32}
    tilt_off_clip: {limit: 0.8}
    clip_over: {time_out: true}
  metrics:
    success: {func: clip_finished, when: end}
    body_pos_error: {}
    anchor_pos_error: {}
  evaluation:
    events:
      start_on_clip: {first_frame: 1.0}
  reset: null
  randomize: {friction: null, link_mass: null, base_mass: null, payload: null, com: null,
    armature: null, kp: null, kd: null, motor_strength: null, joint_friction: null,
    encoder_offset: null, latency: null, push_speed: null, push_seconds: 15.0}
  motor: null
  fuse: true
  nconmax: null
  njmax: null
  bodies: null
  anchor: null
  end_bodies: null
algo:
  hidden_dims: [12, 8]
  activation: swish
  rnn: null
  rnn_size: 128
  cnn:
  - [16, 8, 4]
  - [32, 4, 2]
  precision: float32
  codec: none
  codec_level: null
  steps_per_env: 8
  learning_rate: 0.002
  optimizer: muon
  muon_gain: 3.3
  max_grad_norm: null
  name: ppo
  init_std: 0.35
  epochs: 2
  minibatches: 4
  final_rate: 0.03
  desired_kl: null
  clip: 0.2
  clip_values: false
  gamma: 0.97
  lam: 0.9
  entropy_coef: 0.002
  value_loss_coef: 1.0
  normalize_rewards: true
  command_gain: 1.0
  symmetry: true
  symmetry_method: weights
  mirror_loss_coef: 2.0
num_envs: 8
total_steps: 640
max_seconds: null
seed: 0
backend: mujoco
device: cpu
threads: 1
checkpoint_seconds: 30.0
eval_episodes: 0
compile: false
address: null
ca: null
init: null
keep_checkpoints: 3
logger: tensorboard
