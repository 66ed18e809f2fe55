# PPO, for continuous or discrete actions.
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
  actor: null  # your own network in place of all those, as {func: my_nets.Net, width: 64}
  critic: null
  fuse: true  # on a CPU, MLPs learn in generated kernels; false takes PyTorch
  precision: float32  # of the hidden layers; tf32, bfloat16, or auto: the device's fastest
  codec: none  # compresses the rollout's images
  codec_level: null
  init_std: 0.7
  steps_per_env: 24
  epochs: 5
  minibatches: 4
  learning_rate: 1e-3
  final_rate: 0.03  # the rate falls linearly to this share of itself by total_steps; 1 holds it
  desired_kl: null  # in place of that, the rate adapts to hold this KL divergence per update
  optimizer: muon  # for the hidden layers' matrices, with Adam for the rest; or adam for all
  muon_gain: 3.3  # Muon's rate, as a multiple of learning_rate
  clip: 0.2
  clip_values: false  # clip the critic's steps too
  gamma: 0.99
  lam: 0.95
  entropy_coef: 0.003
  value_loss_coef: 1.0
  max_grad_norm: null
  normalize_rewards: true  # divide them by the size of the returns
  command_gain: 1  # observed commands are normalised to this size, and all else to 1
  symmetry: auto  # treat left and right alike; auto: where the robot and the task are symmetric
  symmetry_method: weights  # tied to their mirror image; or augmentation, with mirrored samples
  mirror_loss_coef: 2.0  # with augmentation: keeps the policy close to its own mirror image
