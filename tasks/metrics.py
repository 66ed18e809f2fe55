"""The built-in metrics of every subject, for a user's terms to import by name."""

from gpusim.tasks.library import LIBRARY

globals().update(LIBRARY["metrics"])
