"""Walking: feet, gaits, velocity commands and the terrain curriculum."""
