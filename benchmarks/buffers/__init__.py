"""`bench=buffers`: what a replay buffer of images costs in memory and time, by codec."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from gpusim.backends.devices import require_room, resolve_threads
from gpusim.benchmarks import report
from gpusim.benchmarks.buffers import libraries, output
from gpusim.benchmarks.buffers.libraries import EnvStep, TimedBuffer
from gpusim.benchmarks.report import BenchConfig
from gpusim.benchmarks.timer import rates_in_turns, seconds
from gpusim.config import Count, Natural, Positive, build, to_plain
from gpusim.config.camera import CameraConfig
from gpusim.config.task import TaskSpec
from gpusim.env.base import Observations, VectorEnv
from gpusim.errors import GpusimError, notice
from gpusim.learn.policy import batch, load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.storage.codecs import Codec, make_codec
from gpusim.learn.training.presets import train_config
from gpusim.learn.training.train import train
from gpusim.reports import Row
from gpusim.tasks import make_env
from gpusim.tasks.scenes import build_scene

_PICTURES = 8


class BuffersConfig(BenchConfig):
    run: str | None
    camera: CameraConfig
    transitions: Count
    num_envs: Count
    batch_size: Count
    codec: list[str]
    peers: list[str]
    peer_codec: list[str]
    seconds: Positive
    repeats: Count
    train_steps: Natural
    ppo: dict[str, Any]
    dqn: dict[str, Any]


def run(values: dict[str, Any], tasks: list[TaskSpec], out: Path) -> None:
    config = build(BuffersConfig, values)
    codecs = [_codec(text) for text in config.codec]
    if not codecs:
        raise GpusimError("codec must have at least one value.")
    if config.transitions < 2 * config.num_envs:
        raise GpusimError(f"transitions must be at least twice num_envs={config.num_envs}.")
    missing = [peer for peer in config.peers if not libraries.is_installed(peer)]
    if missing:
        notice(f"not installed, so left out: {', '.join(missing)}. `make peers` installs them.")
    config = config.replace(peers=[peer for peer in config.peers if peer not in missing])
    torch.set_num_threads(resolve_threads(config.threads))
    machine, rows, training, pictures = report.machine(), list[Row](), list[Row](), {}
    for task in tasks:
        with closing(_filmed_env(config, task)) as env:
            found, pictures[task.name] = _measure(config, codecs, task, env, out)
        rows += found
        if env.discrete and config.train_steps:
            training += _training_times(config, task)
        report.write_results(out, machine, rows, training=training, not_installed=missing)
    print(report.hardware_line(machine), output.tables(rows, training), sep="\n")
    output.plot(rows, pictures, report.hardware_line(machine), out / "buffers.png")


def _codec(text: str) -> Codec | None:
    name, _, level = text.partition(":")
    return make_codec(name, build(int, level, f"the level of {name}") if level else None)


def _filmed_env(config: BuffersConfig, task: TaskSpec) -> VectorEnv:
    if task.kind == "legged" and not any(task.cameras.values()):
        robot = build_scene(task).robot
        body = config.camera.body or robot.model.body(robot.base).name
        camera = config.camera.replace(body=body)
        task = task.replace(cameras={"follow": camera})
    return make_env(task, config.num_envs, config.seed, "auto", config.device, config.threads)


def _actor(
    config: BuffersConfig, task: TaskSpec, env: VectorEnv, out: Path
) -> Callable[[Observations], Tensor]:
    if task.kind != "legged":
        torch.manual_seed(config.seed)
        if (limits := env.action_range) is None:
            return lambda _: torch.randint(env.num_actions, (env.num_envs,), device=env.device)
        size = (env.num_envs, env.num_actions)
        return lambda _: torch.lerp(limits[0], limits[1], torch.rand(size, device=env.device))
    walker = Run(Path(config.run).expanduser() if config.run else out / task.name)
    if not config.run:
        _train(config, task, config.ppo, walker)
    policy = load_policy(walker, env, None if any(task.cameras.values()) else ["policy"])
    return lambda obs: policy(batch(obs))


def _steps(env: VectorEnv, act: Callable[[Observations], Tensor], count: int) -> Iterator[EnvStep]:
    obs, _ = env.reset()
    for _ in tqdm(range(count), env.config.name, leave=False, disable=None):
        with torch.no_grad():
            actions = act(obs)
        after, rewards, terminated, truncated, info = env.step(actions)
        yield EnvStep(obs, actions, rewards, terminated, terminated | truncated, info["final_obs"])
        obs = after


def _measure(
    config: BuffersConfig, codecs: list[Codec | None], task: TaskSpec, env: VectorEnv, out: Path
) -> tuple[list[Row], list[Tensor]]:
    """Every buffer takes each step in turn. Also returns some of the frames."""
    if not env.frame_stacks:
        raise GpusimError(f"{task.name} has no images. Use task=cartpole_pixels or a legged task.")
    group, stack = next(iter(env.frame_stacks.items()))
    count = config.transitions // env.num_envs
    capacity = count * env.num_envs
    plain = 2 * count * env.observe()[group].nbytes  # each observation and next one, whole
    needed = plain * (1.5 * len(config.peers) + len(codecs) / (2 * stack))
    advice = "fewer transitions, or peers=[]"
    require_room("holding all the buffers", int(needed), torch.device("cpu"), lambda _: advice)
    buffers: list[TimedBuffer] = [libraries.ours(env, group, capacity, codec) for codec in codecs]
    for peer in config.peers:
        buffers += libraries.theirs(peer, env, group, capacity, config.peer_codec)
    act = _actor(config, task, env, out)

    print(f"{task.name}: filling {len(buffers)} buffers", file=sys.stderr)
    adding, pictures, episodes = [0.0] * len(buffers), [], 0
    for number, step in enumerate(_steps(env, act, count)):
        for i, buffer in enumerate(buffers):
            adding[i] += seconds(buffer.adder(step), env.device)
        episodes += int(step.dones.sum())
        if number % -(-count // _PICTURES) == 0:
            pictures.append(step.final_obs[group][0].chunk(stack)[-1].cpu().clone())
    jobs = {str(i): partial(buffer.sample, config.batch_size) for i, buffer in enumerate(buffers)}
    for job in jobs.values():
        job()
    rates = rates_in_turns(jobs, env.device, config.repeats, config.seconds)
    sizes = [buffer.nbytes() for buffer in buffers]
    rows = [
        {
            "task": task.name,
            "library": buffer.library,
            "codec": buffer.codec,
            "transitions": capacity,
            "episodes_ended": episodes,
            "shape": "x".join(map(str, env.observe()[group].shape[1:])),
            "threads": torch.get_num_threads(),
            "bytes": size,
            "share_of_plain": size / plain,
            "add_us": 1e6 * added / capacity,
            "batch_size": config.batch_size,
            "sample_ms": 1e3 / rate.median,
            "sample_spread": rate.spread,
        }
        for buffer, size, added, rate in zip(buffers, sizes, adding, rates.values(), strict=True)
    ]
    return rows, pictures


def _train(
    config: BuffersConfig, task: TaskSpec, algo: dict[str, Any], run: Run, steps: int | None = None
) -> dict[str, Any]:
    values = {key: getattr(config, key) for key in ("seed", "device", "threads")}
    values |= {"task": to_plain(task), "algo": algo, "total_steps": steps, "backend": "auto"}
    return train(train_config(values | {"checkpoint_seconds": 3600, "eval_episodes": 0}), run)


def _training_times(config: BuffersConfig, task: TaskSpec) -> list[Row]:
    rows, weights = [], []
    for codec in ("none", "zstd"):
        with tempfile.TemporaryDirectory() as folder:
            run, algo = Run(Path(folder)), config.dqn | {"codec": codec, "save_replay": False}
            summary = _train(config, task, algo, run, config.train_steps)
            weights.append(run.load()["policy"])
        same = all(torch.equal(value, weights[0][name]) for name, value in weights[-1].items())
        figures = {key: summary[key] for key in ("env_steps", "gradient_steps", "wall_s")}
        rows.append({"task": task.name, "codec": codec, **figures, "same_weights": same})
    return rows
