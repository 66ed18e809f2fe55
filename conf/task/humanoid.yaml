# Gymnasium's Humanoid-v5, from the model file in its package.
name: humanoid
kind: humanoid
episode_steps: 1000
