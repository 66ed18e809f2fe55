# Gymnasium's Ant-v5, from the model file in its package.
name: ant
kind: ant
episode_steps: 1000
