"""Hydra's config files: one for each verb, three groups, and the built-in robots' settings."""
