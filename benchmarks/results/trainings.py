"""The tables of the results page that come from trainings and their evaluations."""

from collections.abc import Callable, Iterator
from statistics import mean, median

from gpusim.benchmarks.results.markdown import by, number
from gpusim.benchmarks.results.outputs import Measurements, Training
from gpusim.reports import Row


def _trained(
    outputs: Measurements, plan: dict[str, Training]
) -> Iterator[tuple[Row, list[Row], Row]]:
    """A training's first columns, its seeds' evaluations, and that in C MuJoCo if it has one."""
    for name, training in plan.items():
        if seeds := outputs.seeds(name):
            first = {
                "training": f"`{training.keys}`",
                "seeds": len(seeds),
                "steps": number(seeds[0]["env_steps"], 2),
                "seconds": round(median(seed["wall_s"] for seed in seeds)),
            }
            evals = [seed | seed["eval"] for seed in seeds]
            yield first, evals, outputs.summary(f"{name}/mujoco")


def _evals_with(outputs: Measurements, key: str) -> Iterator[tuple[str, Row]]:
    for name, training in outputs.plan.trainings.items():
        for label in training.evals:
            if key in (found := outputs.summary(f"{name}/{label}")):
                yield f"`{name}/{label}`", found


def _worst(evals: list[Row], mujoco: Row, key: str, pick: Callable[..., float], form: str) -> str:
    worst = format(pick(found[key] for found in evals), form)
    return f"{worst} ({mujoco[key]:{form}})" if mujoco else worst


def walking(outputs: Measurements) -> list[Row]:
    return [
        first
        | {
            "error (m/s)": _worst(evals, mujoco, "lin_vel_error", max, ".2f"),
            "yaw error (rad/s)": _worst(evals, mujoco, "yaw_vel_error", max, ".2f"),
            "survival": _worst(evals, mujoco, "survival", min, ".1%"),
            "walk well": sum(found.get("walks_well", False) for found in evals),
        }
        for first, evals, mujoco in _trained(outputs, outputs.plan.walking)
    ]


def other_tasks(outputs: Measurements) -> list[Row]:
    def result(evals: list[Row], mujoco: Row) -> str:
        if "spin_rate" in evals[0]:
            survival = _worst(evals, mujoco, "survival", min, ".1%")
            return f"{_worst(evals, mujoco, 'spin_rate', min, '.2f')} rad/s, survival {survival}"
        if "success" not in evals[0]:
            return f"return {_worst(evals, mujoco, 'return', min, ',.0f')}"
        success = f"success {_worst(evals, mujoco, 'success', min, '.0%')}"
        if "body_pos_error" not in evals[0]:
            return success
        return f"{success}, error {_worst(evals, mujoco, 'body_pos_error', max, '.3f')} m"

    return [
        first | {"result": result(evals, mujoco)}
        for first, evals, mujoco in _trained(outputs, outputs.plan.other_tasks)
    ]


def terrain(outputs: Measurements) -> list[Row]:
    def crossed(levels: list[float]) -> str:
        return f"{100 * mean(levels):.0f}" + (f" ({100 * levels[-1]:.0f})" if levels[1:] else "")

    return [
        {"evaluation": name}
        | {kind.replace("_", " "): crossed(by) for kind, by in found["success_by_level"].items()}
        for name, found in _evals_with(outputs, "success_by_level")
    ]


def robustness(outputs: Measurements) -> list[Row]:
    return [
        {
            "evaluation": name,
            "disturbance": points[0]["disturbance"],
            "values": ", ".join(f"{point['value']:g}" for point in points),
            "survival (%)": ", ".join(f"{100 * point['survival']:.0f}" for point in points),
        }
        for name, found in _evals_with(outputs, "robustness")
        for points in by("disturbance", found["robustness"])
    ]
