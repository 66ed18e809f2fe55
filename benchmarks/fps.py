"""`bench=fps`: control steps per second under random actions, over a sweep of settings."""

import dataclasses
import itertools
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch

from gpusim.backends.devices import resolve_device, resolve_threads
from gpusim.backends.factory import BACKENDS
from gpusim.benchmarks import report
from gpusim.benchmarks.fps_report import SETTINGS, plot, table
from gpusim.benchmarks.report import Row
from gpusim.benchmarks.timer import isolated, peak_ram_mb, rates_in_turns, seconds, used_vram_mb
from gpusim.config import Count, Natural, Positive, build
from gpusim.env.config import TaskConfig
from gpusim.env.env import Env
from gpusim.errors import GpusimError, unknown
from gpusim.tasks import make_env


@dataclass
class Timing:
    """How one point is measured."""

    mode: list[Literal["physics", "env", "direct"]]
    seconds: Positive
    repeats: Count
    warmup_steps: Count
    device: str
    threads: Count | None
    seed: Natural


@dataclass
class FpsConfig(Timing):
    num_envs: list[Count]
    backend: list[str]
    substeps: list[Count | None]
    timestep: list[Positive | None]
    iterations: list[Count | None]
    render: list[Literal["none", "off", False]]


def run(values: dict[str, Any], tasks: list[TaskConfig], out: Path) -> None:
    config = build(FpsConfig, values)
    for key, value in values.items():
        if value == []:
            raise GpusimError(f"{key} must have at least one value.")
    for backend in config.backend:
        if backend not in BACKENDS:
            raise unknown("backend", backend, BACKENDS)
    resolve_device(config.device)
    machine, rows = report.machine(), list[Row]()
    points = list(itertools.product(_variants(config, tasks), config.backend, config.num_envs))
    try:
        for number, point in enumerate(points, 1):
            task, backend, num_envs = point
            print(
                f"[{number}/{len(points)}] {task.name}, {backend}, {num_envs:,} envs",
                file=sys.stderr,
            )
            rows += measure_apart(config, *point)
            if any("fps" in row for row in rows):
                report.write_results(out, machine, rows)
    finally:
        if any("fps" in row for row in rows):
            print(report.hardware_line(machine), table(rows), sep="\n")
            plot(rows, report.hardware_line(machine), out / "fps.png")
    if errors := [row["error"] for row in rows if row.get("error")]:
        raise GpusimError(f"{len(errors)} of {len(points)} points failed. The first: {errors[0]}")


def _variants(config: FpsConfig, tasks: list[TaskConfig]) -> list[TaskConfig]:
    return [
        dataclasses.replace(
            task,
            substeps=substeps or task.substeps,
            timestep=timestep or task.timestep,
            iterations=iterations or task.iterations,
        )
        for task, substeps, timestep, iterations in itertools.product(
            tasks, config.substeps, config.timestep, config.iterations
        )
    ]


def measure_apart(
    config: Timing, task: TaskConfig, backend: str, num_envs: int, timeout: float | None = None
) -> list[Row]:
    """A row per mode, from a process of its own; or one row with the error."""
    try:
        return isolated(measure, config, task, backend, num_envs, timeout=timeout)
    except GpusimError as error:
        point = {key: getattr(task, key) for key in SETTINGS[1:]}
        return [
            {
                "task": task.name,
                "backend": backend,
                "num_envs": num_envs,
                **point,
                "error": str(error),
            }
        ]


def measure(config: Timing, task: TaskConfig, backend: str, num_envs: int) -> list[Row]:
    threads = resolve_threads(config.threads)
    torch.set_num_threads(threads)
    started = time.perf_counter()
    env = make_env(task, num_envs, config.seed, backend, config.device, threads)
    setup_s = time.perf_counter() - started
    jobs: dict[str, Callable[[], object]] = {}
    facts: dict[str, Row] = {}
    for mode in dict.fromkeys(config.mode):
        if mode == "direct" and env.sim.backend == "fused":
            continue  # it has no interface but ours
        job = jobs[mode] = _job(env, mode, threads)
        first = seconds(job, env.device)
        warm = seconds(job, env.device, config.warmup_steps) / config.warmup_steps
        setup_s += max(first - warm, 0.0)
        facts[mode] = {
            "peak_memory_mb": peak_ram_mb(),
            "gpu_memory_mb": used_vram_mb(env.device),
            "compile_s": setup_s,
        }
    if not jobs:
        raise GpusimError("mode=direct is for the other backends. Use mode=[physics,env].")
    rates = rates_in_turns(jobs, env.device, config.repeats, config.seconds)
    env.sim.check()
    options = env.sim.model.opt
    return [
        {
            "task": task.name,
            "backend": env.sim.backend,
            "device": str(env.device),
            "threads": threads,
            "mode": name,
            "render": "none",
            "num_envs": num_envs,
            "substeps": env.scene.substeps,
            "timestep": options.timestep,
            "iterations": options.iterations,
            "fps": rate.median * num_envs,
            "fps_q25": rate.low * num_envs,
            "fps_q75": rate.high * num_envs,
            "fps_spread": (rate.high - rate.low) / rate.median,
            "relative": rate.relative,
            "physics_steps_per_s": rate.median * num_envs * env.scene.substeps,
            "real_time_factor": rate.median * env.dt,
            "aggregate_real_time_factor": rate.median * env.dt * num_envs,
            **facts[name],
        }
        for name, rate in rates.items()
    ]


def _job(env: Env, mode: str, threads: int) -> Callable[[], object]:
    """One control step. Actions are uniform in [-1, 1], and drawn ahead of the timing."""
    actions = [env.memory.uniform(env.num_actions, -1, 1).contiguous() for _ in range(16)]
    if mode == "env":
        upcoming = itertools.cycle(actions)
        return lambda: env.step(next(upcoming))
    scale = env.memory.constant(env.robot.action_scale)
    controls = itertools.cycle([env.parts.standing + scale * action for action in actions])
    step: Callable[[torch.Tensor, int], None] = env.sim.step
    if mode == "direct":
        from gpusim.benchmarks.direct import direct_stepper

        sim = env.sim
        step = direct_stepper(
            sim.backend, sim.model, env.num_envs, env.device, threads, env.robot.qpos
        )
    return lambda: step(next(controls), env.scene.substeps)
