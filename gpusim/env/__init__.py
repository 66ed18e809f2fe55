"""The vector env: commands, terms, resets and randomisation around a `Simulator`."""
