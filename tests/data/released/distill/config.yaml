version: 1
task:
  name: go1_depth
  tuned:
    ppo:
      all:
        gamma: 0.98
        normalize_rewards: false
        precision: auto
        cnn:
        - [8, 4, 4]
        - [16, 3, 2]
      cpu:
        num_envs: 1024
        total_steps: 15000000
        hidden_dims: [192, 96, 64]
        epochs: 3
        minibatches: 8
        entropy_coef: 0.005
      cuda:
        num_envs: 4096
        total_steps: 150000000
        hidden_dims: [512, 256, 128]
        entropy_coef: 0.005
        gamma: 0.99
    sac:
      all:
        gamma: 0.95
        tau: 0.05
        activation: swish
        precision: auto
        action_limit: 2.5
        init_std: 0.2
        target_std: 0.1
        alpha: 0.0005
        cnn:
        - [8, 4, 4]
        - [16, 3, 2]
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
      all:
        cnn:
        - [8, 4, 4]
        - [16, 3, 2]
  robot:
    source: go1
    base: trunk
    joints: [FL_hip_joint, FL_thigh_joint, FL_calf_joint, FR_hip_joint, FR_thigh_joint,
      FR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint, RR_hip_joint, RR_thigh_joint,
      RR_calf_joint]
    feet: [FL_foot, FR_foot, RL_foot, RR_foot]
    pose: {FL_hip_joint: 0.1, FL_thigh_joint: 0.8, FL_calf_joint: -1.5, FR_hip_joint: -0.1,
      FR_thigh_joint: 0.8, FR_calf_joint: -1.5, RL_hip_joint: 0.1, RL_thigh_joint: 0.8,
      RL_calf_joint: -1.5, RR_hip_joint: -0.1, RR_thigh_joint: 0.8, RR_calf_joint: -1.5}
    kp: {FL_hip_joint: 35.0, FL_thigh_joint: 35.0, FL_calf_joint: 35.0, FR_hip_joint: 35.0,
      FR_thigh_joint: 35.0, FR_calf_joint: 35.0, RL_hip_joint: 35.0, RL_thigh_joint: 35.0,
      RL_calf_joint: 35.0, RR_hip_joint: 35.0, RR_thigh_joint: 35.0, RR_calf_joint: 35.0}
    kd: {FL_hip_joint: 0.5, FL_thigh_joint: 0.5, FL_calf_joint: 0.5, FR_hip_joint: 0.5,
      FR_thigh_joint: 0.5, FR_calf_joint: 0.5, RL_hip_joint: 0.5, RL_thigh_joint: 0.5,
      RL_calf_joint: 0.5, RR_hip_joint: 0.5, RR_thigh_joint: 0.5, RR_calf_joint: 0.5}
    effort: {FL_hip_joint: 23.7, FL_thigh_joint: 23.7, FL_calf_joint: 35.55, FR_hip_joint: 23.7,
      FR_thigh_joint: 23.7, FR_calf_joint: 35.55, RL_hip_joint: 23.7, RL_thigh_joint: 23.7,
      RL_calf_joint: 35.55, RR_hip_joint: 23.7, RR_thigh_joint: 23.7, RR_calf_joint: 35.55}
    armature: {FL_hip_joint: 0.01, FL_thigh_joint: 0.01, FL_calf_joint: 0.01, FR_hip_joint: 0.01,
      FR_thigh_joint: 0.01, FR_calf_joint: 0.01, RL_hip_joint: 0.01, RL_thigh_joint: 0.01,
      RL_calf_joint: 0.01, RR_hip_joint: 0.01, RR_thigh_joint: 0.01, RR_calf_joint: 0.01}
    action_scale: {FL_hip_joint: 0.25, FL_thigh_joint: 0.25, FL_calf_joint: 0.25,
      FR_hip_joint: 0.25, FR_thigh_joint: 0.25, FR_calf_joint: 0.25, RL_hip_joint: 0.25,
      RL_thigh_joint: 0.25, RL_calf_joint: 0.25, RR_hip_joint: 0.25, RR_thigh_joint: 0.25,
      RR_calf_joint: 0.25}
    fall_bodies: [trunk]
    max_tilt: 1.0
    min_height: 0.15
    mesh_scale: 1.0
    packages: {}
    self_collision: true
    exact: false
  timestep: null
  substeps: 4
  iterations: null
  episode_seconds: 1.0
  commands:
    forward: [-1.0, 1.0]
    sideways: [-1.0, 1.0]
    yaw_rate: [-1.0, 1.0]
    seconds: 10.0
    standing: 0.02
    heading: true
  reset: {joint_pos: 0.1, base_vel: 0.3, spread: 0.5}
  observations:
    policy:
      base_lin_vel: {noise: 0.1}
      base_ang_vel: {noise: 0.2}
      gravity: {noise: 0.05}
      command: {}
      joint_pos: {noise: 0.01}
      joint_vel: {scale: 0.1, noise: 1.0}
      last_action: {}
      height_scan: null
    critic: null
    teacher:
      base_lin_vel: {}
      base_ang_vel: {}
      gravity: {}
      command: {}
      joint_pos: {}
      joint_vel: {scale: 0.1}
      last_action: {}
  rewards:
    track_lin_vel: {weight: 1.5}
    track_yaw_vel: {weight: 0.75}
    vertical_speed: {weight: -0.5}
    roll_pitch_rate: {weight: -0.03}
    tilt: {weight: -0.5}
    height_error: {weight: -0.5}
    effort: {weight: -0.1}
    action_rate: {weight: -0.01}
    pose: {weight: -0.03}
    collision: {weight: -1.0}
    swing: {weight: 0.3, longest: 0.25}
    idle_feet: {weight: -0.25}
    stumble: {weight: -0.25}
  clip_reward: true
  fall_penalty: 2.0
  terminations:
    body_contact: {}
    tilted: {}
    low: {}
  metrics:
    lin_vel_error: {}
    yaw_vel_error: {}
    non_foot_contact: {}
    all_feet_step: {}
  history: {policy: 1, teacher: 1}
  randomize:
    friction: [0.5, 1.25]
    link_mass: [0.9, 1.1]
    base_mass: null
    com: null
    armature: null
    kp: null
    kd: null
    motor_strength: null
    joint_friction: null
    encoder_offset: null
    latency: null
    push_speed: 0.5
    push_seconds: 15.0
  motor: null
  terrain:
    levels: 3
    columns: 5
    tile_size: 8.0
    cell_size: 0.1
    border: 1.0
    platform: 3.0
    shares: {slopes: 0.1, rough_slopes: 0.1, stairs_up: 0.35, stairs_down: 0.25, obstacles: 0.2}
    seed: 0
    difficulty: [0.0, 0.9]
    slope: [0.0, 0.4]
    step_height: [0.02, 0.14]
    obstacle_height: [0.02, 0.14]
    step_width: 0.3
    roughness: 0.03
    file: null
    file_scale: 1.0
  curriculum: {enabled: true, start_level: 1}
  cameras:
    front:
      pos: [0.27, 0.0, 0.03]
      look_at: [0.57, 0.0, -0.3]
      body: trunk
      follow: false
      width: 16
      height: 12
      fov: 70.0
      near: 0.01
      far: 1.5
      outputs: [depth]
      groups: [0, 1, 2]
      renderer: fused
      frames: 1
      interval: 2
      blank: false
  fuse: true
  nconmax: null
  njmax: null
  kind: legged
algo:
  hidden_dims: [12, 8]
  activation: swish
  rnn: null
  rnn_size: 128
  cnn:
  - [8, 4, 4]
  - [16, 3, 2]
  precision: float32
  codec: none
  codec_level: null
  steps_per_env: 8
  learning_rate: 0.001
  max_grad_norm: 1.0
  name: distill
  teacher: STORED/ppo_flat
  init_std: 0.1
  epochs: 1
  gradient_length: 4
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
