"""`eval`: a run's policy over whole episodes, and the trials of its gait."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpusim.config import build
from gpusim.config.run import EvalConfig
from gpusim.deploy.policy import Policy
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.files import SUMMARY_VERSION, results, write_json
from gpusim.learn import evaluate as episodes
from gpusim.learn.policy import load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.trained import trained_env
from gpusim.learn.trajectory import Trajectory
from gpusim.tasks.locomotion import crossings, footfalls, gait_report, limits, robustness
from gpusim.tasks.specs import task_terms
from gpusim.verbs.request import Request, folder_for

Figures = dict[str, Any]
NAMES = ("summary.json", "footfalls.png", "robustness.png", "trajectory.npz")


@dataclass(frozen=True)
class Evaluator:
    """A run, with what is asked of every env that judges it."""

    run: Run
    seed: int
    backend: str
    device: str
    threads: int | None

    def env(self, num_envs: int, changes: dict[str, Any] | None = None) -> "closing[VectorEnv]":
        setup = (self.seed, self.backend, self.device, self.threads)
        return closing(trained_env(self.run, self.run.task(changes), num_envs, *setup))

    def judge(self, figures: Figures, out: Path) -> Figures:
        """A verdict on walking, or the one that the task's metric `success` declares."""
        task = self.run.task()
        has_success = task.metrics.get("success") is not None  # a Gymnasium task has no terms
        if has_success and (verdict := task_terms(task).metrics["success"].declared.verdict):
            return verdict(figures)
        if not task.walks:
            return {}
        with self.env(gait_report.ENVS) as env:
            assert isinstance(env, Env)
            policy = Policy(load_policy(self.run, env), env.device)
            trials = gait_report.run_trials(env, policy)
            gaits = [gait_report.measure(env, trial) for trial in trials]
            footfalls.draw(env, trials, out / "footfalls.png")
            found = gait_report.verdict(figures, gaits, limits.weakness(env, policy, trials))
            if found["walks"]:
                found["top_speed"] = limits.top_speed(env, policy)
                found["largest_push"] = limits.largest_push(env, policy)
        return {"gait": gaits, **found}


def evaluate(request: Request) -> tuple[Figures, Path]:
    """The content of `summary.json`, and its folder."""
    config = build(EvalConfig, request.with_robot())
    run = Run(Path(config.run).expanduser(), config.checkpoint, config.task)
    evaluator = Evaluator(run, config.seed, config.backend, config.device, config.threads)
    task, out = run.task(), folder_for(config.out, run, "eval")
    if config.robustness and task.kind != "legged":
        raise GpusimError(f"robustness=true is for legged tasks, and {task.name} isn't one.")
    with results(out, NAMES):
        if config.crossings:
            num_envs = crossings.count_envs(task, config.episodes or config.num_envs)
            with evaluator.env(num_envs) as env:
                figures = crossings.measure(env, Policy(load_policy(run, env), env.device))
        else:
            figures = _whole_episodes(config, evaluator, out)
        summary = {"version": SUMMARY_VERSION, "run": str(run), **figures}
        write_json(out / "summary.json", summary)
    return summary, out


def _whole_episodes(config: EvalConfig, evaluator: Evaluator, out: Path) -> Figures:
    count = config.episodes or config.num_envs or 256
    num_envs = min(config.num_envs or count, count)
    with evaluator.env(num_envs) as env:
        trajectory = Trajectory(env) if config.record else None
        policy = load_policy(evaluator.run, env)
        figures = episodes.evaluate(env, policy, count, trajectory)
        if trajectory:
            trajectory.write(out / "trajectory.npz")
        figures |= evaluator.judge(figures, out)
        if config.robustness:
            assert isinstance(env, Env)
            figures["robustness"] = robustness.measure(
                env,
                lambda changes: evaluator.env(num_envs, changes),
                lambda changed: episodes.evaluate(changed, policy, count),
            )
            robustness.draw(figures["robustness"], out / "robustness.png")
    return figures
