"""MJCF's sensors. `state` has those that follow from a state, and `forces` those of a step."""
