"""`bench=results`: run the benchmarks and trainings behind the results page, and write it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from shutil import rmtree
from typing import Any

from gpusim.benchmarks.results.outputs import COMMANDS, Measurements, Plan
from gpusim.benchmarks.results.page import write_page
from gpusim.config import Count, Spec, build
from gpusim.errors import GpusimError, notice
from gpusim.text_files import read_yaml


class ResultsConfig(Spec):
    commands: str | None
    measure: bool
    page: str | None
    device: str
    threads: Count | None
    jobs: Count


def run(values: dict[str, Any], tasks: object, out: Path) -> None:
    if values.pop("seed"):
        raise GpusimError(
            "bench=results takes its seeds from its list of commands. Leave seed out."
        )
    config = build(ResultsConfig, values)
    listed = Path(config.commands).expanduser() if config.commands else COMMANDS
    outputs = Measurements(out, build(Plan, read_yaml(listed)))
    if config.measure:
        _measure_missing(outputs, config)
    missing = ", ".join(outputs.missing())
    if missing and config.measure:
        raise GpusimError(f"these failed: {missing}. measure=false writes the page without them.")
    if missing:
        notice(f"left off the page, as {out} lacks them: {missing}.")
    print(f"The page is {write_page(outputs, Path(config.page or out).expanduser())}")


def _measure_missing(outputs: Measurements, config: ResultsConfig) -> None:
    """Trainings may share the machine. A benchmark has it alone."""
    plan, waiting = outputs.plan, outputs.missing()
    device = [] if config.device == "auto" else [f"device={config.device}"]

    def in_order(names: list[str], threads: int | None) -> None:
        keys = [*device, f"threads={threads}"] if threads else device
        for name in names:
            if name in waiting:
                _measure(outputs.folder, name, [*waiting.pop(name), *keys])

    if config.jobs > 1:
        for section in (plan.walking, plan.other_tasks):  # the second may use the first's outputs
            chains = [chain for name in section for chain in section[name].chains(name)]
            with ThreadPoolExecutor(config.jobs) as pool:
                list(pool.map(partial(in_order, threads=1), chains))
    in_order(list(waiting), config.threads)


def _measure(out: Path, name: str, arguments: list[str]) -> None:
    """The folder is named once the command has succeeded, so half an output is never reused."""
    unfinished = out / f"{name}.partial"
    rmtree(unfinished, ignore_errors=True)
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    print(f"{name}: gpusim {' '.join(arguments)}", file=sys.stderr)
    command = [sys.executable, "-m", "gpusim", *arguments, f"out={name}.partial"]
    if subprocess.run(command, cwd=out, check=False).returncode == 0:
        unfinished.rename(out / name)
