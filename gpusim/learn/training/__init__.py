"""A training from start to end: its settings, set-up, loop and checkpoints."""
