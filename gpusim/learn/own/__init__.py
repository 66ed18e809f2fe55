"""A user's own actor, critic and auxiliary loss, for PPO."""
