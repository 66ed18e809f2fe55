"""What each verb does with its composed config."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpusim.config import build, to_plain
from gpusim.errors import GpusimError
from gpusim.files import output_folder, write_bytes, write_json
from gpusim.hydra_config import Configs, merged


@dataclass(frozen=True)
class Request:
    values: dict[str, Any]
    typed: list[str]  # the keys that were given on the command line
    configs: Configs


def _pop_text(values: dict[str, Any], key: str) -> str | None:
    value = values.pop(key)
    return None if value is None else build(str, value, key)


def _robot_patch(values: dict[str, Any]) -> dict[str, Any]:
    """`robot=X` is short for `task.robot.source=X`."""
    if isinstance(values["robot"], dict):
        raise GpusimError("set a robot's keys in its YAML file, or as task.robot.KEY=VALUE.")
    source = _pop_text(values, "robot")
    return {"robot": {"source": source}} if source else {}


def _print_figures(figures: dict[str, Any]) -> None:
    for name, value in figures.items():
        print(f"  {name:<18}{value:.3f}" if isinstance(value, float) else f"  {name:<18}{value}")


def run_train(request: Request) -> None:
    from gpusim.learn.config import TrainConfig
    from gpusim.learn.resume import resumed_config
    from gpusim.learn.run import Run
    from gpusim.learn.train import train

    values = dict(request.values)
    out, resume = _pop_text(values, "out"), _pop_text(values, "resume")
    values["task"] = merged(values["task"], _robot_patch(values))
    if resume is None:
        config = build(TrainConfig, values)
        run = Run(output_folder(out, Path("runs", config.task.name)))
    else:
        run = Run(Path(resume).expanduser())
        if out is not None and Path(out).expanduser().resolve() != run.folder.resolve():
            run = run.copy_to(output_folder(out, Path()))
        config = resumed_config(run.config(), values, request.typed)
    summary = train(config, run, resume is not None)
    if summary["eval"]:
        print("Evaluation:")
        _print_figures(summary["eval"])
    print(f"Results are in {run.folder}")


def run_eval(request: Request) -> None:
    from gpusim.env.config import TaskConfig
    from gpusim.learn.config import EvalConfig
    from gpusim.learn.evaluate import evaluate
    from gpusim.learn.policy import load_policy
    from gpusim.learn.run import SUMMARY_VERSION, Run
    from gpusim.tasks import make_env

    config = build(EvalConfig, request.values)
    run = Run(Path(config.run).expanduser())
    trained = run.config()
    out = output_folder(config.out, run.folder / "eval")
    task = build(TaskConfig, merged(to_plain(trained.task), config.task), "task")
    episodes = config.episodes or config.num_envs or 256
    num_envs = min(config.num_envs or episodes, episodes)
    env = make_env(task, num_envs, config.seed, config.backend, config.device, config.threads)
    figures = evaluate(env, load_policy(run, env), episodes)
    write_json(out / "summary.json", {"version": SUMMARY_VERSION, "run": str(run.folder), **figures})
    _print_figures(figures)
    print(f"Results are in {out}")


def run_bench(request: Request) -> None:
    from gpusim.benchmarks import fps, gpu_check

    values = dict(request.values)
    name, patch = values.pop("bench"), values.pop("each_task")
    out = output_folder(_pop_text(values, "out"), Path("runs", "bench"), f"{name}_")
    patch = merged(patch, _robot_patch(values))
    tasks = [request.configs.task(task, patch=patch) for task in build(list[str], values.pop("task"), "task")]
    if not tasks:
        raise GpusimError("task must name at least one task.")
    try:
        {"fps": fps.run, "gpu_check": gpu_check.run}[name](values, tasks, out)
    finally:
        if out.exists():
            print(f"Results are in {out}")
