# Gymnasium's Pendulum-v1, as one kernel.
name: pendulum
kind: pendulum
episode_steps: 200
