"""Using a trained policy outside training."""
