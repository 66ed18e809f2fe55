"""What terms read and remember."""
