# PPO, for continuous or discrete actions.
# Set a key as algo.KEY=VALUE. Else it comes from the task's `tuned` table, or else from here.
# docs/reference/algorithms.md explains each key.
name: ppo
preset:
  num_envs: 64
  total_steps: 1_000_000
  hidden_dims: [64, 64]
  activation: swish
  rnn: null
  rnn_size: 128
  cnn: [[16, 8, 4], [32, 4, 2]]
  actor: null
  critic: null
  fuse: true
  precision: float32
  codec: none
  codec_level: null
  init_std: 0.7
  steps_per_env: 24
  epochs: 5
  minibatches: 4
  learning_rate: 0.001
  final_rate: 0.03
  desired_kl: null
  optimizer: muon
  muon_gain: 3.3
  clip: 0.2
  clip_values: false
  gamma: 0.99
  lam: 0.95
  entropy_coef: 0.003
  value_loss_coef: 1.0
  max_grad_norm: null
  normalize_rewards: true
  command_gain: 1
  symmetry: auto
  symmetry_method: weights
  mirror_loss_coef: 2.0
