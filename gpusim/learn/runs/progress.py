"""What a user sees of training: a progress bar, TensorBoard logs and a learning curve."""

import sys
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from gpusim.errors import notice
from gpusim.files import write_atomically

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


class Progress:
    def __init__(self, folder: Path, history: History, done: int, total: int) -> None:
        self.history = history
        # A resumed run replaces what was logged after its checkpoint.
        self._writer = SummaryWriter(
            str(folder / "tensorboard"), purge_step=done + 1 if done else None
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
        for name, value in log.items():
            self._writer.add_scalar(name, value, env_steps)
        self.history.append({"env_steps": env_steps, **{k: log[k] for k in _CURVES if k in log}})
        if log["episode/diverged"] and not self._warned:
            notice("some envs diverged and were reset. The log counts them as episode/diverged.")
            self._warned = True
        shown = [text.format(log[name]) for name, text in _IN_BAR.items() if name in log]
        self._bar.set_postfix_str(", ".join(shown), refresh=False)
        self._bar.update(env_steps - self._bar.n)

    def close(self) -> None:
        self._bar.close()
        self._writer.close()


def plot_learning_curve(history: History, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    names = [name for name in _CURVES if any(name in row for row in history)]
    if not names:
        return
    figure = Figure(figsize=(3.6 * len(names), 3.2), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        steps, values = zip(
            *((r["env_steps"] / 1e6, r[name]) for r in history if name in r), strict=True
        )
        axes.plot(steps, values, marker="." if len(steps) < 20 else None, linewidth=1.2)
        axes.set(xlabel="million env steps", title=_CURVES[name], ylim=(min(0.0, *values), None))
        axes.title.set_fontsize(10)
        axes.grid(alpha=0.3)
    write_atomically(path, lambda file: figure.savefig(file, format="png", dpi=110))
