"""`bench=cost`: the time, steps and memory that each algorithm takes to reach a return."""

import statistics
import time
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from gpusim.benchmarks import report
from gpusim.benchmarks.timer import isolated, peak_ram_mb, used_vram_mb
from gpusim.benchmarks.training import TrainingBenchConfig
from gpusim.config import Count, Positive, build
from gpusim.config.run import RunSpec
from gpusim.config.task import TaskSpec
from gpusim.errors import GpusimError
from gpusim.learn.evaluate import evaluate
from gpusim.learn.learner import Learner
from gpusim.learn.policy import float32_copy
from gpusim.learn.training.set_up import set_up
from gpusim.reports import Row, grouped, plotting, table
from gpusim.tasks import make_env

_TARGETS = {
    "cartpole": 475,
    "cartpole_pixels": 200,
    "pendulum": -200,
    "ant": 3000,
    "humanoid": 3000,
}
_EVALUATE_EVERY = 1.1  # the env steps grow by this factor from one evaluation to the next
_FIRST_EVALUATION = 2_000
_COSTS = {
    "wall_s": ("seconds", ",.1f"),
    "env_steps": ("env steps", ",.0f"),
    "gradient_steps": ("gradient steps", ",.0f"),
}
_MEMORY = {
    "peak_ram_mb": ("peak RAM MB", ",.0f"),
    "peak_vram_mb": ("VRAM MB", ",.0f"),
    "networks_mb": ("networks", ",.2f"),
    "optimizer_mb": ("optimiser", ",.2f"),
    "buffer_mb": ("buffer", ",.1f"),
}
_NAMES = {"task": ("task", ""), "algo": ("algo", ""), "batch_size": ("batch", ",")}


class CostConfig(TrainingBenchConfig):
    target: float | None
    seeds: Count
    batch_size: list[Count | None]
    num_envs: Count | None
    max_seconds: Positive
    eval_episodes: Count


def measure(training: RunSpec, target: float, budget: float, episodes: int) -> Row:
    """Train until the deterministic policy earns `target` on other envs. Evaluation isn't timed."""
    training, learner = set_up(training)
    env, seed = learner.env, training.seed + 1
    judge = make_env(training.task, episodes, seed, training.backend, env.device, training.threads)
    spent, due, curve, vram = 0.0, float(_FIRST_EVALUATION), [], []
    while True:
        started = time.perf_counter()
        learner.iterate()
        learner.read_log()  # so that a GPU has caught up
        spent += time.perf_counter() - started
        if learner.env_steps < due and spent < budget:
            continue
        with torch.random.fork_rng([env.device] if env.device.type == "cuda" else []):
            policy = float32_copy(training.algo, env, learner.algorithm.policy.state_dict())
        found, due = evaluate(judge, policy, episodes), learner.env_steps * _EVALUATE_EVERY
        curve.append([spent, learner.env_steps, found["return"]])
        vram.append(used_vram_mb(env.device) or 0.0)
        if found["return"] >= target or spent >= budget:
            break
    return found | {
        "reached": found["return"] >= target,
        "wall_s": spent,
        "env_steps": learner.env_steps,
        "gradient_steps": learner.gradient_steps,
        "peak_ram_mb": peak_ram_mb(),
        "peak_vram_mb": max(vram) or None,
        **_memory(learner),
        "curve": curve,
    }


def _memory(learner: Learner) -> dict[str, float]:
    """The buffer at its full size: a host only commits the part that has been written."""

    def megabytes(leaves: Iterable[Any]) -> float:
        return sum({x.data_ptr(): x.nbytes for x in leaves if isinstance(x, Tensor)}.values()) / 1e6

    algorithm, storage = learner.algorithm, learner.algorithm.storage
    rsl_rls_tables = tree_leaves(vars(storage))
    weights = [p for o in algorithm.optimizers for p in o.parameters]
    moments = tree_leaves([o.state_dict()["state"] for o in algorithm.optimizers])
    return {
        "networks_mb": megabytes(tree_leaves([n.state_dict() for n in algorithm.networks])),
        "optimizer_mb": megabytes([*moments, *weights]),  # each weight has a gradient of its size
        "buffer_mb": getattr(storage, "nbytes", 0) / 1e6 or megabytes(rsl_rls_tables),
    }


