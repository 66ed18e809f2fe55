version: 1
task:
  name: cartpole_pixels
  tuned:
    ppo:
      all:
        total_steps: 200000
        cnn:
        - [16, 6, 6]
        - [32, 2, 2]
        hidden_dims: [128]
        activation: relu
        steps_per_env: 32
        epochs: 3
        minibatches: 8
        precision: auto
    dqn:
      all:
        total_steps: 150000
        cnn:
        - [16, 6, 6]
        - [32, 2, 2]
        hidden_dims: [128]
        batch_size: 64
        learning_rate: 0.001
        precision: auto
        replay_size: 100000
  kind: cartpole_pixels
  episode_steps: 500
  cameras:
    policy:
      pos: [0.0, -4.0, 0.5]
      look_at: [0.0, 0.0, 0.5]
      body: cart
      follow: false
      width: 24
      height: 24
      fov: 18.5
      near: 0.01
      far: 20.0
      outputs: [grey]
      groups: [0, 1, 2]
      renderer: fused
      frames: 4
      interval: 1
      blank: false
  state_for_critic: false
algo:
  hidden_dims: [12, 8]
  activation: relu
  rnn: null
  rnn_size: 128
  cnn:
  - [4, 6, 6]
  precision: float32
  codec: none
  codec_level: null
  steps_per_env: 8
  learning_rate: 0.001
  max_grad_norm: 1.0
  name: ppo
  init_std: 0.7
  epochs: 3
  minibatches: 8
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
backend: auto
device: cpu
threads: 1
checkpoint_seconds: 30.0
eval_episodes: 0
compile: false
address: null
ca: null
