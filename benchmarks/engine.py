"""`bench=engine`: is an engine's physics C MuJoCo's, and how much faster is it?

Both figures come from one simulator with the model's own options, under random controls.

- The error is the largest difference in an env's `qvel` after one control step, against C MuJoCo
  run to convergence from the same state. Half the robots are dropped at a random attitude.
- The rate counts physics steps, from the standing pose, interleaved with C MuJoCo's.
"""

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from gpusim import make_sim
from gpusim.backends.devices import resolve_device, resolve_threads, synchronize
from gpusim.backends.factory import compile_model
from gpusim.backends.simulator import Simulator
from gpusim.benchmarks import report
from gpusim.benchmarks.motrix import MotrixSim
from gpusim.config import Count, Natural, Spec, build
from gpusim.config.task import TaskSpec
from gpusim.errors import GpusimError, unknown
from gpusim.physics.model import FREE
from gpusim.tasks import build_scene

_PACKAGES = {"fused": "warp", "mjwarp": "mujoco_warp", "mjx": "jax", "motrixsim": "motrixsim"}
_CONTROL_NOISE = 0.25
_COLUMNS = {
    "model": ("model", ""),
    "engine": ("engine", ""),
    "num_envs": ("envs", ",d"),
    "physics_steps_per_s": ("steps/s", ",.0f"),
    "speedup": ("x C MuJoCo", ".2f"),
    "median_error": ("median error", ".1e"),
    "p99_error": ("99%", ".1e"),
}


class EngineConfig(Spec):
    model: list[str]
    engines: list[str]
    num_envs: Count
    peer_envs: Count
    checked_envs: Count
    steps: Count
    substeps: Count
    device: str
    threads: Count | None
    seed: Natural


@dataclass(frozen=True)
class TimedModel:
    name: str
    spec: mujoco.MjSpec | None
    model: mujoco.MjModel
    qpos: np.ndarray

    def controls(self, rng: np.random.Generator, steps: int, envs: int) -> Iterator[np.ndarray]:
        """Around those that hold the pose."""
        data = mujoco.MjData(self.model)
        data.qpos = self.qpos
        mujoco.mj_fwdPosition(self.model, data)
        hold = np.where(self.model.actuator_biasprm[:, 1], data.actuator_length, 0.0)
        for _ in range(steps):
            yield np.float32(hold + _CONTROL_NOISE * rng.uniform(-1, 1, (envs, len(hold))))  # type: ignore[misc]


def run(values: dict[str, Any], tasks: list[TaskSpec], out: Path) -> None:
    config = build(EngineConfig, values)
    if not config.engines:
        raise GpusimError("engines must have at least one value.")
    for engine in set(config.engines) - set(_PACKAGES):
        raise unknown("engine", engine, _PACKAGES)
    models = list(map(_from_file, config.model, model_names(config.model)))
    models = models or list(map(_from_task, tasks))
    machine, rows = report.machine(), []
    for timed in models:
        for engine in config.engines:
            row: report.Row = {"model": timed.name, "engine": engine}
            if not find_spec(_PACKAGES[engine]):
                row |= {"status": "skipped", "note": f"{_PACKAGES[engine]} isn't installed"}
            else:
                try:
                    row |= measure(config, timed, engine)
                except GpusimError as error:
                    row["error"] = str(error)
            rows.append(row)
            report.write_results(out, machine, rows)
    print(report.hardware_line(machine), report.table(rows, _COLUMNS), sep="\n")
    if not any("speedup" in row for row in rows):
        raise GpusimError("no engine could run. The table says why.")


def model_names(sources: Sequence[str]) -> list[str]:
    """A file's stem, or a scene's folder, with as many folders before it as tell it apart."""
    files = [Path(source).expanduser().absolute() for source in sources]
    paths = [file.parent if file.stem == "scene" else file.with_suffix("") for file in files]
    names = []
    for file, path in zip(files, paths, strict=True):
        others = [other.parts for own, other in zip(files, paths, strict=True) if own != file]
        tails = (path.parts[-k:] for k in range(1, len(path.parts)))
        free = (tail for tail in tails if all(other[-len(tail) :] != tail for other in others))
        names.append("/".join(next(free, [file.name])))
    return names


