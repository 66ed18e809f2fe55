# Double DQN, for discrete actions.
# Set a key as algo.KEY=VALUE. Else it comes from the task's `tuned` table, or else from here.
# docs/reference/algorithms.md explains each key.
name: dqn
preset:
  num_envs: 32
  total_steps: 300_000
  hidden_dims: [64, 64]
  activation: relu
  cnn: [[16, 8, 4], [32, 4, 2]]
  precision: float32
  steps_per_env: 1
  gradient_steps: 1
  batch_size: 128
  learning_rate: 0.002
  half_life_steps: 100_000
  optimizer: adam
  muon_gain: 3.3
  max_grad_norm: 10.0
  gamma: 0.99
  return_steps: 5
  tau: 0.02
  exploration_steps: 50_000
  final_epsilon: 0.05
  warmup_steps: 2_000
  replay_size: 500_000
  replay_device: env
  save_replay: true
  codec: auto
  codec_level: null
