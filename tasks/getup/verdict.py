"""Whether a policy gets up, and if not, what may be the cause."""

import math
from typing import Any

Figures = dict[str, Any]

_RELIABLE = 0.9  # the share of episodes that must end standing
_STRAINED = 0.25  # the share of its time at which a robot's motors are taken to be the cause


def verdict(figures: Figures) -> Figures:
    """From the figures of an evaluation. A task may have no metric but `success`."""
    share = f"{math.floor(100 * figures['success'] + 1e-9)}% of the episodes end standing"
    strain, carried = figures.get("at_torque_limit", 0.0), figures.get("assistance", 0.0)
    if carried:
        fault = (
            f"The policy wasn't judged alone: the harness carried {carried:.0%} of the robot's"
            " weight. Set task.events.harness.lift=0."
        )
    elif figures["success"] >= _RELIABLE:
        return {"gets_up": True, "verdict": f"The policy gets up: {share}."}
    elif strain > _STRAINED:
        fault = (
            f"The policy doesn't get up reliably: {share}. A motor is at its torque limit for"
            f" {strain:.0%} of the time, so the robot may be too weak. Check its `effort`."
        )
    else:
        fault = (
            f"The policy doesn't get up reliably: {share}. Raise total_steps. If that doesn't help,"
            " the robot's motors may be too weak, or its joints' ranges too narrow to roll over."
        )
    return {"gets_up": False, "verdict": fault}
