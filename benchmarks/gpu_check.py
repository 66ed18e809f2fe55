"""`bench=gpu_check`: is the CUDA path right, how fast is it, and does it train? One report."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from mujoco.batch import Batch

from gpusim.backends.devices import resolve_device
from gpusim.backends.factory import make_sim
from gpusim.benchmarks import fps, fps_report, report
from gpusim.benchmarks.timer import isolated
from gpusim.config import Count, Natural, Positive, build, to_plain
from gpusim.env.config import TaskConfig
from gpusim.errors import GpusimError, unknown
from gpusim.learn.config import train_config
from gpusim.learn.runs.run import Run
from gpusim.learn.train import train
from gpusim.tasks.scenes import build_scene

_MEDIAN_LIMIT, _P99_LIMIT = 1e-4, 1e-2
_PEERS = {"mjwarp": ("warp", "mujoco_warp"), "mjx": ("jax", "mujoco.mjx")}


@dataclass
class GpuCheckConfig:
    num_envs: list[Count]
    peers: list[str]
    train_seconds: Positive
    max_seconds: Positive
    device: str
    threads: Count | None
    seed: Natural
    algo: dict[str, Any]


def accuracy(task: TaskConfig, device: str, seed: int) -> dict[str, Any]:
    """Drop robots at random attitudes, and redo each control step in converged C MuJoCo."""
    scene, count, rng = build_scene(task), 128, np.random.default_rng(seed)
    sim = make_sim(scene.spec, count, "fused", device)
    model, standing = scene.spec.compile(), scene.robot.qpos
    model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 100, 50, 1e-10
    oracle = Batch(model, count)
    qpos = np.tile(standing, (count, 1))
    qpos[::2, 2] *= 2
    qpos[::2, 3:7] = rng.normal(size=(count // 2, 4))
    sim.reset(qpos)
    centre, errors = standing[model.jnt_qposadr[model.actuator_trnid[:, 0]]], []
    for _ in range(50):
        ctrl = np.float32(centre + rng.uniform(-0.25, 0.25, (count, model.nu)))
        oracle.qpos, oracle.qvel, oracle.ctrl = sim.qpos.cpu().numpy(), sim.qvel.cpu().numpy(), ctrl
        oracle.step(nstep=scene.substeps)
        sim.step(ctrl, scene.substeps)
        errors.append(np.abs(sim.qvel.cpu().numpy() - oracle.qvel).max(axis=1))
    median, p99 = np.percentile(np.nan_to_num(errors, nan=1e9), [50, 99]).tolist()
    passed = median <= _MEDIAN_LIMIT and p99 <= _P99_LIMIT
    return {"passed": passed, "qvel_error_median": median, "qvel_error_p99": p99}


def training(config: GpuCheckConfig, task: TaskConfig, folder: Path) -> dict[str, Any]:
    values = {
        "algo": config.algo,
        "max_seconds": config.train_seconds,
        "seed": config.seed,
        "backend": "fused",
        "device": config.device,
        "threads": config.threads,
        "checkpoint_seconds": config.train_seconds,
        "eval_episodes": 256,
    }
    summary = train(train_config(values | {"task": to_plain(task)}), Run(folder))
    found = summary["eval"]
    tracks = found["lin_vel_error"] <= 0.2 and found["yaw_vel_error"] <= 0.25
    return {"passed": tracks and found["survival"] >= 0.95, **summary}


def run(values: dict[str, Any], tasks: list[TaskConfig], out: Path) -> None:
    config, task = build(GpuCheckConfig, values), tasks[0]
    for peer in config.peers:
        if peer not in _PEERS:
            raise unknown("peer", peer, _PEERS)
    resolve_device(config.device)
    deadline = time.monotonic() + config.max_seconds
    machine, rows, sections = report.machine(), list[report.Row](), dict[str, Any]()

    def left() -> float:
        return max(deadline - time.monotonic(), 0.0)

    def section(name: str, function: Callable[..., dict[str, Any]], *args: Any) -> None:
        try:
            sections[name] = isolated(function, *args, timeout=left())
        except GpusimError as error:
            sections[name] = {"passed": False, "error": str(error)}
        print(f"{name}: {sections[name]}", flush=True)
        report.write_results(out, machine, rows, **sections)

    section("accuracy", accuracy, task, config.device, config.seed)
    section("training", training, config, task, out / "training")
    installed = [name for name in config.peers if all(map(find_spec, _PEERS[name]))]
    sections["not_installed"] = [name for name in config.peers if name not in installed]
    backends = ["fused", *installed]
    for number, backend in enumerate(backends):
        # What time is left is shared out, so that one slow compile can't crowd out the rest.
        until = time.monotonic() + left() / (len(backends) - number)
        for count in config.num_envs:
            limit = max(until - time.monotonic(), 0.0)
            rows += fps.measure_apart(_timing(config), task, backend, count, limit)
            report.write_results(out, machine, rows, **sections)
    print(fps_report.table(rows))
    if any("fps" in row for row in rows):
        fps_report.plot(rows, report.hardware_line(machine), out / "fps.png")
    failed = [name for name in ("accuracy", "training") if not sections[name]["passed"]]
    if any(row.get("error") for row in rows if row["backend"] == "fused"):
        failed.append("the fused engine's sweep")
    if failed:
        raise GpusimError(f"the check failed in: {', '.join(failed)}. See {out / 'results.json'}.")


def _timing(config: GpuCheckConfig) -> fps.Timing:
    return fps.Timing(["physics", "env"], 0.5, 5, 5, config.device, config.threads, config.seed)
