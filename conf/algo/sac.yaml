# rsl-rl's SAC, for continuous actions.
# Set a key as algo.KEY=VALUE. Else it comes from the task's `tuned` table, or else from here.
# docs/reference/algorithms.md explains each key.
name: sac
preset:
  num_envs: 32
  total_steps: 300_000
  hidden_dims: [128, 128]
  activation: relu
  cnn: [[16, 8, 4], [32, 4, 2]]
  fuse: true
  precision: float32
  steps_per_env: 1
  gradient_steps: 2
  batch_size: 256
  actor_interval: 2
  learning_rate: 0.001
  final_rate: 1
  optimizer: adam
  muon_gain: 3.3
  max_grad_norm: 10.0
  gamma: 0.99
  return_steps: 3
  tau: 0.02
  critic_bins: 51
  init_std: 0.5
  action_limit: null
  alpha: 0.01
  learn_alpha: true
  target_std: 0.15
  symmetry: auto
  symmetry_method: weights
  warmup_steps: 2_000
  replay_size: 1_000_000
  replay_device: env
  save_replay: true
  codec: auto
  codec_level: null
