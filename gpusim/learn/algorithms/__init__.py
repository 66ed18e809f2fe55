"""PPO, SAC, DQN and distillation, on rsl-rl's models."""
