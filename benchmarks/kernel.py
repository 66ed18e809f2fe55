"""`bench=kernel`: the arithmetic that the fused kernel does, against what the CPU could do.

Some control steps under random actions are replayed in a copy of the kernel that counts its own
arithmetic, and then timed in the real one. Per env and physics step, with a multiply-add as two:

- "in source" counts each loop's body once, with comparisons and selections.
- "done" is what ran. The envs of a SIMD register iterate until the last has converged, and all
  visit a contact that any of them has.
- "needed" is the same with copies of one env in every lane, so without that divergence.
- "per instruction" would be 2 if every arithmetic instruction were a multiply-add.

The peak and the lower ceilings are timed with the same compiler and threads, interleaved with it.
"""

import itertools
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gpusim import codegen
from gpusim.backends.devices import resolve_threads
from gpusim.backends.fused.kernel import step_program
from gpusim.backends.fused.simulator import FusedSimulator
from gpusim.benchmarks import report
from gpusim.benchmarks.ceilings import CEILINGS, prepare
from gpusim.benchmarks.fps.point import random_actions, substeps_of
from gpusim.benchmarks.tally import add_tally
from gpusim.benchmarks.timer import rates_in_turns
from gpusim.config import Count, Natural, Positive, Spec, build
from gpusim.config.task import TaskSpec
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError
from gpusim.runtime import Kernel
from gpusim.tasks import make_env

_COLUMNS = {
    "task": ("task", ""),
    "lanes": ("lanes", "d"),
    "operations_in_source": ("in source", ",d"),
    "operations": ("done per step", ",.0f"),
    "operations_needed": ("needed", ",.0f"),
    "operations_per_instruction": ("per instruction", ".2f"),
    "physics_steps_per_s": ("steps/s", ",.0f"),
    "gflops": ("GFLOP/s", ".0f"),
    "share_of_peak": ("of peak", ".0%"),
    **{f"{name}_gflops": (name, ".0f") for name in CEILINGS},
}


class KernelConfig(Spec):
    num_envs: list[Count]
    warmup_steps: Count
    samples: Count
    seconds: Positive
    repeats: Count
    device: str
    threads: Count | None
    seed: Natural


def run(values: dict[str, Any], tasks: list[TaskSpec], out: Path) -> None:
    config = build(KernelConfig, values)
    if config.device not in ("auto", "cpu"):
        raise GpusimError("bench=kernel measures a CPU. For a GPU, use bench=gpu_check.")
    if not config.num_envs:
        raise GpusimError("num_envs must have at least one value.")
    machine, rows = report.machine(), []
    for task, num_envs in itertools.product(tasks, config.num_envs):
        rows.append(measure(config, task, num_envs))
        report.write_results(out, machine, rows)
    print(report.hardware_line(machine), report.table(rows, _COLUMNS), sep="\n")


def measure(config: KernelConfig, task: TaskSpec, num_envs: int) -> report.Row:
    """Counts are per env and physics step."""
    threads = resolve_threads(config.threads)
    torch.set_num_threads(threads)
    with closing(make_env(task, num_envs, config.seed, "fused", "cpu", threads)) as env:
        sim, substeps = env.sim, substeps_of(env)
        if not (isinstance(sim, FusedSimulator) and task.physics):
            raise GpusimError(f"{task.name} has no MuJoCo physics. Try task=go1_flat.")
        starts = _starts(config, env, sim)
        done, needed = _count(sim, starts, substeps)
        jobs, work = {"kernel": _replay(sim, starts, substeps)}, {}
        for name, ceiling in CEILINGS.items():
            jobs[name], work[name] = prepare(ceiling, sim.source.lanes, threads)
        for job in jobs.values():
            job()
        rates = rates_in_turns(jobs, env.device, config.repeats, config.seconds)
    steps, (operations, instructions) = num_envs * substeps * len(starts), done
    return {
        "task": task.name,
        "num_envs": num_envs,
        "threads": threads,
        "lanes": sim.source.lanes,
        "operations_in_source": sim.source.operations,
        "operations": operations,
        "operations_needed": needed[0],
        "operations_per_instruction": operations / instructions,
        "physics_steps_per_s": steps * rates["kernel"].median,
        "gflops": operations * steps * rates["kernel"].median / 1e9,
        "share_of_peak": operations * steps / (work["peak"] * rates["peak"].relative),
        **{f"{name}_gflops": work[name] * rates[name].median / 1e9 for name in CEILINGS},
    }


def _rows(sim: FusedSimulator) -> Tensor:
    return sim.buffer.arrays["real_rows"]


def _starts(config: KernelConfig, env: VectorEnv, sim: FusedSimulator) -> list[Tensor]:
    """The buffer's first rows, state and controls, at some steps of a run with random actions."""
    actions, ctrl = itertools.cycle(random_actions(env, config.seed)), sim.layout.rows["ctrl"]
    starts = []
    for _ in range(config.samples):
        for _ in range(config.warmup_steps):
            env.step(next(actions))
        state = _rows(sim)[: ctrl.start].clone()
        env.step(next(actions))
        starts.append(torch.cat([state, _rows(sim)[ctrl.start : ctrl.stop]]))
    return starts


def _replay(sim: FusedSimulator, starts: list[Tensor], substeps: int) -> Callable[[], object]:
    ctrl = sim.layout.rows["ctrl"]

    def job() -> None:
        for start in starts:
            _rows(sim)[: ctrl.start] = start[: ctrl.start]
            sim.step(start[ctrl.start :, : sim.num_envs].T, substeps)

    return job


def _count(sim: FusedSimulator, starts: list[Tensor], substeps: int) -> list[list[float]]:
    """Operations and instructions: as they are done, and with an env's own copies beside it.

    A block of lanes goes on until its slowest env is done. With copies, none waits for another.
    """
    program, lanes = step_program(sim.model, sim.layout), sim.source.lanes
    add_tally(program)
    rows, tally = _rows(sim).clone(), torch.zeros(2, _rows(sim).shape[1])
    arrays = {"real_rows": rows, "tally": tally}
    launch = Kernel("tally", codegen.render(program, lanes), arrays, sim.num_envs, sim.device)
    envs, counts = torch.arange(rows.shape[1]), []
    for copied in (envs, envs - envs % lanes):
        rows.copy_(_rows(sim)[:, copied])
        tally.zero_()
        for start in starts:
            rows[: len(start)] = start[:, copied]
            launch(substeps)
        totals = tally[:, : sim.num_envs].double().mean(1)
        counts.append((totals / (substeps * len(starts))).tolist())
    return counts
