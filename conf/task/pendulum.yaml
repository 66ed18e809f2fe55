# Gymnasium's Pendulum-v1, as one kernel.
name: pendulum
kind: pendulum
episode_steps: 200
tuned:
  ppo:
    all: {gamma: 0.95, total_steps: 500_000}
  sac:
    all: {num_envs: 16, total_steps: 40_000, hidden_dims: [64, 64], gamma: 0.98}
