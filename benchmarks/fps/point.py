"""One point of an FPS sweep: the job that each mode times, and the rows that it gives."""

import itertools
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Literal, cast

import torch
from torch import Tensor

from gpusim.backends.devices import resolve_threads
from gpusim.benchmarks.fps import cameras as fps_cameras
from gpusim.benchmarks.fps.cameras import Look
from gpusim.benchmarks.fps.policy import replayed
from gpusim.benchmarks.fps.served import served_env
from gpusim.benchmarks.report import BenchConfig
from gpusim.benchmarks.timer import Rate, peak_ram_mb, rates_in_turns, seconds, used_vram_mb
from gpusim.config import Count, Positive
from gpusim.config.task import TaskSpec
from gpusim.deploy.policy import Policy
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.policy import load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.trained import trained_env
from gpusim.render.camera import Camera
from gpusim.reports import Row
from gpusim.tasks import make_env

Mode = Literal["physics", "env", "render", "direct", "socket", "tcp"]
Job = Callable[[], object]
_POLICY = "policy"
_SERVED = ("socket", "tcp")
_ACTIONS = 16  # drawn ahead of the timing, and cycled through
_SHARE_OF_TIME = 0.25  # of `seconds`, for finding the time spent rendering
NOISY = 0.1  # an interquartile range above this share of the median


class Timing(BenchConfig):
    """How one point is measured."""

    mode: list[Mode]
    seconds: Positive
    repeats: Count
    warmup_steps: Count
    run: str | None = None  # whose policy's actions are timed too


def measure(config: Timing, task: TaskSpec, backend: str, num_envs: int, look: Look) -> list[Row]:
    """A row per mode. The first has `frames`, a sample of those that were timed, if any were."""
    threads = resolve_threads(config.threads)
    torch.set_num_threads(threads)
    started = time.perf_counter()
    task = fps_cameras.with_look(task, look)
    setup = (task, num_envs, config.seed, backend, config.device, threads)
    run = Run(Path(config.run).expanduser()) if config.run else None
    with ExitStack() as stack:

        def filmed_env() -> tuple[VectorEnv, list[Camera], list[Camera]]:
            """A new env, its own cameras, and the one that is added if it has none."""
            made = trained_env(run, *setup) if run else make_env(*setup)
            stack.enter_context(closing(made))
            own = list(getattr(made, "cameras", {}).values())
            wanted = not own and look.render not in (None, "none")
            return made, own, [fps_cameras.follower(made, look, threads)] if wanted else []

        env, own, added = filmed_env()
        setup_s = time.perf_counter() - started
        cameras, actions = own + added, random_actions(env, config.seed)
        modes = _modes([*config.mode, "env"] if run else config.mode, env, own, added)
        jobs: dict[str, Job] = {}
        details: dict[str, Row] = {}
        filming: dict[str, list[Camera]] = dict.fromkeys(modes, cameras)
        for name in [*modes, _POLICY] if run else modes:
            mode: Mode = "env" if name == _POLICY else cast(Mode, name)
            if run and name == _POLICY:  # in an env of its own, which random actions don't upset
                driven, its_own, its_added = filmed_env()
                steps = replayed(driven, Policy(load_policy(run, driven), driven.device))
                job: Job = replace(steps, job=_drawing(steps.job, driven, its_added))
                filming[name] = its_own + its_added
            elif mode == "socket" or mode == "tcp":
                job = _stepping(stack.enter_context(served_env(mode, *setup)), actions)
            else:
                job = _job(env, mode, actions, threads)
                job = _drawing(job, env, added if mode == "env" else cameras)
            first = seconds(job, env.device)
            warm = seconds(job, env.device, config.warmup_steps) / config.warmup_steps
            setup_s += max(first - warm, 0.0)
            jobs[name] = job
            details[name] = {
                "mode": mode,
                "timed": f"{mode}+render" if cameras and mode != "render" else mode,
                "actions": _POLICY if name == _POLICY else None if mode == "render" else "random",
                "peak_memory_mb": peak_ram_mb(),
                "gpu_memory_mb": used_vram_mb(env.device),
                "compile_s": setup_s,
            }
        rates = rates_in_turns(jobs, env.device, config.repeats, config.seconds)
        frames = fps_cameras.sample(cameras)
        for name, rate in rates.items():
            if name in _SERVED:
                details[name]["share_of_local"] = rate.relative / rates["env"].relative
            else:
                calls = max(2, round(_SHARE_OF_TIME * config.seconds * rate.median))
                details[name]["render_share"] = (
                    fps_cameras.render_share(jobs[name], filming[name], calls) if cameras else 0.0
                )
        if env.sim:
            env.sim.check()
    point = {
        "task": task.name,
        "backend": env.backend,
        "device": str(env.device),
        "threads": threads,
        **fps_cameras.describe([camera.config for camera in cameras]),
        "num_envs": num_envs,
        "substeps": substeps_of(env),
        "timestep": env.sim.model.opt.timestep if env.sim else env.dt,
        "iterations": env.sim.model.opt.iterations if env.sim else None,
    }
    rows = [point | details[name] | _figures(env, name, rate) for name, rate in rates.items()]
    return [rows[0] | {"frames": frames}, *rows[1:]] if frames else rows