def _from_file(source: str, name: str) -> TimedModel:
    model, spec = compile_model(Path(source).expanduser())
    return TimedModel(name, spec, model, model.key_qpos[0] if model.nkey else model.qpos0)


def _from_task(task: TaskSpec) -> TimedModel:
    if not (task.has_scene and task.physics):
        raise GpusimError(f"{task.name} has no MuJoCo physics. Try task=go1_flat, or model=FILE.")
    scene = build_scene(task)
    return TimedModel(task.name, scene.spec, scene.spec.compile(), scene.qpos)


def measure(config: EngineConfig, timed: TimedModel, engine: str) -> report.Row:
    threads, rng = resolve_threads(config.threads), np.random.default_rng(config.seed)
    on_gpu = engine != "motrixsim" and resolve_device(config.device, engine).type == "cuda"
    envs = config.num_envs if engine == "fused" or on_gpu else config.peer_envs
    row: report.Row = {"num_envs": envs, "threads": threads}
    if engine == "motrixsim":  # its physics isn't meant to be MuJoCo's, so it has no error
        peer = MotrixSim(timed.spec, timed.model, envs, threads)
        return row | _rates(config, timed, peer, threads, rng)
    sim = make_sim(timed.model, envs, engine, config.device, threads)
    median, p99 = np.percentile(_errors(config, timed, sim, rng), [50, 99]).tolist()
    return (
        row | _rates(config, timed, sim, threads, rng) | {"median_error": median, "p99_error": p99}
    )


def _errors(
    config: EngineConfig, timed: TimedModel, sim: Simulator, rng: np.random.Generator
) -> np.ndarray:
    exact, checked = copy.copy(timed.model), min(config.checked_envs, sim.num_envs)
    exact.opt.solver, exact.opt.tolerance = mujoco.mjtSolver.mjSOL_NEWTON, 1e-12
    exact.opt.iterations = exact.opt.ls_iterations = 100
    oracle, qpos = Batch(exact, checked), np.tile(timed.qpos, (sim.num_envs, 1))
    for first in exact.jnt_qposadr[exact.jnt_type == FREE][:1]:
        turns = rng.normal(size=(len(qpos[1::2]), 4))
        qpos[1::2, first + 3 : first + 7] = turns / np.linalg.norm(turns, axis=1, keepdims=True)
        qpos[1::2, first + 2] *= 2
    sim.reset(qpos)
    errors = []
    for ctrl in timed.controls(rng, config.steps + 1, sim.num_envs):
        for name in ("qpos", "qvel", "act"):
            oracle.bind(name)[:] = sim.state[name][:checked].cpu().numpy()
        oracle.ctrl = ctrl[:checked]
        oracle.step(nstep=config.substeps)
        sim.step(ctrl, config.substeps)
        errors.append(np.abs(sim.qvel[:checked].cpu().numpy() - oracle.qvel).max(axis=1))
    # The first is left out: a pose that just touches the floor does so or not by rounding.
    return np.nan_to_num(errors[1:], nan=1e9, posinf=1e9)


def _rates(
    config: EngineConfig,
    timed: TimedModel,
    sim: Simulator | MotrixSim,
    threads: int,
    rng: np.random.Generator,
) -> report.Row:
    count = min(config.peer_envs, sim.num_envs)
    reference = Batch(timed.model, count, threads)
    reference.qpos = np.tile(timed.qpos, (count, 1))
    sim.reset(np.tile(timed.qpos, (sim.num_envs, 1)))
    rates = []
    for ctrl in timed.controls(rng, config.steps, sim.num_envs):
        reference.ctrl = ctrl[:count]
        start = time.perf_counter()
        reference.step(nstep=config.substeps)
        middle = time.perf_counter()
        sim.step(ctrl, config.substeps)
        synchronize(sim.device)
        rates.append((sim.num_envs / (time.perf_counter() - middle), count / (middle - start)))
    ours, theirs = np.transpose(rates) * config.substeps
    return {
        "physics_steps_per_s": float(np.median(ours)),
        "mujoco_steps_per_s": float(np.median(theirs)),
        "speedup": float(np.median(ours / theirs)),
    }
