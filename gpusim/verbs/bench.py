"""`bench`: one of the benchmarks, on some tasks."""

import importlib
from collections.abc import Callable
from pathlib import Path

from gpusim.config import build
from gpusim.errors import GpusimError
from gpusim.files import output_folder, results
from gpusim.learn.runs.run import Run
from gpusim.verbs.request import Request, pop_text


def bench(request: Request, on_results: Callable[[Path], object]) -> None:
    """`on_results` hears of the folder even after a failure, as what was measured is kept."""
    values = request.with_robot("each_task")
    name, patch = values.pop("bench"), values.pop("each_task")
    out = output_folder(pop_text(values, "out"), Path("runs", "bench"), f"{name}_")
    names = build(list[str], values.pop("tasks"), "task")
    if name == "fps" and values["run"] is not None:
        if "tasks" in request.typed:
            raise GpusimError("run= brings its own task. Leave task= out.")
        tasks = [Run(Path(build(str, values["run"], "run")).expanduser()).task(patch)]
    else:
        tasks = [request.configs.task(task, patch=patch) for task in names]
    if not tasks:
        raise GpusimError("task must name at least one task.")
    files = ("results.json", "results.csv", f"{name}.png", "fps.png", "frames.png", "checkpoints")
    with results(out, files, keep_partial=True):
        try:
            importlib.import_module(f"gpusim.benchmarks.{name}").run(values, tasks, out)
        finally:
            if out.exists():
                on_results(out)
