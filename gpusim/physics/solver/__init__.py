"""The constraints of a step, and the Newton solver that finds their forces."""
