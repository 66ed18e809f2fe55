version: 1
task:
  name: reach
  tuned:
    ppo:
      all: {gamma: 0.95, lam: 0.9, steps_per_env: 16}
      cpu:
        num_envs: 512
        total_steps: 1500000
        hidden_dims: [128, 64]
      cuda: {num_envs: 4096, total_steps: 20000000}
  kind: generic
  robot:
    source: STORED/arm.xml
    base: turret
    joints: [yaw, shoulder, elbow]
    feet: null
    pose: {yaw: 0.0, shoulder: 0.0, elbow: 0.0}
    kp: {yaw: 89.0, shoulder: 82.0, elbow: 21.0}
    kd: {yaw: 7.3, shoulder: 6.9, elbow: 0.89}
    effort: {yaw: 12.0, shoulder: 12.0, elbow: 12.0}
    armature: {yaw: 0.02, shoulder: 0.02, elbow: 0.02}
    action_scale: {yaw: 0.5, shoulder: 0.5, elbow: 0.5}
    fall_bodies: null
    max_tilt: null
    min_height: null
    mesh_scale: 1.0
    packages: {}
    self_collision: true
    exact: false
    objects: []
    floating: false
    tip: null
    wheels: null
    up: null
    forward: null
    origin: null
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
  actions:
    arm: {func: relative_position}
  actuators: {}
  commands:
    target: {func: reachable_point, percent: 50, seconds: 2}
  events: {}
  curriculum: {}
  observations:
    policy:
      joint_pos: {}
      joint_vel: {scale: 0.1}
      command: {name: target}
      tip_offset: {}
      last_action: {}
  history: {}
  rewards:
    tip_distance: {weight: -1.0}
    near: {func: tip_near, weight: 1.0, sigma: 0.2}
    very_near: {func: tip_near, weight: 1.0, sigma: 0.03}
    action_rate: {weight: -0.01}
    joint_speed: {weight: -0.001}
  reward_per_second: true
  clip_reward: false
  fall_penalty: 0.0
  terminations: {}
  metrics:
    tip_distance: {}
    tip_within: {radius: 0.05}
  evaluation: {}
  reset: {joint_pos: 0.3, base_vel: 0.0, spread: 0.0}
  randomize: {friction: null, link_mass: null, base_mass: null, payload: null, com: null,
    armature: null, kp: null, kd: null, motor_strength: null, joint_friction: null,
    encoder_offset: null, latency: null, push_speed: null, push_seconds: 15.0}
  motor: null
  fuse: true
  nconmax: null
  njmax: null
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
  learning_rate: 0.001
  optimizer: muon
  muon_gain: 3.3
  max_grad_norm: null
  name: ppo
  init_std: 0.7
  epochs: 5
  minibatches: 4
  final_rate: 0.03
  desired_kl: null
  clip: 0.2
  clip_values: false
  gamma: 0.95
  lam: 0.9
  entropy_coef: 0.003
  value_loss_coef: 1.0
  normalize_rewards: true
  command_gain: 1.0
  symmetry: false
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
