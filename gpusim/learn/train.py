"""A training run from start to end: the loop, evaluation and the summary."""

import time
from contextlib import ExitStack, closing
from typing import Any

from gpusim.config.algo import DistillConfig
from gpusim.config.run import RunSpec
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError, ServerLost, import_extra, notice
from gpusim.files import SUMMARY_VERSION, write_json
from gpusim.learn.algorithms.distill import with_teacher
from gpusim.learn.evaluate import evaluate
from gpusim.learn.interrupts import deferred_interrupts
from gpusim.learn.learner import Learner
from gpusim.learn.memory import short_of_memory
from gpusim.learn.policy import load_policy
from gpusim.learn.ranks import ALONE, Ranks
from gpusim.learn.runs.checkpoint import Checkpoints
from gpusim.learn.runs.fine_tuning import start_from
from gpusim.learn.runs.progress import Progress, plot_learning_curves
from gpusim.learn.runs.run import Run
from gpusim.learn.set_up import set_up
from gpusim.learn.torch_settings import torch_settings_kept
from gpusim.learn.trained import trained_env

# A log waits for the device, so short iterations share one. By device type, and with replay.
_STEPS_PER_LOG = {
    ("cpu", False): 1,
    ("cpu", True): 2048,
    ("cuda", False): 400_000,
    ("cuda", True): 50_000,
}


@torch_settings_kept()
@short_of_memory()
def train(config: RunSpec, run: Run, resume: bool = False, ranks: Ranks = ALONE) -> dict[str, Any]:
    """Returns the summary, which is empty but for the leader.

    Nothing is written until the whole set-up has worked.
    """
    if config.logger == "wandb":
        import_extra("wandb", "wandb", "logger=wandb")
    with ExitStack() as stack:
        if resume:
            ranks.by_leader(lambda: _lock(run, stack))
        elif isinstance(config.algo, DistillConfig):
            config = with_teacher(config, config.algo)
        config, learner = _set_up_resumed(config, run, ranks) if resume else set_up(config, ranks)
        env = stack.enter_context(closing(learner.env))
        checkpoints = Checkpoints(learner, run, ranks, config.keep_checkpoints)
        if resume and ranks.by_leader(run.checkpoints):
            checkpoints.restore()
        elif config.init:
            start_from(learner, config.init)
        if not resume:
            ranks.by_leader(run.claim)
            ranks.by_leader(lambda: _lock(run, stack))
        ranks.by_leader(lambda: run.write_config(config))
        ranks.by_leader(lambda: run.keep_inputs(config, env))
        if ranks.leads:
            each = f" on each of {ranks.size} ranks" if ranks.size > 1 else ""
            print(
                f"Training {config.task.name} with {config.algo.name} in {config.algo.precision}:"
                f" {env.num_envs:,} envs{each}, backend={env.backend}, device={env.device},"
                f" out={run.folder}",
                flush=True,
            )
        with closing(learner):
            interrupted = _learn(config, learner, run, checkpoints, ranks)
        record = checkpoints.record
        if ranks.leads:
            curve = run.folder / "learning_curve.png"
            plot_learning_curves({"": [record["history"]]}, config.task.name, curve)
        if interrupted:
            if ranks.leads:
                notice(f"saved a checkpoint. Continue with: gpusim train resume={run.folder}")
            raise KeyboardInterrupt
        if not ranks.leads:
            return {}
        summary = {
            "version": SUMMARY_VERSION,
            "env_steps": learner.env_steps,
            "gradient_steps": learner.gradient_steps,
            "wall_s": record["wall_s"],
            "diverged": record["diverged"],
            "eval": None,
        }
        write_json(run.folder / "summary.json", summary)
        del learner, checkpoints
        if config.eval_episodes:
            summary["eval"] = _final_evaluation(config, run, env)
            write_json(run.folder / "summary.json", summary)
        return summary


def _lock(run: Run, stack: ExitStack) -> None:
    stack.enter_context(run.locked())


def _set_up_resumed(config: RunSpec, run: Run, ranks: Ranks) -> tuple[RunSpec, Learner]:
    """From the run's own copies of its files. The config goes on naming the originals."""
    settled, learner = set_up(run.with_inputs(config), ranks)
    if run.inputs.exist():
        teacher = isinstance(config.algo, DistillConfig)
        algo = config.algo if teacher else settled.algo
        settled = settled.replace(task=config.task, algo=algo)
    return settled, learner


def _final_evaluation(config: RunSpec, run: Run, trained_on: VectorEnv) -> dict[str, Any]:
    """On new envs, unless they are served: this machine may be unable to simulate them."""
    env = trained_on
    if not config.address:
        count = min(config.eval_episodes, max(config.num_envs, 256))
        env = trained_env(
            run, run.task({}), count, config.seed + 1, config.backend, env.device, config.threads
        )
    with closing(env):
        return evaluate(env, load_policy(run, env), config.eval_episodes)


def _learn(
    config: RunSpec, learner: Learner, run: Run, checkpoints: Checkpoints, ranks: Ranks
) -> bool:
    """Iterate until a limit is reached. Returns whether the user stopped it first."""
    record = checkpoints.record
    total, each, earlier = config.total_steps, learner.steps_per_iteration, record["wall_s"]
    stride = -(-_STEPS_PER_LOG[learner.env.device.type, bool(learner.replay)] // each)
    finished, stopped = learner.env_steps >= total, 0.0
    with ExitStack() as stack:
        if ranks.leads:
            planned = -(-total // each) * each
            progress = Progress(config, run.folder, record["history"], learner.env_steps, planned)
            stack.callback(progress.close)
        stop = stack.enter_context(deferred_interrupts())
        started = saved = time.monotonic()
        try:
            while not finished:
                for _ in range(min(stride, -(-(total - learner.env_steps) // each))):
                    learner.iterate()
                log = learner.read_log() | learner.env.pop_log()
                now = time.monotonic()
                late = config.max_seconds is not None and now - started >= config.max_seconds
                due = now - saved >= config.checkpoint_seconds
                # The ranks' clocks and signals differ, and they must all act alike.
                log["episode/diverged"], stopped, out_of_time, saving = ranks.sum(
                    log["episode/diverged"], stop.is_set(), late, due
                )
                if ranks.leads:
                    progress.add(learner.env_steps, log)
                record["wall_s"] = earlier + now - started
                record["diverged"] += int(log["episode/diverged"])
                finished = bool(learner.env_steps >= total or out_of_time or stopped)
                if finished or saving:
                    checkpoints.save()
                    saved = time.monotonic()
        except ServerLost as error:
            if ranks.size > 1:  # the others are waiting for something else
                raise
            checkpoints.save(with_env=False)
            raise GpusimError(
                f"{error} A checkpoint is saved. Once a server is back, continue with:"
                f" gpusim train resume={run.folder}"
            ) from error
    return bool(stopped)
