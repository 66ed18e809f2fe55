# rsl-rl's SAC, for continuous actions.
# Set a key as algo.KEY=VALUE. Else it comes from the task's `tuned` table, or else from here.
name: sac
preset:
  num_envs: 32
  total_steps: 300_000
  hidden_dims: [128, 128]
  activation: relu
  cnn: [[16, 8, 4], [32, 4, 2]]  # for images: [channels, kernel, stride] of each layer
  fuse: true  # on a CPU, MLPs learn in generated kernels; false takes PyTorch
  precision: float32  # of the hidden layers; tf32, bfloat16, or auto: the device's fastest
  steps_per_env: 1  # each env takes this many steps between updates
  gradient_steps: 2  # in each update
  batch_size: 256
  actor_interval: 2  # the actor learns at every nth gradient step
  learning_rate: 1e-3
  final_rate: 1  # the rate falls linearly to this share of itself by total_steps
  optimizer: adam  # or muon, for the hidden layers' matrices
  muon_gain: 3.3  # Muon's rate, as a multiple of learning_rate
  max_grad_norm: 10.0
  gamma: 0.99
  return_steps: 3  # rewards that are summed before the critic takes over
  tau: 0.02  # the share of the way that the target critics follow at each gradient step
  critic_bins: 51  # the critics predict a distribution of returns; 1 predicts the mean alone
  init_std: 0.5
  action_limit: null  # narrows the env's action range to ± this
  alpha: 0.01  # the entropy coefficient at the start
  learn_alpha: true  # false keeps it fixed
  target_std: 0.15  # the noise that alpha adapts to keep, as a share of half the action range
  symmetry: auto  # treat left and right alike; auto: where the robot and the task are symmetric
  symmetry_method: weights  # tied to their mirror image; or augmentation, with mirrored samples
  warmup_steps: 2_000  # random steps before the first update
  replay_size: 1_000_000
  replay_device: env  # or host, which spares a GPU's memory
  save_replay: true  # with each checkpoint, so that a resume is exact
  codec: auto  # for the replay's images: zstd on a CPU, none on a GPU. See docs/cameras.md
  codec_level: null
