# Gymnasium's CartPole-v1, as one kernel.
name: cartpole
kind: cartpole
episode_steps: 500
tuned:
  ppo:
    all: {total_steps: 200_000}
