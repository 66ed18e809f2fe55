"""Any two convex shapes, by their support functions. Start at `collider.py`."""
