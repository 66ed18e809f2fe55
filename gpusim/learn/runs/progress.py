"""What a user sees of training: a progress bar, logs and learning curves."""

import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from gpusim.config import to_plain
from gpusim.config.run import RunSpec
from gpusim.errors import notice
from gpusim.learn.runs.loggers import TensorBoard, WeightsAndBiases
from gpusim.learn.runs.run import Run
from gpusim.reports import plotting

History = list[dict[str, float]]

_CURVES = {
    "episode/return": "return per episode",
    "episode/survival": "share of episodes that survive",
    "metric/lin_vel_error": "velocity error while exploring (m/s)",
    "metric/yaw_vel_error": "yaw rate error while exploring (rad/s)",
    "metric/forward_speed": "forward speed (m/s)",
    "learner/alpha": "entropy coefficient",
    "terrain/level": "mean terrain level",
    "loss/behavior": "distance from the teacher",
}
_IN_BAR = {"metric/lin_vel_error": "tracking error {:.2f} m/s", "episode/return": "return {:.1f}"}


class ProgressLog:
    def __init__(self, config: RunSpec, run: Run, history: History, done: int, total: int) -> None:
        self.history = history
        self._loggers: list[TensorBoard | WeightsAndBiases] = [TensorBoard(run.folder, done)]
        if config.logger == "wandb":
            self._loggers.append(
                WeightsAndBiases(run.folder, to_plain(config), run.resume_command(config))
            )
        self._bar = tqdm(
            desc="training",
            initial=done,
            total=max(done, total),
            unit=" steps",
            unit_scale=True,
            smoothing=0.1,
            dynamic_ncols=True,
            mininterval=0.5 if sys.stderr.isatty() else 15.0,
        )
        self._warned = False

    def add(self, env_steps: int, log: dict[str, float]) -> None:
        for logger in self._loggers:
            logger.add(env_steps, log)
        self.history.append({"env_steps": env_steps, **{k: log[k] for k in _CURVES if k in log}})
        if log["episode/diverged"] and not self._warned:
            notice("some envs diverged and were reset. The log counts them as episode/diverged.")
            self._warned = True
        shown = [text.format(log[name]) for name, text in _IN_BAR.items() if name in log]
        self._bar.set_postfix_str(", ".join(shown), refresh=False)
        self.advance(env_steps)

    def advance(self, env_steps: int) -> None:
        self._bar.update(env_steps - self._bar.n)

    def close(self) -> None:
        self._bar.close()
        for logger in self._loggers:
            logger.close()


def mean_and_range(runs: list[History], name: str) -> np.ndarray:
    """(4, n): each logged step, and the mean, least and most of the runs that cover it."""
    logged = ([(row["env_steps"], row[name]) for row in run if name in row] for run in runs)
    curves = [np.transpose(points) for points in logged if points]
    if not curves:
        return np.zeros((4, 0))
    steps = np.unique(np.concatenate([curve[0] for curve in curves]))
    values = np.ma.masked_invalid([np.interp(steps, x, y, np.nan, np.nan) for x, y in curves])
    return np.ma.stack([steps, values.mean(0), values.min(0), values.max(0)]).filled(np.nan)


def plot_learning_curves(groups: dict[str, list[History]], title: str, path: Path) -> None:
    """A colour for each group, with a line for the mean of its runs and a band for their range."""
    logged = {name for runs in groups.values() for run in runs for row in run for name in row}
    names = [name for name in _CURVES if name in logged]
    if not names:
        return
    legend = len(groups) if len(groups) > 1 else 0
    width, height = 3.6 * max(len(names), 2), 3.2 + 0.22 * legend  # inches
    with plotting(path, (width, height), title, layout=None) as figure:
        # Set margins, as matplotlib's own layout takes longer than the drawing.
        bottom, top = (0.55 + 0.22 * legend) / height, 1 - 0.6 / height
        figure.subplots_adjust(0.65 / width, bottom, 1 - 0.15 / width, top, wspace=0.22)
        handles = {}
        for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
            for k, runs in enumerate(groups.values()):
                steps, mean, least, most = mean_and_range(runs, name)
                colour, dashes = f"C{k % 10}", ("-", "--", ":")[k // 10 % 3]
                look = {"marker": "." if len(steps) < 20 else None, "linewidth": 1.2}
                [handles[k]] = axes.plot(steps / 1e6, mean, colour + dashes, **look)
                axes.fill_between(steps / 1e6, least, most, color=colour, alpha=0.2, linewidth=0)
            axes.set(xlabel="million env steps", title=_CURVES[name])
            axes.set_ylim(bottom=min(0.0, axes.get_ylim()[0]))
            axes.title.set_fontsize(10)
            axes.grid(alpha=0.3)
        if legend:
            figure.legend(handles.values(), groups, loc="lower left", frameon=False)
