"""Preparing a hand: its fingers, a pose that cradles an object, and whether the object stays."""
