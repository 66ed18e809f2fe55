# rsl-rl's distillation: the policy learns to copy a trained one, which may observe more.
# Set a key as algo.KEY=VALUE. Else it comes from the task's `tuned` table, or else from here.
name: distill
teacher: null  # that policy's run folder
preset:
  num_envs: 256
  total_steps: 3_000_000
  hidden_dims: [256, 128, 64]
  activation: swish
  rnn: null  # lstm or gru, in front of the hidden layers
  rnn_size: 128
  cnn: [[16, 8, 4], [32, 4, 2]]  # for images: [channels, kernel, stride] of each layer
  precision: auto  # of the hidden layers: float32, tf32 or bfloat16; auto is the device's fastest
  codec: none  # compresses the rollout's images
  codec_level: null
  init_std: 0.1
  steps_per_env: 24
  epochs: 1
  gradient_length: 4  # control steps per gradient step; a recurrent policy learns across them
  learning_rate: 1e-3
  optimizer: adam  # or muon, for the hidden layers' matrices
  muon_gain: 3.3  # Muon's rate, as a multiple of learning_rate
  max_grad_norm: 1.0
