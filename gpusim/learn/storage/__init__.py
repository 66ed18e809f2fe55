"""Rollout and replay buffers, and the images in them."""
