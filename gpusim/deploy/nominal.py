"""The task as it is exported: the robot's own model on flat ground, with no noise."""

from gpusim.config.task import ResetConfig, TaskSpec
from gpusim.env.env import Env
from gpusim.tasks.short_forms import task_terms


def nominal(task: TaskSpec) -> TaskSpec:
    """Its own events stay, as they may choose the start, or set up what a term reads."""
    terms = task.observations.get("policy") or {}
    quiet = {name: None if term is None else term | {"noise": 0.0} for name, term in terms.items()}
    return task.replace(
        observations={"policy": quiet},
        history={name: frames for name, frames in task.history.items() if name == "policy"},
        reset=task.reset and ResetConfig(),
        randomize={},
        per_env=[*task.per_env, *task_terms(task).per_env()],  # which a privileged term may read
        actuators={},
        motor=None,
        terrain=None,
    )


def steady_commands(env: Env, names: list[str]) -> dict[str, list[float]]:
    """A walk forwards at half the top speed, and any other command as it was drawn."""
    values = {name: env.commands[name][0].tolist() for name in names}
    if "velocity" in values and (env.config.commands or {}).get("forward"):
        values["velocity"] = [env.get("commands.forward")[1] / 2, 0.0, 0.0]
    return values
