# Gymnasium's CartPole-v1, as one kernel.
name: cartpole
kind: cartpole
episode_steps: 500
