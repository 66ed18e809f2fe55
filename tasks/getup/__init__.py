"""A legged robot gets up from the ground."""
