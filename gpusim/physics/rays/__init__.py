"""Where rays meet geoms, for cameras and for sensors."""
