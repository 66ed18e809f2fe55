"""The log of the episodes that have ended."""

from collections.abc import Sequence

TOTALS = ("episodes", "terminated", "diverged", "return", "steps")  # summed over those episodes


def episode_log(totals: Sequence[float], dt: float) -> dict[str, float]:
    episodes, terminated, diverged, returns, steps = totals
    log = {"episode/diverged": diverged}
    if episodes:
        log["episode/return"] = returns / episodes
        log["episode/seconds"] = steps / episodes * dt
        log["episode/survival"] = 1 - terminated / episodes
    return log
