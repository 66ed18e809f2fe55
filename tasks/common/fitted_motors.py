"""What a robot's own motors, fitted or as its file has them, change in a task's terms."""

from typing import Any, cast

from gpusim.config import Range, build
from gpusim.config.task import TaskSpec
from gpusim.errors import notice_once
from gpusim.robots.prepare.servos import servo_lags
from gpusim.robots.robot import Robot

_FITTED, _LATENCY = "randomize(fitted)", "randomize(latency)"


def with_fitted_motors(task: TaskSpec, robot: Robot) -> TaskSpec:
    """The robot's delay is an actuator term. With no fit, `randomize.fitted` costs nothing."""
    found, events, actuators = robot.properties, dict(task.events), dict(task.actuators)
    drawn = events.get(_FITTED)
    if "uncertainty" not in found.model_fields_set:
        events.pop(_FITTED, None)
    if "delay" in found.model_fields_set:
        low = high = found.delay
        if drawn:
            shares: Range = build(cast(Any, Range), drawn["fitted"], "task.randomize.fitted")
            # The term rounds to time steps, and so gets those on both sides of the interval.
            room = 0.499 * (task.timestep or robot.model.opt.timestep) * (shares[0] < shares[1])
            low = max(low + shares[0] * found.uncertainty.delay - room, 0.0)
            high = max(high + shares[1] * found.uncertainty.delay + room, 0.0)
            if actuators.pop(_LATENCY, None):
                notice_once(
                    f"the robot's delay of {1e3 * found.delay:.3g} ms takes the place of"
                    " task.randomize.latency. To add to it, set task.actuators.delay."
                )
        actuators["robot(delay)"] = {"func": "delay", "seconds": [low, high], "joints": [".*"]}
    else:  # a measured delay has the file's filter and delay in it
        actuators |= _lag_terms(robot)
    return task.model_copy(update={"events": events, "actuators": actuators})


def _lag_terms(robot: Robot) -> dict[str, dict[str, Any]]:
    terms: dict[str, dict[str, Any]] = {}
    for joint, lag in servo_lags(robot).items():
        for func, seconds in zip(("delay", "low_pass"), lag, strict=True):
            if seconds > 0:
                term = {"func": func, "seconds": seconds, "joints": []}
                key = f"robot({func} {1e3 * seconds:g} ms)".replace(".", ",")
                terms.setdefault(key, term)["joints"].append(joint)
    return terms