def summarise(rows: list[Row]) -> list[Row]:
    """Medians over the seeds. A miss counts as slower than any run that reached the target."""
    summary = []
    for point, runs in grouped(rows, itemgetter(*_NAMES)).items():
        line = dict(zip(_NAMES, point, strict=True))
        line["reached"] = f"{sum(row['reached'] for row in runs)}/{len(runs)}"
        for key in _COSTS:
            middle = statistics.median(r[key] if r["reached"] else torch.inf for r in runs)
            line[key] = middle if middle < torch.inf else None
        for key in _MEMORY:
            line[key] = max((row[key] for row in runs if row.get(key)), default=None)
        summary.append(line)
    return summary


def run(values: dict[str, Any], tasks: list[TaskSpec], out: Path) -> None:
    config = build(CostConfig, values)
    points = []
    for task in tasks:
        target = _TARGETS.get(task.name) if config.target is None else config.target
        if target is None:
            raise GpusimError(f"{task.name} has no usual return to reach. Give one as target=.")
        for seed in range(config.seed, config.seed + config.seeds):
            for algo in config.compared:
                for size in [None] if algo == "ppo" else config.batch_size:
                    changes = {"batch_size": size} if size else {}
                    point = config.training(
                        task, algo, changes, num_envs=config.num_envs, seed=seed
                    )
                    points.append((point, target))
    machine, rows, curves = report.machine(), list[Row](), list[list[list[float]]]()
    print(report.hardware_line(machine), flush=True)
    try:
        for point, target in points:
            size = getattr(point.algo, "batch_size", None)
            row: Row = {"task": point.task.name, "algo": point.algo.name, "batch_size": size}
            row |= {"seed": point.seed, "num_envs": point.num_envs, "target": target}
            try:
                row |= isolated(measure, point, target, config.max_seconds, config.eval_episodes)
            except GpusimError as error:
                row |= {"reached": False, "error": str(error)}
            row["result"] = "failed" if "error" in row else "reached" if row["reached"] else "miss"
            curves.append(row.pop("curve", []))
            rows.append(row)
            print(f"{len(rows)}/{len(points)} {row['algo']}, seed {point.seed}: {row['result']}")
            sections = {"max_seconds": config.max_seconds, "summary": summarise(rows)}
            report.write_results(out, machine, rows, **sections, curves=curves)
            if any(curves):
                _plot(rows, curves, out / "cost.png")
    finally:
        outcome = {"seed": ("seed", ""), "result": ("result", ""), "return": ("return", ",.0f")}
        print(table(rows, _NAMES | outcome | _COSTS), end="\n\nMedians:\n")
        print(table(summarise(rows), _NAMES | {"reached": ("reached", "")} | _COSTS | _MEMORY))
    if all("error" in row for row in rows):
        raise GpusimError(f"no run could be measured: {rows[0]['error']}")


def _plot(rows: list[Row], curves: list[list[list[float]]], path: Path) -> None:
    with plotting(path, (9, 3.6)) as figure:
        panels, colours = figure.subplots(1, 2, sharey=True), dict[str, str]()
        for row, curve in zip(rows, curves, strict=True):
            batch = f", batch {row['batch_size']}" if row["batch_size"] else ""
            name = f"{row['algo']} on {row['task']}{batch}"
            label = None if name in colours else name
            colour = colours.setdefault(name, f"C{len(colours)}")
            for column, axes in enumerate(panels):
                axes.plot([p[column] for p in curve], [p[2] for p in curve], colour, label=label)
                axes.axhline(row["target"], color="grey", linestyle=":")
        panels[0].set(xlabel="seconds of training", ylabel="return")
        panels[1].set(xlabel="env steps", xscale="log")
        panels[0].legend(fontsize=8)
