"""Geoms against planes, height fields and fields of boxes."""
