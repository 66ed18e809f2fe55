"""The footfall diagram: when each foot is on the ground, at each speed of the gait trials."""

from pathlib import Path

import numpy as np

from gpusim.env.env import Env
from gpusim.reports import plotting
from gpusim.tasks.locomotion.gait_report import Trial

_SECONDS = 2.5
_TALLEST = 0.85  # of a row, for the highest step


def draw(env: Env, trials: list[Trial], path: Path) -> None:
    """Of each trial's first env: a bar while a foot is down, and its height while it is up."""
    names = [env.parts.body_names[foot] for foot in env.robot.feet]
    steps = round(_SECONDS / env.dt)
    highest = max(0.01, *(float(trial.height[:steps, 0].max()) for trial in trials))
    size = (7, 0.7 + len(trials) * (0.4 + 0.3 * len(names)))
    title = f"Bars: on the ground. Curves: height, up to {100 * highest:.1f} cm"
    with plotting(path, size, title) as figure:
        panels = figure.subplots(len(trials), sharex=True, squeeze=False)[:, 0]
        for trial, axes in zip(trials, panels, strict=True):
            heights, lifted = trial.height[:steps, 0], trial.lifted[:steps, 0]
            time = np.arange(len(heights)) * env.dt
            for foot in range(len(names)):
                colour = f"C{env.gait.alternating[foot]}"
                top = foot - 0.35 * ~lifted[:, foot]
                axes.fill_between(time, foot, top, step="mid", color=colour, linewidth=0)
                rise = _TALLEST * heights[:, foot].clip(0.0) / highest
                axes.plot(time, foot - rise, color=colour, linewidth=0.8)
            axes.set_yticks(range(len(names)), names, size=8)
            axes.set_ylim(len(names) - 0.8, -1.0)
            axes.set_title(f"{trial.command:g} m/s", loc="left", size=9)
        panels[-1].set_xlabel("time (s)")
