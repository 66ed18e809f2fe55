"""What `gpusim fit` writes and prints."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpusim.config import build
from gpusim.config.robot import Uncertainty
from gpusim.reports import plotting, table
from gpusim.robots.robot import Robot
from gpusim.sysid.excitation import Excitation
from gpusim.sysid.hanging import HangingRobot
from gpusim.sysid.identify import Identified
from gpusim.sysid.least_squares import CONFIDENCE
from gpusim.sysid.replay import DELAY, PER_JOINT, by_key
from gpusim.sysid.windows import LogWindows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Summary = dict[str, Any]
_SHOWN = 4  # windows in the plot


def gains(hanging: HangingRobot) -> Summary:
    values = {"kp": hanging.kp, "kd": hanging.kd}
    return {key: dict(zip(hanging.names, x.tolist(), strict=True)) for key, x in values.items()}


def summary(hanging: HangingRobot, windows: LogWindows, found: Identified) -> Summary:
    def named(candidate: np.ndarray) -> Summary:
        own = ((key, by_key(candidate)[key]) for key in PER_JOINT)
        per_joint = {key: dict(zip(hanging.names, x.tolist(), strict=True)) for key, x in own}
        return per_joint | {"delay": candidate[DELAY]}

    values = np.array([float(f"{x:.5g}") for x in found.values], object)
    intervals = np.full(len(values), None)
    for k in np.flatnonzero(np.isfinite(found.margins)):
        intervals[k] = [float(f"{values[k] + side * found.margins[k]:.5g}") for side in (-1, 1)]

    def errors(joints: Any) -> Summary:
        both = {"before": found.before, "after": found.after}
        held = windows.held_out
        return {key: _rms((x - windows.measured)[held][..., joints]) for key, x in both.items()}

    return {
        "explained": found.problem is None,
        "reason": found.problem,
        "parameters": None if found.problem else named(values),
        "intervals": None if found.problem else named(intervals),
        "confidence": CONFIDENCE,
        "held_out_error": errors(windows.moves),
        "held_out_error_by_joint": {name: errors(j) for j, name in enumerate(hanging.names)},
    }


def _rms(errors: np.ndarray) -> float | None:
    errors = errors[np.isfinite(errors)]
    return float(f"{np.sqrt(np.mean(errors**2)):.4g}") if len(errors) else None


def fitted_robot(hanging: HangingRobot, windows: LogWindows, found: Summary) -> Robot:
    """For its settings alone: the model stays as it was."""
    robot, changes = hanging.robot, dict[str, Any]()
    values, intervals = found["parameters"], found["intervals"]
    uncertainty = robot.properties.uncertainty.model_dump()
    for key in PER_JOINT:
        known = {name: _margin(pair) for name, pair in intervals[key].items() if pair}
        # The fit took `kd` for all of the gain, so even a default damping is no part of it.
        names = np.array(hanging.names)[windows.moves].tolist() if key == "damping" else known
        changes[key] = getattr(robot.properties, key) | {name: values[key][name] for name in names}
        uncertainty[key] |= known
    if intervals["delay"]:
        changes["delay"], uncertainty["delay"] = (
            max(values["delay"], 0.0),
            _margin(intervals["delay"]),
        )
    changes["uncertainty"] = build(Uncertainty, uncertainty)
    guesses = {
        key: left
        for key, names in robot.guesses.items()
        if (left := [name for name in names if name not in uncertainty.get(key, ())])
    }
    return replace(robot, properties=robot.properties.model_copy(update=changes), guesses=guesses)


def _margin(interval: list[float]) -> float:
    return float(f"{(interval[1] - interval[0]) / 2:.2g}")


def describe_fit(found: Summary) -> str:
    def estimate(value: float, interval: list[float] | None) -> str:
        if interval is None:
            return f"({value:.3g})"
        digits = int(np.clip(1 - math.floor(math.log10(_margin(interval) or 1e-9)), 0, 5))
        return f"{value:.{digits}f} ±{_margin(interval):.{digits}f}"

    values, intervals, rows = found["parameters"], found["intervals"], []
    for name, errors in found["held_out_error_by_joint"].items():
        row = {"joint": name} | {key: own[name] for key, own in found["gains"].items()}
        for key in PER_JOINT if values else ():
            row[key] = estimate(values[key][name], intervals[key][name])
        rows.append(row | {key: x and f"{1e3 * x:.2f}" for key, x in errors.items()})
    lines = [
        table(rows, list(rows[0])),
        "",
        "kp and kd aren't fitted. They must be the gains that the real robot used for this log.",
        "before and after are the errors on the part of the log that was held out, in mrad.",
    ]
    if values:
        lines += [
            f"± gives a {CONFIDENCE:.0%} interval. A value in brackets is a default, as the log"
            " doesn't determine it.",
            f"The delay is {estimate(values['delay'], intervals['delay'])} s.",
        ]
    if None not in (error := found["held_out_error"]).values():
        lines.append(
            f"The held-out error goes from {1e3 * error['before']:.2f} to"
            f" {1e3 * error['after']:.2f} mrad."
        )
    return "\n".join(lines)


def describe_excitation(found: Summary) -> str:
    rows = [
        {"joint": name, **{key: own[name] for key, own in found["gains"].items()}}
        | {"lowest target": f"{low:.3f}", "highest target": f"{high:.3f}"}
        for name, (low, high) in found["targets"].items()
    ]
    return (
        f"{table(rows, list(rows[0]))}\n\nHold the robot by its base, bring it to the first row's"
        " pose, and play excitation.csv with these gains.\nLog the columns time, JOINT/target and"
        " JOINT/position, in seconds and radians."
    )


def _panels(figure: "Figure", names: list[str]) -> list["Axes"]:
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    height = figure.get_figheight()
    figure.subplots_adjust(0.06, 0.5 / height, 0.98, 1 - 0.75 / height, hspace=0.3)
    for axes, name in zip(panels, names, strict=True):
        axes.set_title(name, loc="left", fontsize=9, pad=2, y=1)
        axes.margins(x=0)
    return list(panels)


def draw_excitation(hanging: HangingRobot, excitation: Excitation, path: Path) -> None:
    with plotting(path, (12, 1.3 + len(hanging.names)), layout=None) as figure:
        panels = _panels(figure, hanging.names)
        for j, axes in enumerate(panels):
            axes.plot(excitation.times, excitation.targets[:, j], "0.6", lw=0.7)
            axes.plot(excitation.times, excitation.positions[:, j], "C0", lw=0.7)
        figure.legend(["target (rad or m)", "simulated position"], loc="upper center", ncols=2)
        panels[-1].set_xlabel("time (s)")


def draw_fit(hanging: HangingRobot, windows: LogWindows, found: Identified, path: Path) -> None:
    held, joints = np.flatnonzero(windows.held_out), np.flatnonzero(windows.moves)
    shown = np.unique(held[np.linspace(0, len(held) - 1, _SHOWN).round().astype(int)])
    steps = np.arange(len(shown) * windows.compared).reshape(len(shown), -1)
    times = hanging.timestep * steps.T
    with plotting(path, (12, 1.3 + len(joints)), layout=None) as figure:
        panels = _panels(figure, [hanging.names[j] for j in joints])
        for j, axes in zip(joints, panels, strict=True):
            lines = [
                axes.plot(times, windows.measured[shown, :, j].T, ".", color="0.6", ms=4)[0],
                axes.plot(times, found.before[shown, :, j].T, "C1", lw=0.9)[0],
                axes.plot(times, found.after[shown, :, j].T, "C0", lw=0.9)[0],
            ]
        labels = ["measured (rad or m)", "simulated before the fit", "after the fit"]
        figure.legend(lines, labels, loc="upper center", ncols=3)
        panels[-1].set_xlabel("parts of the log that were held out, end to end (s)")