def _figures(env: VectorEnv, name: str, rate: Rate) -> Row:
    fps = rate.median * env.num_envs
    return rate.as_fps(env.num_envs) | {
        "noisy": rate.spread > NOISY,
        "relative": rate.relative,
        "physics_steps_per_s": 0.0 if name == "render" else fps * substeps_of(env),
        "real_time_factor": rate.median * env.dt,
        "aggregate_real_time_factor": fps * env.dt,
    }


def _modes(asked: list[Mode], env: VectorEnv, own: list[Camera], added: list[Camera]) -> list[Mode]:
    """Those that this env has. A served env is compared with the local one, so it brings that."""
    lacking: dict[Mode, str] = {}
    if env.sim is None or not env.config.physics:
        lacking |= dict.fromkeys(("physics", "direct", "render"), "the task has no physics engine")
    elif env.backend == "fused":
        lacking["direct"] = "the fused engine has no interface but ours"
    elif own or added:
        lacking["direct"] = "it has no cameras"
    if not own and not added:
        lacking["render"] = "nothing is rendered: set render=rgb"
    if set(_SERVED) & set(asked):
        if added:
            raise GpusimError(
                "a server renders only a task's own cameras. Use render=none, task=go1_depth or"
                " task.cameras."
            )
        asked = asked if "env" in asked else ["env", *asked]
    if modes := [mode for mode in dict.fromkeys(asked) if mode not in lacking]:
        return modes
    raise GpusimError(f"mode={asked[0]} can't run here, as {lacking[asked[0]]}. Use mode=env.")


def substeps_of(env: VectorEnv) -> int:
    return round(env.dt / env.sim.model.opt.timestep) if env.sim else 1


def random_actions(env: VectorEnv, seed: int) -> list[Tensor]:
    """Uniform over the choices, or over the part of [-1, 1] that is in the env's range."""
    generator = torch.Generator().manual_seed(seed)
    if env.action_range is None:
        choices = torch.randint(env.num_actions, (_ACTIONS, env.num_envs), generator=generator)
        return list(choices.to(env.device))
    shares = torch.rand(_ACTIONS, env.num_envs, env.num_actions, generator=generator)
    low, high = env.action_range.clamp(-1, 1)
    return list(shares.to(env.device).mul_(high - low).add_(low))


def _stepping(env: VectorEnv, actions: list[Tensor]) -> Job:
    upcoming = itertools.cycle(actions)
    return lambda: env.step(next(upcoming))


def _drawing(job: Job, env: VectorEnv, cameras: list[Camera]) -> Job:
    def step_and_draw() -> None:
        job()
        for camera in cameras:
            camera.render(env.sim.qpos)

    return step_and_draw if cameras else job


def _controls(env: Env, action: Tensor) -> Tensor:
    env.step(action)
    return env.sim.ctrl.clone()


def _job(env: VectorEnv, mode: Mode, actions: list[Tensor], threads: int) -> Job:
    if mode == "env":
        return _stepping(env, actions)
    if mode == "render":
        return lambda: None
    sim, substeps, start = env.sim, substeps_of(env), env.sim.model.qpos0
    if isinstance(env, Env) and not env.config.own_actuators:
        scale, start = env.memory.constant(env.robot.action_scale), env.scene.qpos
        if env.num_actions == len(env.parts.joint_names) == sim.model.nu:
            actions = [env.parts.standing + scale * action for action in actions]
        else:  # such as a tip's motion: only the env knows the controls
            actions = [_controls(env, action) for action in actions]
    step: Callable[[Tensor, int], None] = sim.step
    if mode == "direct":
        from gpusim.benchmarks.fps.direct import direct_stepper

        step = direct_stepper(sim.backend, sim.model, env.num_envs, env.device, threads, start)
    controls = itertools.cycle(actions)
    return lambda: step(next(controls), substeps)
