"""`bench=results`: run the benchmarks and trainings behind the results page, and write it."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from shutil import rmtree
from typing import Any

from gpusim.benchmarks.results.outputs import COMMANDS, Outputs, Plan
from gpusim.benchmarks.results.page import write_page
from gpusim.config import Count, build
from gpusim.errors import GpusimError, notice
from gpusim.text_files import read_yaml


@dataclass
class ResultsConfig:
    commands: str | None
    measure: bool
    page: str | None
    device: str
    threads: Count | None


def run(values: dict[str, Any], tasks: object, out: Path) -> None:
    if values.pop("seed"):
        raise GpusimError(
            "bench=results takes its seeds from its list of commands. Leave seed out."
        )
    config = build(ResultsConfig, values)
    listed = Path(config.commands).expanduser() if config.commands else COMMANDS
    outputs = Outputs(out, build(Plan, read_yaml(listed)))
    if config.measure:
        for name, arguments in outputs.missing().items():
            _measure(out, name, [*arguments, *_placement(config)])
    missing = ", ".join(outputs.missing())
    if missing and config.measure:
        raise GpusimError(f"these failed: {missing}. measure=false writes the page without them.")
    if missing:
        notice(f"left off the page, as {out} lacks them: {missing}.")
    print(f"The page is {write_page(outputs, Path(config.page or out).expanduser())}")


def _placement(config: ResultsConfig) -> list[str]:
    device = [] if config.device == "auto" else [f"device={config.device}"]
    return [*device, f"threads={config.threads}"] if config.threads else device


def _measure(out: Path, name: str, arguments: list[str]) -> None:
    """The folder is named once the command has succeeded, so half an output is never reused."""
    partial = out / f"{name}.partial"
    rmtree(partial, ignore_errors=True)
    partial.parent.mkdir(parents=True, exist_ok=True)
    print(f"{name}: gpusim {' '.join(arguments)}", file=sys.stderr)
    command = [sys.executable, "-m", "gpusim", *arguments, f"out={name}.partial"]
    if subprocess.run(command, cwd=out, check=False).returncode == 0:
        partial.rename(out / name)
