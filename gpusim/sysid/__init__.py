"""System identification: a motion to play on a real robot, and its motors' values from the log."""
