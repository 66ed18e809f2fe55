# rsl-rl's distillation: the policy learns to copy a trained one, which may observe more.
# Set a key as algo.KEY=VALUE. Else it comes from the task's `tuned` table, or else from here.
# docs/reference/algorithms.md explains each key.
name: distill
teacher: null
preset:
  num_envs: 256
  total_steps: 3_000_000
  hidden_dims: [256, 128, 64]
  activation: swish
  rnn: null
  rnn_size: 128
  cnn: [[16, 8, 4], [32, 4, 2]]
  precision: auto
  codec: none
  codec_level: null
  init_std: 0.1
  steps_per_env: 24
  epochs: 1
  gradient_length: 4
  learning_rate: 0.001
  optimizer: adam
  muon_gain: 3.3
  max_grad_norm: 1.0
