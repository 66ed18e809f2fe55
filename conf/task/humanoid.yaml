# Gymnasium's Humanoid-v5, from the model file in its package.
name: humanoid
kind: humanoid
episode_steps: 1000
tuned:
  ppo:
    all: {init_std: 0.2, entropy_coef: 0.0, steps_per_env: 32, precision: auto}
    cpu: {num_envs: 512, total_steps: 4_000_000, hidden_dims: [256, 128], epochs: 4, minibatches: 8}
    cuda: {num_envs: 4096, total_steps: 50_000_000, hidden_dims: [512, 256, 128]}
  sac:
    all: {hidden_dims: [256, 256], precision: auto, warmup_steps: 10_000}
    cpu: {num_envs: 64, total_steps: 2_000_000, replay_size: 500_000}
    cuda: {num_envs: 1024, total_steps: 20_000_000, batch_size: 4096}
