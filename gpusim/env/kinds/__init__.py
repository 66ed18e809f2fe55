"""What the env does with each kind of term."""
