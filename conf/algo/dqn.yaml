# Double DQN, for discrete actions.
# Set a key as algo.KEY=VALUE. Else it comes from the task's `tuned` table, or else from here.
name: dqn
preset:
  num_envs: 32
  total_steps: 300_000
  hidden_dims: [64, 64]
  activation: relu
  cnn: [[16, 8, 4], [32, 4, 2]]  # for images: [channels, kernel, stride] of each layer
  precision: float32  # of the hidden layers; tf32, bfloat16, or auto: the device's fastest
  steps_per_env: 1  # each env takes this many steps between updates
  gradient_steps: 1  # in each update
  batch_size: 128
  learning_rate: 2e-3
  half_life_steps: 100_000  # the learning rate halves in this many env steps
  optimizer: adam  # or muon, for the hidden layers' matrices
  muon_gain: 3.3  # Muon's rate, as a multiple of learning_rate
  max_grad_norm: 10.0
  gamma: 0.99
  return_steps: 5  # rewards that are summed before the target network takes over
  tau: 0.02  # the share of the way that the target network follows at each gradient step
  exploration_steps: 50_000  # the share of random actions falls from 1 over this many env steps,
  final_epsilon: 0.05  # to this
  warmup_steps: 2_000  # random steps before the first update
  replay_size: 500_000
  replay_device: env  # or host, which spares a GPU's memory
  save_replay: true  # with each checkpoint, so that a resume is exact
  codec: auto  # for the replay's images: zstd on a CPU, none on a GPU. See docs/cameras.md
  codec_level: null
