"""The stages of the check. One that fails, crashes or hangs is recorded, and the rest go on."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from gpusim.backends.devices import resolve_device
from gpusim.benchmarks import fps, report
from gpusim.benchmarks.fps import output
from gpusim.benchmarks.gpu_check.checks import CHECKS
from gpusim.benchmarks.gpu_check.kernel_times import kernel_times
from gpusim.benchmarks.timer import Worker
from gpusim.config import Count, Natural, Positive, Spec, build, to_plain
from gpusim.config.task import TaskSpec
from gpusim.errors import GpusimError, import_extra, unknown
from gpusim.learn.runs.run import Run
from gpusim.learn.training.presets import train_config
from gpusim.learn.training.train import train

_PEERS = ("mjwarp", "mjx")
_KERNEL_COLUMNS = {
    "kernel": ("kernel", ""),
    "num_envs": ("envs", ",d"),
    "us": ("us", ",.0f"),
    "registers": ("registers", "d"),
    "stack_bytes": ("stack bytes", ",d"),
}


class GpuCheckConfig(Spec):
    num_envs: list[Count]
    peers: list[str]
    tests: str | None
    train_seconds: Positive
    max_seconds: Positive
    compile_seconds: Positive
    device: str
    threads: Count | None
    seed: Natural
    algo: dict[str, Any]


def training(config: GpuCheckConfig, task: TaskSpec, folder: Path) -> dict[str, Any]:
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


def require_peer(backend: str, device: torch.device) -> None:
    """Raise unless that backend is installed and its own library sees the device."""
    import_extra(f"gpusim.backends.{backend}", backend, f"backend={backend}")
    if backend == "mjx":
        from gpusim.backends.jax_runtime import jax_device

        jax_device(device)
    else:
        from gpusim.runtime.warp_start import on_torch_stream, start_warp

        start_warp()
        with on_torch_stream(device):
            pass


def gpu_tests(folder: str) -> dict[str, Any]:
    if not Path(folder, "conftest.py").is_file() or not find_spec("pytest"):
        return {"skipped": f"they need pytest, and a checkout's tests in {folder}"}
    # Without -P, the checkout's own folder would hide the installed package.
    command = [sys.executable, "-P", "-m", "pytest", "-m", "gpu", "-q", "--tb=line", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    return {"passed": done.returncode == 0, "output": done.stdout.splitlines()[-40:]}


class _Course:
    def __init__(self, config: GpuCheckConfig, task: TaskSpec, out: Path) -> None:
        self._config, self._task, self._out = config, task, out
        self._device = resolve_device(config.device)
        self.machine, self.rows = report.machine(), list[report.Row]()
        self.sections: dict[str, Any] = {"kernels": [], "unavailable": {}}
        self.failed: list[str] = []
        self._left = config.max_seconds

    def _save(self) -> None:
        report.write_results(self._out, self.machine, self.rows, **self.sections)

    def _stage(
        self, worker: Worker, name: str, limit: float, function: Callable[..., Any], *args: Any
    ) -> dict[str, Any]:
        try:
            timeout = limit + self._config.compile_seconds
            found = {"passed": True, **worker.call(function, *args, timeout=timeout)}
        except GpusimError as error:
            found = {"passed": False, "error": str(error)}
        self.sections[name] = found
        self.failed += [] if found["passed"] else [name]
        print(f"{name}: {found}", flush=True)
        self._save()
        return found

    def check(self) -> None:
        """These take no time but that of compiling, and leave the task's kernels in the cache."""
        config = self._config
        with closing(Worker()) as worker:
            for name, check in CHECKS.items():
                self._stage(worker, name, 0, check, self._task, self._device, config.seed)
            for count in config.num_envs:
                point = (self._task, count, self._device, config.threads, config.seed)
                try:
                    rows = worker.call(kernel_times, *point, timeout=config.compile_seconds)
                except GpusimError as error:
                    rows = [{"num_envs": count, "error": str(error)}]
                    self.failed.append(f"the kernels' times at {count} envs")
                self.sections["kernels"] += rows
                self._save()
        print(report.table(self.sections["kernels"], _KERNEL_COLUMNS), flush=True)

    def train(self) -> None:
        started, args = time.monotonic(), (self._config, self._task, self._out / "training")
        with closing(Worker()) as worker:
            self._stage(worker, "training", self._left, training, *args)
        self._left -= time.monotonic() - started

    def sweep(self) -> None:
        config, backends = self._config, ["fused", *filter(self._available, self._config.peers)]
        timing = fps.Timing(
            mode=["physics", "env"],
            seconds=0.5,
            repeats=5,
            warmup_steps=5,
            device=config.device,
            threads=config.threads,
            seed=config.seed,
        )
        for number, backend in enumerate(backends):
            # What time is left is shared out, so that one slow backend can't crowd out the rest.
            kept_back = self._left * (1 - 1 / (len(backends) - number))
            for count in config.num_envs:
                self._point(timing, backend, count, self._left - kept_back)
        if any(row.get("error") for row in self.rows if row["backend"] == "fused"):
            self.failed.append("the fused engine's sweep")

    def _point(self, timing: fps.Timing, backend: str, count: int, limit: float) -> None:
        started = time.monotonic()
        if limit > 0:
            timeout = limit + self._config.compile_seconds
            rows = fps.measure_apart(timing, self._task, backend, count, timeout)
        else:
            point = {"task": self._task.name, "backend": backend, "num_envs": count}
            rows = [point | {"status": "skipped", "note": "max_seconds had run out"}]
        compiling = max(row.get("compile_s", 0.0) for row in rows)
        self._left -= time.monotonic() - started - compiling
        self.rows += rows
        self._save()

    def _available(self, backend: str) -> bool:
        with closing(Worker()) as worker:
            try:
                worker.call(
                    require_peer, backend, self._device, timeout=self._config.compile_seconds
                )
            except GpusimError as error:
                self.sections["unavailable"][backend] = str(error)
                print(f"{backend} is left out: {error}", flush=True)
        return backend not in self.sections["unavailable"]

    def test(self) -> None:
        if self._config.tests and self._device.type == "cuda":
            with closing(Worker()) as worker:
                self._stage(
                    worker, "tests", self._config.max_seconds, gpu_tests, self._config.tests
                )


def run(values: dict[str, Any], tasks: list[TaskSpec], out: Path) -> None:
    config = build(GpuCheckConfig, values)
    for peer in config.peers:
        if peer not in _PEERS:
            raise unknown("peer", peer, _PEERS)
    if getattr(tasks[0], "kind", None) != "legged":
        raise GpusimError("bench=gpu_check judges walking. Use a legged task, such as go1_flat.")
    course = _Course(config, tasks[0], out)
    course.check()
    course.train()
    course.sweep()
    if timed := [row for row in course.rows if "fps" in row]:
        print(output.text(timed))
        output.plot(timed, report.hardware_line(course.machine), out / "fps.png")
    course.test()
    if failed := ", ".join(course.failed):
        raise GpusimError(f"the check failed in: {failed}. See {out / 'results.json'}.")
