"""`bench=fps`: control steps per second over a sweep of settings."""

import itertools
import sys
from pathlib import Path
from typing import Any

from gpusim.backends.devices import resolve_device
from gpusim.backends.factory import BACKENDS
from gpusim.benchmarks import report
from gpusim.benchmarks.fps.cameras import Look, Renderer, describe, own_cameras, with_look
from gpusim.benchmarks.fps.output import PHYSICS, contact_sheet, plot, text
from gpusim.benchmarks.fps.point import Timing, measure
from gpusim.benchmarks.timer import isolated
from gpusim.config import Count, Positive, build
from gpusim.config.camera import CameraConfig
from gpusim.config.task import TaskSpec
from gpusim.errors import GpusimError, unknown
from gpusim.reports import Row

_AS_GIVEN = Look()


class FpsConfig(Timing):
    num_envs: list[Count]
    backend: list[str]
    substeps: list[Count | None]
    timestep: list[Positive | None]
    iterations: list[Count | None]
    render: list[str | bool | None]
    resolution: list[str | None]
    renderer: list[Renderer | None]


def run(values: dict[str, Any], tasks: list[TaskSpec], out: Path) -> None:
    config = build(FpsConfig, values)
    for key, value in values.items():
        if value == []:
            raise GpusimError(f"{key} must have at least one value.")
    for backend in config.backend:
        if backend not in BACKENDS:
            raise unknown("backend", backend, BACKENDS)
    resolve_device(config.device)
    machine, rows, sheet = report.machine(), list[Row](), list[Row]()
    points = [
        (task, backend, num_envs, look)
        for task in _variants(config, tasks)
        for look, backend, num_envs in itertools.product(
            _looks(config, task), config.backend, config.num_envs
        )
    ]
    try:
        for number, (task, backend, num_envs, look) in enumerate(points, 1):
            seen = " ".join(filter(None, _described(task, look).values()))
            point = f"{task.name}, {backend}, {num_envs:,} envs, render={seen}"
            print(f"[{number}/{len(points)}] {point}", file=sys.stderr)
            measured = measure_apart(config, task, backend, num_envs, look=look)
            if frames := measured[0].pop("frames", None):
                sheet.append(measured[0] | {"frames": frames})
            rows += measured
            if any("fps" in row for row in rows):
                report.write_results(out, machine, rows)
    finally:
        if any("fps" in row for row in rows):
            print(report.hardware_line(machine), text(rows), sep="\n")
            plot(rows, report.hardware_line(machine), out / "fps.png")
        if sheet:
            contact_sheet(sheet, out / "frames.png")
    if errors := [row["error"] for row in rows if row.get("error")]:
        raise GpusimError(f"{len(errors)} of {len(points)} points failed. The first: {errors[0]}")


def _variants(config: FpsConfig, tasks: list[TaskSpec]) -> list[TaskSpec]:
    variants = []
    for task, *values in itertools.product(tasks, *(getattr(config, key) for key in PHYSICS)):
        changes = {key: value for key, value in zip(PHYSICS, values, strict=True) if value}
        if changes and task.kind not in ("legged", "generic", "gripper", "hand", "tracking"):
            raise GpusimError(f"{task.name} fixes its own {next(iter(changes))}. Leave it out.")
        variants.append(task.replace(**changes))
    return variants


def _looks(config: FpsConfig, task: TaskSpec) -> list[Look]:
    given = itertools.product(config.render, config.resolution, config.renderer)
    looks = list(dict.fromkeys(itertools.starmap(Look.parse, given)))
    if not own_cameras(task) and any(look.render is None and look.settings() for look in looks):
        raise GpusimError(
            f"{task.name} has no cameras for resolution or renderer to change. Add render=rgb."
        )
    return looks


def _described(task: TaskSpec, look: Look) -> Row:
    cameras = list(own_cameras(with_look(task, look)).values())
    if not cameras and look.settings():
        cameras = [CameraConfig(**look.settings())]
    return describe(cameras)


def measure_apart(
    config: Timing,
    task: TaskSpec,
    backend: str,
    num_envs: int,
    timeout: float | None = None,
    look: Look = _AS_GIVEN,
) -> list[Row]:
    """A row per mode, from a process of its own; or one row with the error."""
    try:
        return isolated(measure, config, task, backend, num_envs, look, timeout=timeout)
    except GpusimError as error:
        point = {"task": task.name, "backend": backend, "num_envs": num_envs}
        point |= {key: getattr(task, key, None) for key in PHYSICS} | _described(task, look)
        return [point | {"error": str(error)}]
