"""`bench=algorithms`: how fast each algorithm collects, trains and predicts."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from gpusim.benchmarks import report
from gpusim.benchmarks.timer import isolated, rates_in_turns
from gpusim.benchmarks.training import TrainingBenchConfig
from gpusim.config import Count, Positive, build
from gpusim.deploy.onnx_policy import onnx_inputs, open_session, to_onnx
from gpusim.errors import GpusimError, import_extra
from gpusim.files import write_atomically
from gpusim.learn.config import TrainConfig
from gpusim.learn.learner import Learner
from gpusim.learn.policy import WrongActions, batch, float32_copy
from gpusim.learn.train import set_up
from gpusim.tasks import AnyTask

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


@dataclass
class AlgorithmsConfig(TrainingBenchConfig):
    num_envs: list[Count | None]
    seconds: Positive
    repeats: Count


def measure(training: TrainConfig, seconds: float, repeats: int) -> report.Row:
    try:
        training, learner = set_up(training)
    except WrongActions as error:
        return {"status": "skipped", "note": str(error)}
    while learner.gradient_steps < 2 * learner.algorithm.gradient_steps_per_update:
        learner.iterate()
    env = learner.env
    with torch.no_grad():
        actions = learner.algorithm.get_policy()(batch(env.observe()))
    jobs = {
        "env_steps": lambda: env.step(actions),
        "train_steps": learner.iterate,
        **_predictions(training, learner),
    }
    for job in jobs.values():
        job()
    rates = rates_in_turns(jobs, env.device, repeats, seconds)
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
    return row


def _predictions(training: TrainConfig, learner: Learner) -> dict[str, Any]:
    """One observation at a time on the CPU, as a deployed policy gets them."""
    env = learner.env
    policy = float32_copy(training.algo, env, learner.algorithm.get_policy().state_dict())
    onnx, recurrent_state = to_onnx(policy, env)
    session, policy = open_session(onnx, threads=1), policy.cpu()
    obs = {name: value[:1].cpu() for name, value in env.observe().items()}
    inputs = onnx_inputs(env, obs) | {k: torch.zeros(shape) for k, shape in recurrent_state.items()}
    arrays = {name: value.numpy() for name, value in inputs.items()}
    return {
        "torch_predictions": torch.inference_mode()(lambda: policy(obs)),
        "onnx_predictions": lambda: session.run(None, arrays),
    }


def run(values: dict[str, Any], tasks: list[AnyTask], out: Path) -> None:
    config = build(AlgorithmsConfig, values)
    import_extra("onnxruntime", "export", "bench=algorithms")
    points = [
        config.training(task, algo, {}, num_envs=num_envs)
        for task, algo, num_envs in itertools.product(tasks, config.compared, config.num_envs)
    ]
    machine, rows = report.machine(), list[report.Row]()
    print(report.hardware_line(machine), flush=True)
    try:
        for point in points:
            row = {"task": point.task.name, "algo": point.algo.name, "num_envs": point.num_envs}
            try:
                rows.append(row | isolated(measure, point, config.seconds, config.repeats))
            except GpusimError as error:
                rows.append(row | {"error": str(error)})
            report.write_results(out, machine, rows)
    finally:
        print(report.table(rows, _COLUMNS))
    if not (measured := [row for row in rows if "train_steps_per_s" in row]):
        raise GpusimError(f"no point could be measured: {rows[0].get('error') or rows[0]['note']}")
    _plot(measured, out / "algorithms.png")


def _plot(rows: list[report.Row], path: Path) -> None:
    from matplotlib.figure import Figure

    rates = {key: heading for key, (heading, _) in _COLUMNS.items() if key.endswith("_per_s")}
    figure = Figure(figsize=(13, 1.4 + 0.4 * len(rows)), layout="constrained")
    labels = [
        f"{r['algo']} on {r['task']}, {r['num_envs']:,} envs".replace("$", r"\$") for r in rows
    ]
    for axes, key in zip(figure.subplots(1, len(rates), sharey=True), rates, strict=True):
        axes.bar_label(axes.barh(labels, [row[key] for row in rows]), fmt=" {:,.0f}", fontsize=8)
        axes.set(title=rates[key], xticks=[])
        axes.margins(x=0.45)
    axes.invert_yaxis()
    write_atomically(path, lambda file: figure.savefig(file, format="png", dpi=110))
