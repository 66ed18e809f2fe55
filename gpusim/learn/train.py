"""A training run from start to end: set-up, the loop, checkpoints, evaluation and the summary."""

import dataclasses
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from gpusim.backends.devices import require_memory, resolve_device, resolve_threads
from gpusim.env.env import BYTES_PER_ENV, Env
from gpusim.errors import GpusimError, notice
from gpusim.files import SUMMARY_VERSION, write_json
from gpusim.learn.config import DistillConfig, TrainConfig, required, with_tuned_defaults
from gpusim.learn.distill import with_teacher
from gpusim.learn.evaluate import evaluate
from gpusim.learn.learner import Learner, rollout_bytes
from gpusim.learn.policy import load_policy
from gpusim.learn.progress import Progress, plot_learning_curve
from gpusim.learn.run import Run
from gpusim.tasks import make_env


def train(config: TrainConfig, run: Run, resume: bool = False) -> dict[str, Any]:
    """Train, and return the summary. Nothing is written until the whole set-up has worked."""
    device = resolve_device(config.device, config.backend)
    config = with_tuned_defaults(config, device.type)
    if isinstance(config.algo, DistillConfig) and not resume:
        config = with_teacher(config, config.algo)
    threads = resolve_threads(config.threads)
    torch.set_num_threads(threads)
    # With a quadruped's sizes, before anything is allocated. Each part then checks its own.
    num_envs = required(config.num_envs)
    require_memory(num_envs, BYTES_PER_ENV + rollout_bytes(config.algo, 48, 12), device)
    env = make_env(config.task, num_envs, config.seed, config.backend, device, threads)
    config = _as_resolved(config, env, threads)
    learner = Learner(config.algo, env, config.seed)
    record: dict[str, Any] = {"history": [], "wall_s": 0.0, "diverged": 0}
    if resume and run.checkpoints():
        checkpoint = run.load()
        try:
            learner.load_state_dict(checkpoint)
        except (RuntimeError, KeyError, ValueError) as error:
            raise GpusimError(
                f"the checkpoint in {run.folder} doesn't fit its config.yaml. Undo any change to"
                f" that file or to the robot's. ({' '.join(str(error).split())[:160]})"
            ) from error
        record = checkpoint["record"]
    if not resume:
        run.claim()
    run.write_config(config)
    if len(env.robot.feet) == 2 and config.task.name == "velocity":
        notice("this robot has two feet, and task=velocity is tuned for more. Try task=biped.")
    print(
        f"Training {config.task.name} with {config.algo.name}: {env.num_envs:,} envs,"
        f" backend={env.sim.backend}, device={env.device}, out={run.folder}",
        flush=True,
    )

    interrupted = _learn(config, learner, run, record)
    plot_learning_curve(record["history"], config.task.name, run.folder / "learning_curve.png")
    if interrupted:
        notice(f"saved a checkpoint. Continue with: gpusim train resume={run.folder}")
        raise KeyboardInterrupt
    summary = {
        "version": SUMMARY_VERSION,
        "env_steps": learner.env_steps,
        "gradient_steps": learner.gradient_steps,
        "wall_s": record["wall_s"],
        "diverged": record["diverged"],
        "eval": None,
    }
    write_json(run.folder / "summary.json", summary)
    del learner, env
    if config.eval_episodes:
        count = min(config.eval_episodes, max(num_envs, 256))
        env = make_env(run.task({}), count, config.seed + 1, config.backend, device, threads)
        summary["eval"] = evaluate(env, load_policy(run, env), config.eval_episodes)
        write_json(run.folder / "summary.json", summary)
    return summary


def _as_resolved(config: TrainConfig, env: Env, threads: int) -> TrainConfig:
    """With every automatic choice written out, so that a later default can't change the run."""
    task = dataclasses.replace(config.task, robot=env.robot.config, substeps=env.scene.substeps)
    backend, device = env.sim.backend, env.device.type if not env.device.index else str(env.device)
    return dataclasses.replace(config, task=task, backend=backend, device=device, threads=threads)


def _learn(config: TrainConfig, learner: Learner, run: Run, record: dict[str, Any]) -> bool:
    """Iterate until a limit is reached. Returns whether the user stopped it first."""
    total, earlier = required(config.total_steps), record["wall_s"]
    planned = -(-total // learner.steps_per_iteration) * learner.steps_per_iteration
    progress = Progress(run.folder, record["history"], learner.env_steps, planned)
    started = saved = time.monotonic()
    finished = learner.env_steps >= total
    try:
        with _deferred_interrupts() as stop:
            while not finished:
                log = learner.iterate()
                progress.add(learner.env_steps, log)
                now = time.monotonic()
                record["wall_s"] = earlier + now - started
                record["diverged"] += int(log["episode/diverged"])
                late = config.max_seconds is not None and now - started >= config.max_seconds
                finished = learner.env_steps >= total or late or stop.is_set()
                if finished or now - saved >= config.checkpoint_seconds:
                    run.save(learner.env_steps, learner.state_dict() | {"record": record})
                    saved = now
    finally:
        progress.close()
    return stop.is_set()


@contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM wait for the iteration's end, where all can be saved. A second doesn't."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()
        notice("stopping after this iteration. A second Ctrl-C stops at once, without saving.")

    in_main = threading.current_thread() is threading.main_thread()
    before = {s: signal.signal(s, handle) for s in (signal.SIGINT, signal.SIGTERM) if in_main}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
