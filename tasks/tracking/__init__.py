"""Imitating motion clips, after BeyondMimic (Liao et al. 2025)."""
