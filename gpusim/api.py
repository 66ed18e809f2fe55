"""gpusim's verbs, as functions. Each does what the command of its name does."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import torch

from gpusim.compose.configs import Configs
from gpusim.deploy.policy import Policy
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.policy import load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.torch_settings import torch_settings_kept
from gpusim.learn.trained import trained_env
from gpusim.learn.training.loop import OnIteration
from gpusim.tasks import make_env
from gpusim.verbs import evaluate as eval_verb
from gpusim.verbs import train as train_verb
from gpusim.verbs.request import Request

Location = str | os.PathLike[str]
# A built-in name, a YAML file, or a dict in that file's shape, where `func` may be the function.
Task = Location | Mapping[str, Any]


def make(
    task: Task,
    num_envs: int = 4096,
    seed: int = 0,
    backend: str = "auto",
    device: str | torch.device = "auto",
    overrides: Sequence[str] = (),
    *,
    threads: int | None = None,
) -> Env:
    """Make the env of a task: a built-in name, a YAML file, or a dict in that file's shape.

    `overrides` are written as on the command line, with or without `task.`, as in
    `["rewards.tilt.weight=-1"]`. The env of `task="gymnasium"` has no scene, so it only steps and
    resets.
    """
    configs = Configs()
    with configs.naming_files(overrides):
        return make_env(configs.task(task, overrides), num_envs, seed, backend, device, threads)


def load(
    run: Location,
    num_envs: int = 16,
    backend: str = "auto",
    device: str | torch.device = "auto",
    overrides: Sequence[str] = (),
    checkpoint: Location | int | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
    config_dir: Location | None = None,
) -> tuple[Env, Policy]:
    """Open a run. Returns the env that `gpusim eval` would use, and the newest policy.

    `overrides` change the task, as in `gpusim.make`. `checkpoint` chooses another policy, by its
    file or its number of env steps. `config_dir` is the folder of the task's own terms, unless
    Python finds them already.
    """
    stored = Run(Path(run).expanduser(), checkpoint, Configs(config_dir).changes(overrides))
    env: Any = trained_env(stored, stored.task(), num_envs, seed, backend, device, threads)
    return env, Policy(load_policy(stored, env), env.device)


def train(
    task: Task | None = None,
    out: Location | None = None,
    robot: Location | None = None,
    algo: Location | None = None,
    overrides: Sequence[str] = (),
    on_iteration: OnIteration | None = None,
    *,
    config_dir: Location | None = None,
    **keys: Any,
) -> Run:
    """Train a policy, by default for `go1_flat` with PPO, and evaluate it.

    `keys` are the command's, such as `seed`, `total_steps` or `resume`. `on_iteration(steps, log)`
    gets the env steps so far and the latest log, and may return True to stop and save.
    """
    if on_iteration is not None and not callable(on_iteration):
        raise GpusimError(f"on_iteration must be a function of (steps, log), not {on_iteration!r}.")
    given = {"task": task, "out": out, "robot": robot, "algo": algo}
    keys |= {key: value for key, value in given.items() if value is not None}
    with _request("train", config_dir, overrides, keys) as request:
        return train_verb.train(request, on_iteration)[0]


def evaluate(
    run: Location,
    overrides: Sequence[str] = (),
    *,
    config_dir: Location | None = None,
    **keys: Any,
) -> dict[str, Any]:
    """Evaluate a run, and return the content of the evaluation's `summary.json`.

    `keys` are those of `gpusim eval`, such as `backend` or `episodes`.
    """
    with _request("eval", config_dir, overrides, keys | {"run": run}) as request:
        return eval_verb.evaluate(request)[0]


def export(
    run: Location,
    out: Location | None = None,
    target: Literal["onnx", "unitree"] | None = None,
    *,
    config_dir: Location | None = None,
    **keys: Any,
) -> dict[str, Any]:
    """Write the policy as ONNX, and return the summary of its check, with its `folder`.

    `keys` are those of `gpusim export`. An export that fails its check raises `GpusimError`.
    """
    from gpusim.verbs import export as export_verb  # its exporter is slow to import

    keys |= {"run": run, "out": out, "target": target or "onnx"}
    with _request("export", config_dir, (), keys) as request:
        summary, folder = export_verb.export(request)
    export_verb.require_passed(summary, folder)
    return summary | {"folder": folder}


def fit(
    robot: Location,
    log: Location | Sequence[Location] | None = None,
    out: Location | None = None,
    **keys: Any,
) -> dict[str, Any]:
    """Fit a robot's motors to a log, and return the content of `summary.json`, with its `folder`.

    Without a `log`, it writes a motion to play on the robot. `keys` are those of `gpusim fit`, such
    as `kp` and `kd`. A fit that doesn't explain the log raises `GpusimError`.
    """
    from gpusim.verbs import fit as fit_verb  # SciPy is slow to import

    with _request("fit", None, (), keys | {"robot": robot, "log": log, "out": out}) as request:
        result = fit_verb.fit(request)
    fit_verb.require_explained(result)
    return result.summary | {"folder": result.folder}


@contextmanager
def _request(
    verb: str, config_dir: Location | None, overrides: Sequence[str], keys: dict[str, Any]
) -> Iterator[Request]:
    configs = Configs(config_dir)
    with configs.naming_files(overrides), torch_settings_kept():
        yield Request(*configs.compose(verb, overrides, keys), configs)
