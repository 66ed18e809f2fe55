version: 1
task:
  name: velocity
  tuned:
    ppo:
      all: {gamma: 0.97, lam: 0.85, steps_per_env: 16, entropy_coef: 0.01, command_gain: 3,
        epochs: 2, learning_rate: 0.003, init_std: 0.5, normalize_rewards: false,
        precision: auto}
      cpu:
        num_envs: 512
        total_steps: 6000000
        hidden_dims: [128, 64, 32]
        muon_gain: 4.5
      cuda:
        num_envs: 4096
        total_steps: 30000000
        hidden_dims: [256, 128, 64]
    sac:
      all: {gamma: 0.95, tau: 0.05, activation: swish, precision: auto, action_limit: 2.5,
        init_std: 0.2, target_std: 0.1, alpha: 0.0005}
      cpu: {num_envs: 128, total_steps: 1500000, learning_rate: 0.002, warmup_steps: 10000,
        replay_size: 500000}
      cuda:
        num_envs: 1024
        total_steps: 20000000
        hidden_dims: [512, 256, 128]
        batch_size: 4096
        warmup_steps: 50000
        replay_size: 4000000
    distill:
      cuda: {num_envs: 4096, total_steps: 30000000}
  kind: legged
  robot:
    source: STORED/wheeled.urdf
    base: trunk
    joints: [FL_hip_joint, FL_thigh_joint, FL_shin_joint, FL_paw_joint, FR_hip_joint,
      FR_thigh_joint, FR_shin_joint, FR_paw_joint, RL_hip_joint, RL_thigh_joint, RL_shin_joint,
      RL_paw_joint, RR_hip_joint, RR_thigh_joint, RR_shin_joint, RR_paw_joint]
    feet: [FL_paw, FR_paw, RL_paw, RR_paw]
    pose: {FL_hip_joint: 0.0, FL_thigh_joint: 0.723, FL_shin_joint: -1.445, FR_hip_joint: 0.0,
      FR_thigh_joint: 0.723, FR_shin_joint: -1.445, RL_hip_joint: 0.0, RL_thigh_joint: 0.723,
      RL_shin_joint: -1.445, RR_hip_joint: 0.0, RR_thigh_joint: 0.723, RR_shin_joint: -1.445}
    kp: {FL_hip_joint: 31.0, FL_thigh_joint: 31.0, FL_shin_joint: 31.0, FR_hip_joint: 31.0,
      FR_thigh_joint: 31.0, FR_shin_joint: 31.0, RL_hip_joint: 31.0, RL_thigh_joint: 31.0,
      RL_shin_joint: 31.0, RR_hip_joint: 31.0, RR_thigh_joint: 31.0, RR_shin_joint: 31.0}
    kd: {FL_hip_joint: 0.66, FL_thigh_joint: 0.66, FL_shin_joint: 0.66, FL_paw_joint: 0.13,
      FR_hip_joint: 0.66, FR_thigh_joint: 0.66, FR_shin_joint: 0.66, FR_paw_joint: 0.13,
      RL_hip_joint: 0.66, RL_thigh_joint: 0.66, RL_shin_joint: 0.66, RL_paw_joint: 0.13,
      RR_hip_joint: 0.66, RR_thigh_joint: 0.66, RR_shin_joint: 0.66, RR_paw_joint: 0.13}
    effort: {FL_hip_joint: 30.0, FL_thigh_joint: 30.0, FL_shin_joint: 30.0, FL_paw_joint: 10.0,
      FR_hip_joint: 30.0, FR_thigh_joint: 30.0, FR_shin_joint: 30.0, FR_paw_joint: 10.0,
      RL_hip_joint: 30.0, RL_thigh_joint: 30.0, RL_shin_joint: 30.0, RL_paw_joint: 10.0,
      RR_hip_joint: 30.0, RR_thigh_joint: 30.0, RR_shin_joint: 30.0, RR_paw_joint: 10.0}
    armature: {FL_hip_joint: 0.012, FL_thigh_joint: 0.012, FL_shin_joint: 0.012, FL_paw_joint: 0.00065,
      FR_hip_joint: 0.012, FR_thigh_joint: 0.012, FR_shin_joint: 0.012, FR_paw_joint: 0.00065,
      RL_hip_joint: 0.012, RL_thigh_joint: 0.012, RL_shin_joint: 0.012, RL_paw_joint: 0.00065,
      RR_hip_joint: 0.012, RR_thigh_joint: 0.012, RR_shin_joint: 0.012, RR_paw_joint: 0.00065}
    action_scale: {FL_hip_joint: 0.25, FL_thigh_joint: 0.25, FL_shin_joint: 0.25,
      FL_paw_joint: 10.0, FR_hip_joint: 0.25, FR_thigh_joint: 0.25, FR_shin_joint: 0.25,
      FR_paw_joint: 10.0, RL_hip_joint: 0.25, RL_thigh_joint: 0.25, RL_shin_joint: 0.25,
      RL_paw_joint: 10.0, RR_hip_joint: 0.25, RR_thigh_joint: 0.25, RR_shin_joint: 0.25,
      RR_paw_joint: 10.0}
    fall_bodies: [trunk]
    max_tilt: 1.0
    min_height: 0.175
    mesh_scale: 1.0
    packages: {}
    self_collision: true
    exact: false
    objects: []
    floating: null
    tip: null
    wheels: [FL_paw_joint, FR_paw_joint, RL_paw_joint, RR_paw_joint]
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
  episode_seconds: 1.0
  episode_steps: null
  actions: {}
  actuators: {}
  commands:
    forward: [-1, 1]
    sideways: [-1, 1]
    yaw_rate: [-1, 1]
    seconds: 5
    standing: 0.0
    heading: false
  events: {}
  curriculum: {enabled: true, slow_commands: 0.15, zero_commands: 0.15, start_level: null}
  observations:
    policy:
      base_lin_vel: {}
      base_ang_vel: {}
      gravity: {}
      command: {}
      joint_pos: {}
      joint_vel: {scale: 0.1}
      last_action: {}
  history: {}
  rewards:
    track_lin_vel: {weight: 1.5}
    track_yaw_vel: {weight: 0.75}
    vertical_speed: {weight: -1.0}
    roll_pitch_rate: {weight: -0.03}
    tilt: {weight: -3.0}
    height_error: {weight: -1.5}
    effort: {weight: -0.1}
    action_rate: {weight: -0.01}
    pose: {weight: -0.1}
    collision: {weight: -1.0}
    stride: {weight: 3.0}
    rhythm: {weight: -0.3}
    short_swing:
      weight:
        steps: [0, 600000.0]
        values: [0, -0.5]
    stand_still:
      weight:
        steps: [200000.0, 800000.0]
        values: [0, 3.0]
    idle_feet: {weight: -0.25}
    on_wheels: {weight: 1.0}
    lifted_wheels: {weight: -0.5}
    swing: {weight: 0.0}
  reward_per_second: true
  clip_reward: true
  fall_penalty: 4.0
  terminations:
    body_contact: {}
    tilted: {}
    low: {}
  metrics:
    lin_vel_error: {}
    yaw_vel_error: {}
    non_foot_contact: {}
    all_feet_step: {}
  evaluation: {}
  reset: {joint_pos: 0.1, base_vel: 0.3, spread: 0.0}
  randomize: {friction: null, link_mass: null, base_mass: null, payload: null, com: null,
    armature: null, kp: null, kd: null, motor_strength: null, joint_friction: null,
    encoder_offset: null, latency: null, push_speed: null, push_seconds: 15.0}
  motor: null
  fuse: true
  nconmax: null
  njmax: null
  blind: false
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
  learning_rate: 0.003
  optimizer: muon
  muon_gain: 4.5
  max_grad_norm: null
  name: ppo
  init_std: 0.5
  epochs: 2
  minibatches: 4
  final_rate: 0.03
  desired_kl: null
  clip: 0.2
  clip_values: false
  gamma: 0.97
  lam: 0.85
  entropy_coef: 0.01
  value_loss_coef: 1.0
  normalize_rewards: false
  command_gain: 3.0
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
