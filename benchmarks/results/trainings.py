"""The tables of the results page that come from trainings and their evaluations."""

from collections.abc import Callable, Iterator

from gpusim.benchmarks.report import Row
from gpusim.benchmarks.results.markdown import number
from gpusim.benchmarks.results.outputs import Outputs, Training


def _trained(outputs: Outputs, plan: dict[str, Training]) -> Iterator[tuple[Row, list[Row], Row]]:
    """A training's first columns, its seeds' evaluations, and that in C MuJoCo if it has one."""
    for name, training in plan.items():
        if seeds := outputs.seeds(name):
            steps, rate = seeds[0]["env_steps"], outputs.summary(f"{name}/rate")
            first = {
                "training": f"`{training.keys}`",
                "seeds": len(seeds),
                "steps": number(steps, 2),
                "seconds": round(steps * rate["wall_s"] / rate["env_steps"]) if rate else "",
            }
            yield first, [seed["eval"] for seed in seeds], outputs.summary(f"{name}/mujoco")


def _worst(evals: list[Row], mujoco: Row, key: str, pick: Callable[..., float], form: str) -> str:
    worst = format(pick(found[key] for found in evals), form)
    return f"{worst} ({mujoco[key]:{form}})" if mujoco else worst


def walking(outputs: Outputs) -> list[Row]:
    return [
        first
        | {
            "error (m/s)": _worst(evals, mujoco, "lin_vel_error", max, ".2f"),
            "yaw error (rad/s)": _worst(evals, mujoco, "yaw_vel_error", max, ".2f"),
            "survival": _worst(evals, mujoco, "survival", min, ".0%"),
        }
        for first, evals, mujoco in _trained(outputs, outputs.plan.walking)
    ]


def other_tasks(outputs: Outputs) -> list[Row]:
    def result(evals: list[Row], mujoco: Row) -> str:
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


def terrain(outputs: Outputs) -> list[Row]:
    return []


def robustness(outputs: Outputs) -> list[Row]:
    return []
