"""Upgrades stored data to its current form as it is read. Nothing else knows an old version."""
