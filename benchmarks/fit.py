"""`bench=fit`: how well `gpusim fit` finds motors that are hidden from it.

The logs come from plain C MuJoCo, by a loop that shares nothing with the fit's replay.
"""

import time
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from gpusim.benchmarks.report import BenchConfig, machine, table, write_results
from gpusim.config import Count, NonNegative, build
from gpusim.config.task import TaskSpec
from gpusim.reports import Row, write_csv
from gpusim.robots.load import load_robot
from gpusim.sysid.excitation import Excitation, design
from gpusim.sysid.hanging import HangingRobot
from gpusim.sysid.identify import identify
from gpusim.sysid.logs import read_log
from gpusim.sysid.replay import DELAY, LogReplay, by_key
from gpusim.sysid.windows import LogWindows

Motors = dict[str, Any]  # an array by joint for each key of the fit, and the delay
_COUNT = 2 * np.pi / 2**14  # rad, of a 14-bit encoder
_DROPPED = 0.02  # of the rows
_COLUMNS = {
    "value": ("value", ""),
    "determined": ("determined", ".0%"),
    "median_error": ("median error", ".2g"),
    "worst_error": ("worst error", ".2g"),
    "unit": ("unit", ""),
    "covered": ("in its interval", ".1%"),
    "cpu_seconds": ("CPU s per fit", ".1f"),
}


class FitBenchConfig(BenchConfig):
    logs: Count
    noise: NonNegative
    finer: Count


def hidden_motors(hanging: HangingRobot, rng: np.random.Generator) -> Motors:
    """Each joint has its own, around sizes that suit its torque limit."""
    count, limits = len(hanging.names), hanging.robot.properties.effort
    effort = np.array([limits.get(*pair) for pair in zip(hanging.names, hanging.kp, strict=True)])
    return {
        "armature": hanging.model.dof_armature[hanging.dofs] * rng.uniform(0.7, 4, count),
        "damping": effort * rng.uniform(0.004, 0.025, count),
        "friction": effort * rng.uniform(0.005, 0.03, count),
        "encoder_offset": rng.uniform(-0.03, 0.03, count),
        "delay": rng.uniform(0.002, 0.03),
    }


def simulated_log(
    hanging: HangingRobot,
    motion: Excitation,
    motors: Motors,
    rng: np.random.Generator,
    noise: float = 0.001,
    finer: int = 1,
) -> list[Row]:
    """A row has the encoders' readings, and the targets that are sent right after them."""
    model, dofs, offsets = hanging.spec.compile(), hanging.dofs, motors["encoder_offset"]
    step = model.opt.timestep = hanging.timestep / finer
    model.dof_armature[dofs], model.dof_damping[dofs] = motors["armature"], motors["damping"]
    model.dof_frictionloss[dofs] = motors["friction"]
    data = mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    data.qpos, data.ctrl = hanging.qpos, hanging.robot.targets
    starts = step * np.arange(round(motion.times[-1] / step) + 1)
    sent = np.searchsorted(motion.times, starts - motors["delay"] + step / 2, "right") - 1
    path = []
    for target in motion.targets[sent.clip(0)]:
        path.append(data.qpos[hanging.places])
        data.ctrl[hanging.servos] = target - offsets
        mujoco.mj_step(model, data)
    readings = np.array(path)[np.round(motion.times / step).astype(int)] + offsets
    readings = _COUNT * np.round(rng.normal(readings, noise) / _COUNT)
    names = [f"{name}/{signal}" for signal in ("target", "position") for name in hanging.names]
    rows = np.c_[motion.times, motion.targets, readings].round(6)
    kept = rows[rng.random(len(rows)) > _DROPPED].tolist()
    return [dict(zip(["time", *names], row, strict=True)) for row in kept]


def _measure(config: FitBenchConfig, task: TaskSpec, out: Path) -> list[Row]:
    hanging = HangingRobot(load_robot(task.robot, None), task.timestep, None)
    motion = design(hanging, 20, 1 / hanging.timestep, amplitude=0.3, frequency=8)
    found, seconds = [], 0.0
    for seed in range(config.seed, config.seed + config.logs):
        rng, path = np.random.default_rng(seed), out / "logs" / f"{task.name}_{seed}.csv"
        motors = hidden_motors(hanging, rng)
        write_csv(path, simulated_log(hanging, motion, motors, rng, config.noise, config.finer))
        start = time.process_time()
        windows = LogWindows(read_log(path, hanging), hanging)
        fit = identify(LogReplay(hanging, windows, device=config.device, threads=config.threads))
        seconds += time.process_time() - start
        step = hanging.timestep / config.finer  # C MuJoCo's delay was a whole number of them
        motors["delay"] = step * round(motors["delay"] / step)
        found.append(
            [motors, *(by_key(x) | {"delay": x[DELAY]} for x in (fit.values, fit.margins))]
        )
    rows: list[Row] = []
    for key in motors:
        true, values, margins = np.swapaxes([[each[key] for each in log] for log in found], 0, 1)
        unit = {"encoder_offset": "mrad", "delay": "ms"}.get(key, "%")
        known, errors = np.isfinite(margins), abs(values - true)
        scaled = (100 * errors / true if unit == "%" else 1e3 * errors)[known]
        rows.append({"task": task.name, "value": key, "determined": known.mean(), "unit": unit})
        if known.any():
            rows[-1] |= {"median_error": np.median(scaled), "worst_error": scaled.max()}
            rows[-1] |= {"covered": (errors <= margins)[known].mean()}
    return [row | {"cpu_seconds": seconds / config.logs} for row in rows]


def run(values: dict[str, Any], tasks: list[TaskSpec], out: Path) -> None:
    config = build(FitBenchConfig, values)
    rows = [row for task in tasks for row in _measure(config, task, out)]
    write_results(out, machine(), rows)
    print(table(rows, _COLUMNS))
