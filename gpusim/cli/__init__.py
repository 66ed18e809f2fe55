"""The command line: it parses, calls a verb and prints."""

from gpusim.cli.app import VERBS, main

__all__ = ["VERBS", "main"]
