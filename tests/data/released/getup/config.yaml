version: 1
task:
  name: getup
  tuned:
    ppo:
      all: {gamma: 0.98, steps_per_env: 16, lam: 0.9, epochs: 2, learning_rate: 0.002,
        init_std: 0.8, entropy_coef: 0.005, symmetry: false, precision: auto}
      cpu:
        num_envs: 512
        total_steps: 6000000
        hidden_dims: [128, 64, 32]
      cuda:
        num_envs: 4096
        total_steps: 50000000
        hidden_dims: [256, 128, 64]
  kind: legged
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
  episode_seconds: 1.0
  episode_steps: null
  actions:
    legs: {func: soft_position, scale: 0.3, pull: 0.25}
  actuators: {}
  commands: {}
  events:
    fallen: {when: reset, on_back: 0.5, standing: 0.1}
  curriculum:
    raise_costs:
      weights: {overspeed: -0.12, roll_pitch_rate: -0.2, action_rate: -0.2, effort: -0.5}
  observations:
    policy:
      base_ang_vel: {noise: 0.1}
      gravity: {noise: 0.03}
      joint_pos: {noise: 0.01}
      joint_vel: {scale: 0.1, noise: 0.5}
      last_action: {}
  history: {}
  rewards:
    upright: {weight: 3.0}
    raised: {weight: 2.0}
    standing_pose: {weight: 2.0}
    raised_pose: {weight: 3.0}
    standing_still: {weight: 1.0}
    pitch: {weight: -20.0}
    joint_limits: {weight: -0.3, share: 0.95}
    overspeed: {weight: -0.0005, limit: 3}
    roll_pitch_rate: {weight: -0.001}
    action_rate: {weight: -0.002}
    effort: {weight: -0.1}
  reward_per_second: true
  clip_reward: false
  fall_penalty: 0.0
  terminations: {}
  metrics:
    success: {func: standing, when: end}
    righted: {when: end}
    seconds_down: {when: end}
    peak_joint_speed: {when: end}
    peak_torque: {when: end}
  evaluation:
    episode_seconds: 1
    events:
      fallen: {on_back: 0.25, standing: 0.0}
  reset: {joint_pos: 0.2, base_vel: 0.3, spread: 0.0}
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
  learning_rate: 0.002
  optimizer: muon
  muon_gain: 3.3
  max_grad_norm: null
  name: ppo
  init_std: 0.8
  epochs: 2
  minibatches: 4
  final_rate: 0.03
  desired_kl: null
  clip: 0.2
  clip_values: false
  gamma: 0.98
  lam: 0.9
  entropy_coef: 0.005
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
