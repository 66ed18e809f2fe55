"""`bench=peers`: env steps per second against other libraries, over a sweep of env counts."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import torch

from gpusim.backends.devices import free_memory, resolve_device, resolve_threads
from gpusim.benchmarks import report
from gpusim.benchmarks.peers import libraries, output
from gpusim.benchmarks.peers.envs import GO1, IDS, Point, default_mjlab_python
from gpusim.benchmarks.peers.libraries import OURS, PEERS
from gpusim.benchmarks.report import BenchConfig
from gpusim.benchmarks.timer import Worker, rates_in_turns, seconds
from gpusim.config import Count, Positive, build
from gpusim.config.task import TaskSpec
from gpusim.errors import GpusimError, unknown
from gpusim.reports import Row

_WARMUP_STEPS = 50  # robots have landed by then, and the first episodes have ended
# Roughly what a peer's env takes. Running out of memory would take other programs down too.
_MB_PER_ENV = {"cartpole": 0.1, "pendulum": 0.1, "ant": 1.5, "humanoid": 1.5, GO1: 1.0}
_MB_PER_ENVPOOL_GO1 = 56  # each env loads its own meshes
_MB_PER_PROCESS = 30


class PeersConfig(BenchConfig):
    num_envs: list[Count]
    peers: list[str]
    seconds: Positive
    repeats: Count
    max_processes: Count
    timeout: Positive
    mjlab_python: str | None


def run(values: dict[str, Any], tasks: list[TaskSpec], out: Path) -> None:
    config = build(PeersConfig, values)
    peers = libraries.chosen(config.peers, PEERS)
    if not config.num_envs:
        raise GpusimError("num_envs must have at least one value.")
    for task in tasks:
        if task.name not in IDS:
            raise unknown("task that peers have", task.name, IDS)
    python = str(Path(config.mjlab_python or default_mjlab_python()).expanduser())
    setup = (config.seed, resolve_threads(config.threads), resolve_device(config.device), python)
    machine, rows = libraries.machine(peers.values(), python), list[Row]()
    try:
        for task in tasks:
            points = [Point(task, count, *setup) for count in sorted(set(config.num_envs))]
            for name in (name for name, peer in peers.items() if task.name in peer.tasks):
                for row in _series(config, name, points):
                    rows.append(output.compared(row, rows))
                    report.write_results(out, machine, rows)
    finally:
        if rows:
            print(report.hardware_line(machine), output.text(rows), sep="\n")
        if any("fps" in row for row in rows):
            output.plot(rows, report.hardware_line(machine), out / "peers.png")
    libraries.raise_failures(rows)


def _series(config: PeersConfig, name: str, points: list[Point]) -> Iterator[Row]:
    """A row per point. They share a process until one fails."""
    fps = None
    with closing(Worker()) as worker:
        for point in points:
            row = {"task": point.task.name, "peer": name, "num_envs": point.num_envs}
            if reason := libraries.absence(PEERS[name], point.mjlab_python):
                row |= {"status": "missing", "note": reason}
            elif name != OURS and (reason := _excuse(config, name, point, fps)):
                row |= {"status": "skipped", "note": reason}
            else:
                print(f"{point.task.name}, {name}, {point.num_envs:,} envs", file=sys.stderr)
                try:
                    row |= worker.call(measure, config, name, point, timeout=config.timeout)
                    fps = row["fps"]
                except GpusimError as error:
                    row |= {"status": "failed", "error": str(error)}
            yield row


def _excuse(config: PeersConfig, name: str, point: Point, fps: Any) -> str | None:
    """Why a peer can't run this point, if so. `fps` is its rate with fewer envs."""
    forks, task = PEERS[name].forks, point.task.name
    if forks and point.num_envs > config.max_processes:
        return f"a process per env, and max_processes={config.max_processes}"
    each = _MB_PER_ENVPOOL_GO1 if (name, task) == ("envpool", GO1) else _MB_PER_ENV[task]
    needed = 1e6 * point.num_envs * (each + forks * _MB_PER_PROCESS)
    if needed > 0.8 * free_memory(torch.device("cpu")):
        return f"needs about {needed / 1e9:,.0f} GB of memory"
    if fps and (expected := (config.repeats + 2) * point.num_envs / fps) > config.timeout:
        return f"would take about {expected:,.0f} s, and timeout={config.timeout:g}"
    return None


def measure(config: PeersConfig, name: str, point: Point) -> Row:
    warnings.simplefilter("ignore")  # the peers' own, once per env
    torch.set_num_threads(point.threads)
    device, started = point.device, time.perf_counter()
    with contextmanager(PEERS[name].steps)(point) as step:
        setup_s, warm, steps = time.perf_counter() - started, 0.0, 0
        # A slow peer may stop early, and is then timed on the cheaper start of its episodes.
        while steps < _WARMUP_STEPS and (name == OURS or warm < config.seconds):
            warm, steps = warm + seconds(step, device), steps + 1
        rate = rates_in_turns({name: step}, device, config.repeats, config.seconds)[name]
    row = {"status": "ok", "threads": point.threads, "warmup_steps": steps, "setup_s": setup_s}
    return row | rate.as_fps(point.num_envs)
