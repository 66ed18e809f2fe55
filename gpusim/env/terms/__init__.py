"""Terms of any kind: read from a task, checked, and called with their numbers as they stand."""
