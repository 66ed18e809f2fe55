"""Composing settings from files, dicts and overrides. All that touches Hydra, but the command."""
