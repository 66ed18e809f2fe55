"""Envs served to another process or machine."""
