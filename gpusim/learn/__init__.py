"""Training with rsl-rl, and the runs, checkpoints and evaluations that it leaves."""
