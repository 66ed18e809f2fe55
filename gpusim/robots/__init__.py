"""Import in two steps: read a robot's file faithfully, then prepare it for a task."""
