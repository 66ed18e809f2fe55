"""How training on a CPU gains from threads, for `bench=algorithms`.

- The rates are of whole iterations, with their logs, and the numbers of threads take turns.
- "serial" is the share of one thread's time that is outside the work that threads can share.
- "of peak" counts two operations for each multiply-add of the update's matrix products, without
  padding, against a kernel of nothing but multiply-adds on as many threads.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gpusim.backends.devices import resolve_threads, synchronize
from gpusim.benchmarks import ceilings, report
from gpusim.benchmarks.timer import rates_in_turns
from gpusim.config.run import RunSpec
from gpusim.env.base import Transition
from gpusim.learn.learner import Learner
from gpusim.learn.runs.loggers import TensorBoard
from gpusim.learn.training.loop import iterations_per_log
from gpusim.learn.training.set_up import set_up
from gpusim.runtime.plans.calls import vector_width
from gpusim.runtime.plans.plan import TALLY

COLUMNS = {
    "threads": ("threads", ""),
    "train_steps_per_s": ("train steps/s", ",.0f"),
    "speedup": ("against one", ".2f"),
    "serial_share": ("serial", ".1%"),
    "update_share_of_peak": ("update: of peak", ".0%"),
}


def warm_up(learner: Learner) -> None:
    while learner.gradient_steps < 2 * learner.algorithm.gradient_steps_per_update:
        learner.iterate()


@contextmanager
def timing_the_env(learner: Learner) -> Iterator[list[float]]:
    """The list grows by the seconds of each step that Python takes."""
    env, times = learner.env, []
    step = env.step

    def timed_step(actions: Any) -> Transition:
        synchronize(env.device)
        started = time.perf_counter()
        transition = step(actions)
        synchronize(env.device)
        times.append(time.perf_counter() - started)
        return transition

    env.step = timed_step  # type: ignore[method-assign]
    try:
        yield times
    finally:
        del env.step


def by_threads(training: RunSpec, duration: float, repeats: int) -> list[report.Row]:
    """For 1, 2, 4, ... threads, up to those of `training`."""
    most = resolve_threads(training.threads)
    counts = sorted({most, *(2**k for k in range(most.bit_length()))})
    learners = {count: set_up(training.replace(threads=count))[1] for count in counts}
    with tempfile.TemporaryDirectory() as folder, closing(TensorBoard(Path(folder), 0)) as board:
        jobs = {str(n): partial(_train, learner, n, board) for n, learner in learners.items()}
        for learner, job in zip(learners.values(), jobs.values(), strict=True):
            job()
            warm_up(learner)
        rates = rates_in_turns(jobs, torch.device("cpu"), repeats, duration)
        rows: list[report.Row] = []
        for (count, learner), rate in zip(learners.items(), rates.values(), strict=True):
            steps = iterations_per_log(learner) * learner.steps_per_iteration
            rows.append({"threads": count, "train_steps_per_s": rate.median * steps})
            rows[-1]["speedup"] = rate.relative
            if learner.algorithm.fused:
                rows[-1]["update_share_of_peak"] = _of_peak(learner, count, duration, repeats)
        if learners[1].algorithm.fused:
            shares = [_serial_share(learners[1], jobs["1"]) for _ in range(repeats)]
            rows[0]["serial_share"] = float(np.median(shares))
    return rows


def _train(learner: Learner, threads: int, board: TensorBoard) -> None:
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    for _ in range(iterations_per_log(learner)):
        learner.iterate()
    board.add(learner.env_steps, learner.read_log() | learner.env.pop_log())


def _serial_share(learner: Learner, job: Callable[[], None]) -> float:
    """An env that is stepped from Python shares out its own work."""
    with timing_the_env(learner) as stepping:
        before, started = TALLY.shared_seconds, time.perf_counter()
        job()
        elapsed = time.perf_counter() - started
    return 1 - (TALLY.shared_seconds - before + sum(stepping)) / elapsed


def _of_peak(learner: Learner, threads: int, duration: float, repeats: int) -> float:
    torch.set_num_threads(threads)
    peak, operations = ceilings.prepare(ceilings.CEILINGS["peak"], vector_width(), threads)
    peak()
    before = TALLY.multiply_adds
    learner.update()
    ours = 2 * (TALLY.multiply_adds - before)
    jobs = {"peak": peak, "update": learner.update}
    rates = rates_in_turns(jobs, torch.device("cpu"), repeats, duration / 4)
    return rates["update"].relative * ours / operations
