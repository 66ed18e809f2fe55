version: 1
task:
  name: cartpole
  tuned:
    ppo:
      all: {total_steps: 200000}
  kind: cartpole
  episode_steps: 500
algo:
  hidden_dims: [12, 8]
  activation: relu
  rnn: null
  rnn_size: 128
  cnn:
  - [16, 8, 4]
  - [32, 4, 2]
  precision: float32
  codec: zstd
  codec_level: null
  steps_per_env: 8
  learning_rate: 0.002
  max_grad_norm: 10.0
  gradient_steps: 1
  batch_size: 16
  gamma: 0.99
  return_steps: 5
  tau: 0.02
  warmup_steps: 64
  replay_size: 96
  replay_device: env
  save_replay: true
  name: dqn
  exploration_steps: 50000
  final_epsilon: 0.05
  half_life_steps: 100000
num_envs: 8
total_steps: 640
max_seconds: null
seed: 0
backend: auto
device: cpu
threads: 1
checkpoint_seconds: 30.0
eval_episodes: 0
compile: false
address: null
ca: null
