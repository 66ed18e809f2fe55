"""The time of each kernel in an env's step."""

import itertools
import time
from collections import defaultdict
from contextlib import closing

import numpy as np
import torch

from gpusim.backends.devices import synchronize
from gpusim.benchmarks.fps.point import random_actions
from gpusim.benchmarks.report import Row
from gpusim.config.task import TaskSpec
from gpusim.runtime.launches import CudaFunction, Launch, watching
from gpusim.tasks import make_env


def kernel_times(
    task: TaskSpec, num_envs: int, device: torch.device, threads: int | None, seed: int
) -> list[Row]:
    """Medians, from each launch to the next with the device idle at both. So each includes the
    launch itself and the Python that follows it."""
    marks: list[tuple[Launch, float]] = []

    def mark(launch: Launch) -> None:
        synchronize(device)
        marks.append((launch, time.perf_counter()))

    with closing(make_env(task, num_envs, seed, "fused", device, threads)) as env:
        env.stagger()
        actions = random_actions(env, seed)
        for action in actions:
            env.step(action)
        with watching(mark):
            for action in actions:
                env.step(action)
    spans = defaultdict(list)
    for (launch, start), (_, stop) in itertools.pairwise(marks):
        spans[launch].append(stop - start)
    rows = []
    for launch, times in spans.items():
        row = {"kernel": launch.name, "num_envs": num_envs, "us": 1e6 * float(np.median(times))}
        if launch.kernel and isinstance(function := launch.kernel.function, CudaFunction):
            row |= {"registers": function.registers, "stack_bytes": function.stack_bytes}
        rows.append(row)
    return rows
