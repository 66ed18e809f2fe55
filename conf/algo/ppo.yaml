# rsl-rl's PPO, for continuous or discrete actions.
# Set a key as algo.KEY=VALUE. Else it comes from the task's `tuned` table, or else from here.
name: ppo
preset:
  num_envs: 64
  total_steps: 1_000_000
  hidden_dims: [64, 64]
  activation: swish
  rnn: null  # lstm or gru, in front of the hidden layers
  rnn_size: 128
  cnn: [[16, 8, 4], [32, 4, 2]]  # for images: [channels, kernel, stride] of each layer
  precision: float32  # of the hidden layers; bfloat16, or auto: that, where the CPU is fast at it
  codec: none  # compresses the rollout's images
  codec_level: null
  init_std: 0.7
  steps_per_env: 24
  epochs: 5
  minibatches: 4
  learning_rate: 1e-3
  desired_kl: 0.03  # the learning rate adapts to hold this; null fixes the rate
  clip: 0.2
  gamma: 0.99
  lam: 0.95
  entropy_coef: 0.003
  value_loss_coef: 1.0
  max_grad_norm: 1.0
  normalize_rewards: true  # divide them by the size of the returns
  symmetry: auto  # also learn from each sample's left-right mirror image; auto: where possible
  mirror_loss_coef: 2.0  # with symmetry: keeps the policy close to its own mirror image
