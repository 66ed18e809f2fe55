"""`gpusim eval`, and the report at the end of `gpusim train`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabulate import tabulate

from gpusim.config import merged
from gpusim.config.run import EvalConfig, RunSpec
from gpusim.config.task import TaskSpec
from gpusim.deploy.policy import Policy
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.files import SUMMARY_VERSION, output_folder, write_json
from gpusim.learn.evaluate import evaluate
from gpusim.learn.policy import load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.trained import trained_env
from gpusim.learn.trajectory import Trajectory
from gpusim.tasks.locomotion import crossings, footfalls, gait_report, robustness

Figures = dict[str, Any]

_GAIT_COLUMNS = {
    "command": "command\n(m/s)",
    "speed": "speed\n(m/s)",
    "falls": "\nfalls",
    "min_step_rate": "fewest\nsteps/s",
    "max_step_rate": "most\nsteps/s",
    "clearance": "clearance\n(m)",
    "duty_factor": "duty\nfactor",
    "slip": "slip\n(m/s)",
    "rhythm": "\nrhythm",
    "cost_of_transport": "cost of\ntransport",
    "action_jitter": "action\njitter",
}


@dataclass(frozen=True)
class Subject:
    """A run, with what is asked of every env that judges it."""

    run: Run
    changes: dict[str, Any]
    seed: int
    backend: str
    device: str
    threads: int | None

    def task(self, more: dict[str, Any] | None = None) -> TaskSpec:
        return self.run.task(merged(self.changes, more or {}))

    def env(self, task: TaskSpec, num_envs: int) -> "closing[VectorEnv]":
        setup = (self.seed, self.backend, self.device, self.threads)
        return closing(trained_env(self.run, task, num_envs, *setup))


def evaluate_run(config: EvalConfig) -> None:
    run = Run(Path(config.run).expanduser(), config.checkpoint)
    subject = Subject(run, config.task, config.seed, config.backend, config.device, config.threads)
    task = subject.task()
    out = output_folder(config.out, run.folder / "eval")
    if config.robustness and task.kind != "legged":
        raise GpusimError(f"robustness=true is for legged tasks, and {task.name} isn't one.")
    if config.crossings:
        num_envs = crossings.count_envs(task, config.episodes or config.num_envs)
        with subject.env(task, num_envs) as env:
            figures = crossings.measure(env, Policy(load_policy(run, env), env.device))
    else:
        figures = _evaluate_episodes(config, subject, task, out)
    write_json(
        out / "summary.json", {"version": SUMMARY_VERSION, "run": str(run.folder), **figures}
    )
    _print(figures)
    print(f"Results are in {out}")


def report_training(config: RunSpec, run: Run, summary: Figures) -> None:
    """Add the gait trials to the run's summary, and print its evaluation."""
    gait = {}
    if not config.address:  # this machine may be unable to simulate a served task
        setup = (config.seed + 1, config.backend, config.device, config.threads)
        subject = Subject(run, {}, *setup)
        if gait := _judge_gait(subject, subject.task(), summary["eval"], run.folder):
            write_json(run.folder / "summary.json", summary | gait)
    print("Evaluation:")
    _print(summary["eval"] | gait)


def _evaluate_episodes(config: EvalConfig, subject: Subject, task: TaskSpec, out: Path) -> Figures:
    episodes = config.episodes or config.num_envs or 256
    num_envs = min(config.num_envs or episodes, episodes)

    with subject.env(task, num_envs) as env:
        trajectory = Trajectory(env) if config.record else None
        policy = load_policy(subject.run, env)
        figures = evaluate(env, policy, episodes, trajectory)
        if trajectory:
            trajectory.write(out / "trajectory.npz")
        figures |= _judge_gait(subject, task, figures, out)
        if config.robustness:
            assert isinstance(env, Env)
            figures["robustness"] = robustness.measure(
                env,
                lambda changes: subject.env(subject.task(changes), num_envs),
                lambda changed: evaluate(changed, policy, episodes),
            )
            robustness.draw(figures["robustness"], out / "robustness.png")
    return figures


def _judge_gait(subject: Subject, task: TaskSpec, figures: Figures, out: Path) -> Figures:
    """Nothing, unless the task is to follow the velocity command."""
    if task.kind != "legged" or not (task.commands or {}).get("forward"):
        return {}
    with subject.env(task, gait_report.ENVS) as env:
        assert isinstance(env, Env)
        trials = gait_report.run_trials(env, Policy(load_policy(subject.run, env), env.device))
        gaits = [gait_report.measure(env, trial) for trial in trials]
        footfalls.draw(env, trials, out / "footfalls.png")
    return {"gait": gaits, **gait_report.verdict(figures, gaits)}


def _print(figures: Figures) -> None:
    apart = ("gait", "robustness", "walks", "walks_well", "verdict")
    rows = _rows({name: value for name, value in figures.items() if name not in apart}, "  ")
    print(tabulate(rows, tablefmt="plain", disable_numparse=True, preserve_whitespace=True))
    if "robustness" in figures:
        print("", tabulate(figures["robustness"], "keys", floatfmt=".3g"), sep="\n")
    if "gait" in figures:
        table = tabulate(figures["gait"], _GAIT_COLUMNS, floatfmt=("g", ".2f", *[".3g"] * 9))
        print("", table, figures["verdict"], sep="\n")


def _rows(figures: Figures, indent: str) -> Iterator[tuple[str, str]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield indent + name, ""
            yield from _rows(value, f"{indent}  ")
        elif isinstance(value, list) and all(isinstance(item, float) for item in value):
            yield indent + name, " ".join(f"{item:.2f}" for item in value)
        else:
            yield indent + name, f"{value:.3f}" if isinstance(value, float) else str(value)
