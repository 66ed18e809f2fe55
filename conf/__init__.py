"""Hydra's config files: one for each verb, and the groups `task`, `algo`, `bench` and `robot`."""
