"""`bench=latency`: the time of one step of one CartPole, resets included, against peers.

Each library has a process of its own, and their samples are interleaved. The speed-up is the median
ratio of a peer's time to gpusim's, with a bootstrap 95% interval.
"""

import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gpusim.backends.devices import resolve_device, resolve_threads
from gpusim.benchmarks import report
from gpusim.benchmarks.peers import libraries
from gpusim.benchmarks.peers.envs import Point, Steps
from gpusim.benchmarks.peers.libraries import BRIDGES, OURS, SINGLE
from gpusim.benchmarks.report import BenchConfig
from gpusim.benchmarks.timer import Worker, seconds
from gpusim.config import Count, Positive, build
from gpusim.config.task import TaskSpec
from gpusim.errors import GpusimError
from gpusim.reports import Row, plotting, table

_RESAMPLES = 2000
_COLUMNS = {
    "peer": ("peer", ""),
    "median_us": ("median us", ",.2f"),
    "iqr_us": ("IQR", ",.2f"),
    "speedup": ("peer / gpusim", ".3g"),
    "speedup_low": ("95% from", ".3g"),
    "speedup_high": ("to", ".3g"),
    "overhead_us": ("bridge adds us", ".2f"),
}
_running: list[tuple[Steps, Callable[[], object]]] = []  # in a worker: its env, kept between turns


class LatencyConfig(BenchConfig):
    peers: list[str]
    steps: Count
    repeats: Count
    timeout: Positive


def run(values: dict[str, Any], tasks: list[TaskSpec], out: Path) -> None:
    config = build(LatencyConfig, values)
    peers = libraries.chosen(config.peers, SINGLE)
    if [task.name for task in tasks] != ["cartpole"]:
        raise GpusimError("bench=latency times cartpole. For others, use bench=peers num_envs=1.")
    threads, device = resolve_threads(config.threads), resolve_device(config.device)
    point = Point(tasks[0], 1, config.seed, threads, device)
    machine = libraries.machine(peers.values())
    samples: dict[str, list[float]] = {name: [] for name in peers}
    faults: dict[str, Row] = {
        name: {"status": "missing", "note": reason}
        for name, peer in peers.items()
        if (reason := libraries.absence(peer))
    }
    try:
        _take_turns(config, point, samples, faults)
    finally:
        rows = [
            {"task": "cartpole", "peer": name} | (faults.get(name) or _figures(name, samples))
            for name in peers
            if name in faults or samples[name]
        ]
        if rows:
            report.write_results(out, machine, rows, samples_us=samples)
            print(report.hardware_line(machine), table(rows, _COLUMNS), sep="\n")
        if timed := [row for row in rows if row["status"] == "ok"]:
            _plot(timed, report.hardware_line(machine), out / "latency.png")
    libraries.raise_failures(rows)


def _take_turns(
    config: LatencyConfig, point: Point, samples: dict[str, list[float]], faults: dict[str, Row]
) -> None:
    """Each peer has a process of its own, and each round gives every peer one sample."""
    with ExitStack() as stack:
        workers = {name: stack.enter_context(closing(Worker())) for name in samples}
        for turn in range(config.repeats):
            for name in [name for name in samples if name not in faults]:
                if not turn:
                    print(f"starting {name}", file=sys.stderr)
                arguments = (name, point, config.steps)
                try:
                    value = workers[name].call(_sample, *arguments, timeout=config.timeout)
                    samples[name].append(value)
                except GpusimError as error:
                    faults[name] = {"status": "failed", "error": str(error)}


def _sample(name: str, point: Point, steps: int) -> float:
    """Microseconds per step. Timing steps singly would leave the resets out of the median."""
    if not _running:
        warnings.simplefilter("ignore")  # the peers' own
        torch.set_num_threads(point.threads)
        generator = SINGLE[name].steps(point)
        _running.append((generator, next(generator)))
    step = _running[0][1]
    seconds(step, point.device, steps // 4 + 1)  # the other processes have emptied the caches
    return 1e6 * seconds(step, point.device, steps) / steps


def _figures(name: str, samples: dict[str, list[float]]) -> Row:
    low, median, high = np.percentile(samples[name], [25, 50, 75]).tolist()
    row = {"status": "ok", "samples": len(samples[name]), "median_us": median}
    row |= {"q25_us": low, "q75_us": high, "iqr_us": high - low}
    if name != OURS and (pairs := list(zip(samples[name], samples[OURS], strict=False))):
        theirs, ours = np.array(pairs).T
        row |= _estimate("speedup", theirs / ours)
        if name in BRIDGES:
            row |= _estimate("overhead_us", theirs - ours)
    return row


def _estimate(key: str, values: np.ndarray) -> Row:
    """The median, with its bootstrap 95% interval."""
    medians = np.median(np.random.default_rng(0).choice(values, (_RESAMPLES, len(values))), axis=1)
    low, high = np.percentile(medians, [2.5, 97.5]).tolist()
    return {key: float(np.median(values)), f"{key}_low": low, f"{key}_high": high}


def _plot(rows: list[Row], title: str, path: Path) -> None:
    rows = sorted(rows, key=lambda row: -row["median_us"])
    with plotting(path, (7, 1.5 + 0.3 * len(rows)), title) as figure:
        axes = figure.subplots()
        for row in rows:
            median, colour = row["median_us"], "black" if row["peer"] in (OURS, *BRIDGES) else "C0"
            spread = [[median - row["q25_us"]], [row["q75_us"] - median]]
            axes.errorbar([median], [row["peer"]], xerr=spread, fmt="o", color=colour, capsize=4)
        axes.set(xscale="log", xlabel="µs per CartPole step: median and quartiles")
        axes.grid(alpha=0.3, which="both")
