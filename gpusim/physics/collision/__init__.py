"""Collision detection. Start at `detection.py`."""
