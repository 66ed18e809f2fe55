"""Robustness trials: one disturbance at a time, to beyond the usual ranges of training."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpusim.env.env import Env
from gpusim.reports import plotting

Figures = dict[str, Any]
_PUSH_SECONDS = 5.0  # the mean time between pushes
_MEASURES = {"survival": "survival", "lin_vel_error": "velocity error (m/s)"}


@dataclass(frozen=True)
class Disturbance:
    key: str  # in task.randomize
    label: str
    values: list[float]  # rising, in the key's own unit
    unit: float = 1.0  # the label's, per one of the key's

    def setting(self, value: float) -> Any:
        return value if self.key == "push_speed" else [value, value]


def disturbances(env: Env) -> list[Disturbance]:
    mass = env.gait.weight / 9.81
    payloads = [float(f"{share * mass:.2g}") for share in (0.0, 0.1, 0.2, 0.4, 0.6)]
    return [
        Disturbance("friction", "friction", [0.1, 0.2, 0.4, 0.8, 1.6]),
        Disturbance("base_mass", "payload (kg)", payloads),
        Disturbance("motor_strength", "motor strength (%)", [0.4, 0.6, 0.8, 1.0, 1.3], 100),
        Disturbance("latency", "latency (ms)", [0, 1, 2, 3, 4], 1000 * env.dt),
        Disturbance("push_speed", "push (m/s)", [0.5, 1.0, 1.5, 2.0, 3.0]),
    ]


def measure(
    env: Env,
    changed: Callable[[Figures], AbstractContextManager[Any]],
    evaluate: Callable[[Env], Figures],
) -> list[Figures]:
    """`changed` gives `env` with changes to its task. What isn't varied stays as it was."""
    rows = []
    for disturbance in disturbances(env):
        key, trained = disturbance.key, _trained_range(env, disturbance.key)
        changes = {key: disturbance.setting(disturbance.values[-1])}
        if key == "push_speed":
            changes["push_seconds"] = _PUSH_SECONDS
        if key == "latency":  # which `fitted` would replace
            changes["fitted"] = None
        with changed({"randomize": changes}) as disturbed:
            for value in disturbance.values:
                disturbed.set(f"randomize.{key}", disturbance.setting(value))
                found = evaluate(disturbed)
                rows.append(
                    {
                        "disturbance": disturbance.label,
                        "value": round(value * disturbance.unit, 6),
                        "trained": trained is not None and trained[0] <= value <= trained[1],
                        **{name: found.get(name) for name in (*_MEASURES, "yaw_vel_error")},
                    }
                )
    return rows


def _trained_range(env: Env, key: str) -> tuple[float, float] | None:
    numbers = env.runner.numbers
    if key == "base_mass" and "randomize.payload" in numbers and f"randomize.{key}" not in numbers:
        low, high = (share * env.gait.weight / 9.81 for share in env.get("randomize.payload"))
        return low, high
    if f"randomize.{key}" not in numbers:
        return None
    value = env.get(f"randomize.{key}")
    return (0.0, value) if key == "push_speed" else value


def draw(rows: list[Figures], path: Path) -> None:
    labels = list(dict.fromkeys(row["disturbance"] for row in rows))
    title = "Filled points lie within the range of training"
    with plotting(path, (2.5 * len(labels), 4.6), title) as figure:
        grid = figure.subplots(len(_MEASURES), len(labels), sharex="col", sharey="row")
        for (name, measure), panels in zip(_MEASURES.items(), grid, strict=True):
            for label, axes in zip(labels, panels, strict=True):
                own = [row for row in rows if row["disturbance"] == label and row[name] is not None]
                x, y = [row["value"] for row in own], [row[name] for row in own]
                axes.plot(x, y, "C0")
                faces = ["C0" if row["trained"] else "white" for row in own]
                axes.scatter(x, y, c=faces, edgecolors="C0", zorder=3)
                axes.grid(alpha=0.3)
            panels[0].set(ylabel=measure, ylim=(0.0, 1.05 if name == "survival" else None))
        for label, axes in zip(labels, grid[-1], strict=True):
            axes.set_xlabel(label)
