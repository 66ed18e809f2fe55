"""The runs of `--multirun`: launching them, resuming them and gathering their results."""
