"""The command line: its verbs, and all that touches Hydra."""

from gpusim.cli.app import VERBS, main

__all__ = ["VERBS", "main"]
