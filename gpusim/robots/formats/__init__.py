"""The first step of import: reading a URDF or MJCF file as it was meant."""
