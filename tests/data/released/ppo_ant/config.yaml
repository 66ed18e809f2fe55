version: 1
task:
  name: ant
  tuned: {}
  kind: ant
  episode_steps: 20
algo:
  hidden_dims: [12, 8]
  activation: swish
  rnn: null
  rnn_size: 128
  cnn:
  - [16, 8, 4]
  - [32, 4, 2]
  precision: float32
  codec: none
  codec_level: null
  steps_per_env: 8
  learning_rate: 0.001
  max_grad_norm: 1.0
  name: ppo
  init_std: 0.7
  epochs: 5
  minibatches: 4
  desired_kl: 0.03
  clip: 0.2
  gamma: 0.99
  lam: 0.95
  entropy_coef: 0.003
  value_loss_coef: 1.0
  normalize_rewards: true
  symmetry: auto
  mirror_loss_coef: 2.0
num_envs: 8
total_steps: 640
max_seconds: null
seed: 0
backend: mujoco
device: cpu
threads: 1
checkpoint_seconds: 30.0
eval_episodes: 0
compile: false
address: null
ca: null
