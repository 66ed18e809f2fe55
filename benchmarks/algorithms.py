"""`bench=algorithms`: how fast each algorithm trains and predicts, and where the time goes."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gpusim.benchmarks import cuda_counts, report, scaling
from gpusim.benchmarks.timer import isolated, rates_in_turns, seconds
from gpusim.benchmarks.training import TrainingBenchConfig
from gpusim.config import Count, Positive, build
from gpusim.config.run import RunSpec
from gpusim.config.task import TaskSpec
from gpusim.deploy.onnx_policy import PolicyFunction, onnx_inputs
from gpusim.errors import GpusimError, import_extra, notice
from gpusim.learn.learner import Learner
from gpusim.learn.policy import WrongActions, batch, float32_copy
from gpusim.learn.training.set_up import set_up
from gpusim.reports import plotting
from gpusim.runtime.onnx_files import open_session
from gpusim.runtime.plans.plan import TALLY

_COLUMNS = {
    "task": ("task", ""),
    "algo": ("algo", ""),
    "num_envs": ("envs", ","),
    "env_steps_per_s": ("env steps/s", ",.0f"),
    "train_steps_per_s": ("train steps/s", ",.0f"),
    "gradient_steps_per_s": ("gradient steps/s", ",.0f"),
    "torch_predictions_per_s": ("PyTorch predictions/s", ",.0f"),
    "onnx_predictions_per_s": ("ONNX predictions/s", ",.0f"),
}
_ITERATION = {
    **{key: _COLUMNS[key] for key in ("task", "algo", "num_envs")},
    "iteration_ms": ("iteration ms", ",.1f"),
    "env_share": ("env", ".0%"),
    "acting_share": ("acting", ".0%"),
    "update_share": ("update", ".0%"),
    "cuda_kernels": ("on CUDA: kernels", ","),
    "cuda_graphs": ("graphs", ""),
    "cuda_host_waits": ("host waits", ""),
}


class AlgorithmsConfig(TrainingBenchConfig):
    num_envs: list[Count | None]
    seconds: Positive
    repeats: Count


def measure(training: RunSpec, duration: float, repeats: int) -> report.Row:
    try:
        training, learner = set_up(training)
    except WrongActions as error:
        return {"status": "skipped", "note": str(error)}
    scaling.warm_up(learner)
    env = learner.env
    with torch.no_grad():
        actions = learner.algorithm.policy(batch(env.observe()))
    jobs = {
        "env_steps": lambda: env.step(actions),
        "train_steps": learner.iterate,
        **_predictions(training, learner),
    }
    for job in jobs.values():
        job()
    rates = rates_in_turns(jobs, env.device, repeats, duration)
    rates["gradient_steps"] = rates["train_steps"]
    per_call = {
        "env_steps": env.num_envs,
        "train_steps": learner.steps_per_iteration,
        "gradient_steps": learner.algorithm.gradient_steps_per_update,
    }
    row: report.Row = {"backend": env.backend, "device": str(env.device)}
    for name, rate in rates.items():
        figures = {"": rate.median, "_q1": rate.low, "_q3": rate.high}
        row |= {f"{name}_per_s{end}": x * per_call.get(name, 1) for end, x in figures.items()}
    return row | _shares(learner, max(repeats, round(duration * rates["train_steps"].median / 2)))


def _shares(learner: Learner, iterations: int) -> report.Row:
    """Where an iteration's time goes. Acting is the rollout less the env: policy and storage."""
    device, times = learner.env.device, []
    learner.capturable = False  # a graph can't be timed in parts, so the rollout runs eagerly
    for _ in range(iterations):
        with scaling.timing_the_env(learner) as stepping:
            rollout = seconds(learner.collect, device)
        env = sum(stepping) if stepping else rollout - _acting_in_kernels(learner)
        times.append((env, rollout - env, seconds(learner.update, device)))
    parts = dict(zip(("env", "acting", "update"), np.median(times, axis=0).tolist(), strict=True))
    shares = {f"{name}_share": part / sum(parts.values()) for name, part in parts.items()}
    return {"iteration_ms": 1e3 * sum(parts.values()), **shares}


