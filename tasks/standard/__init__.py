"""Gymnasium's standard tasks, batched."""
