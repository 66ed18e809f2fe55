"""The fused engine: one generated kernel per model."""