def _acting_in_kernels(learner: Learner) -> float:
    """A whole rollout can't be timed in parts either, so its acting is timed a step at a time."""
    before = TALLY.seconds
    learner.roll_out()
    return TALLY.seconds - before


def _on_cuda(config: AlgorithmsConfig, point: RunSpec, num_envs: int | None) -> report.Row:
    """With the defaults for CUDA. What can't run on `meta` has shapes that depend on values."""
    keys = {"device": "meta", "backend": "fused", "compile": False, "num_envs": num_envs}
    try:
        return isolated(cuda_counts.count, config.training(point.task, point.algo.name, {}, **keys))
    except GpusimError as error:
        notice(f"no counts for {point.algo.name} on {point.task.name} on CUDA: {error}")
        return {}


def _predictions(training: RunSpec, learner: Learner) -> dict[str, Any]:
    """One observation at a time on the CPU, as a deployed policy gets them."""
    env = learner.env
    policy = float32_copy(training.algo, env, learner.algorithm.policy.state_dict())
    network = PolicyFunction(policy, env)
    onnx, recurrent_state = network.onnx(), network.recurrent_state
    session, policy = open_session(onnx, threads=1), policy.cpu()
    obs = {name: value[:1].cpu() for name, value in env.observe().items()}
    inputs = onnx_inputs(env, obs) | {k: torch.zeros(shape) for k, shape in recurrent_state.items()}
    arrays = {name: value.numpy() for name, value in inputs.items()}
    return {
        "torch_predictions": torch.inference_mode()(lambda: policy(obs)),
        "onnx_predictions": lambda: session.run(None, arrays),
    }


def run(values: dict[str, Any], tasks: list[TaskSpec], out: Path) -> None:
    config = build(AlgorithmsConfig, values)
    import_extra("onnxruntime", "export", "bench=algorithms")
    points = [
        (config.training(task, algo, {}, num_envs=num_envs), num_envs)
        for task, algo, num_envs in itertools.product(tasks, config.compared, config.num_envs)
    ]
    machine, rows = report.machine(), list[report.Row]()
    print(report.hardware_line(machine), flush=True)
    try:
        for point, asked_envs in points:
            row = {"task": point.task.name, "algo": point.algo.name, "num_envs": point.num_envs}
            try:
                row |= isolated(measure, point, config.seconds, config.repeats)
                if row.get("device") == "cpu":
                    timing = point, config.seconds, config.repeats
                    row["by_threads"] = isolated(scaling.by_threads, *timing)
                rows.append(row if "status" in row else row | _on_cuda(config, point, asked_envs))
            except GpusimError as error:
                rows.append(row | {"error": str(error)})
            report.write_results(out, machine, rows)
    finally:
        print(report.table(rows, _COLUMNS))
    if not (measured := [row for row in rows if "train_steps_per_s" in row]):
        raise GpusimError(f"no point could be measured: {rows[0].get('error') or rows[0]['note']}")
    print(f"\n{report.table(measured, _ITERATION)}")
    if lines := [row | line for row in measured for line in row.get("by_threads", ())]:
        columns = {key: _COLUMNS[key] for key in ("task", "algo")} | scaling.COLUMNS
        print(f"\n{report.table(lines, columns)}")
    _plot(measured, out / "algorithms.png")


def _plot(rows: list[report.Row], path: Path) -> None:
    rates = {key: heading for key, (heading, _) in _COLUMNS.items() if key.endswith("_per_s")}
    with plotting(path, (13, 1.4 + 0.4 * len(rows))) as figure:
        labels = [f"{r['algo']} on {r['task']}, {r['num_envs']:,} envs" for r in rows]
        for axes, key in zip(figure.subplots(1, len(rates), sharey=True), rates, strict=True):
            axes.bar_label(
                axes.barh(labels, [row[key] for row in rows]), fmt=" {:,.0f}", fontsize=8
            )
            axes.set(title=rates[key], xticks=[])
            axes.margins(x=0.45)
        axes.invert_yaxis()
