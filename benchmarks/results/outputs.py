"""The commands behind the results page, and the folder that keeps what they wrote."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from gpusim.benchmarks.report import hardware_line
from gpusim.config import Count, Spec
from gpusim.errors import GpusimError
from gpusim.reports import Row

COMMANDS = Path(__file__).with_name("commands.yaml")


class Training(Spec):
    keys: str
    seeds: Count = 1
    first_seed: Count = 901  # the defaults are tuned on lower ones
    evals: dict[str, str] = Field(default_factory=dict)  # the keys of the first seed's other evals

    @property
    def each_seed(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    def chains(self, name: str) -> list[list[str]]:
        """Its folders. Each list must be made in order, and needs no other."""
        chains = [[f"{name}/{seed}"] for seed in self.each_seed]
        chains[0] += [f"{name}/{label}" for label in self.evals]
        return chains


class Plan(Spec):
    walking: dict[str, Training] = Field(default_factory=dict)
    other_tasks: dict[str, Training] = Field(default_factory=dict)
    benchmarks: dict[str, str] = Field(default_factory=dict)

    @property
    def trainings(self) -> dict[str, Training]:
        return self.walking | self.other_tasks

    def commands(self) -> dict[str, list[str]]:
        """The arguments that make each folder, in an order in which they can run."""
        lines = {}
        for name, training in self.trainings.items():
            for seed in training.each_seed:
                lines[f"{name}/{seed}"] = f"train {training.keys} seed={seed}"
            for label, keys in training.evals.items():
                lines[f"{name}/{label}"] = f"eval run={name}/{training.first_seed} {keys}"
        lines |= {name: f"bench {keys}" for name, keys in self.benchmarks.items()}
        return {name: shlex.split(line) for name, line in lines.items()}


@dataclass
class Measurements:
    folder: Path
    plan: Plan

    def missing(self) -> dict[str, list[str]]:
        commands = self.plan.commands().items()
        return {name: line for name, line in commands if not (self.folder / name).is_dir()}

    def summary(self, name: str) -> Row:
        """Of a training or an evaluation. Empty if there is none."""
        return self._read(name, "summary.json")

    def seeds(self, name: str) -> list[Row]:
        found = (self.summary(f"{name}/{k}") for k in self.plan.trainings[name].each_seed)
        return [summary for summary in found if summary]

    def rows(self, name: str) -> list[Row]:
        """Of a benchmark."""
        return self._read(name, "results.json").get("rows", [])

    def machine(self) -> Row:
        """The one machine that all benchmarks ran on, with the versions that any of them names."""
        found = {name: self._read(name, "results.json") for name in self.plan.benchmarks}
        machines = {name: results["machine"] for name, results in found.items() if results}
        if not machines:
            raise GpusimError(f"{self.folder} has no benchmark's results. Set measure=true.")
        if len(kinds := {hardware_line(m): name for name, m in machines.items()}) > 1:
            named = "; ".join(f"{name} is from {kind}" for kind, name in kinds.items())
            raise GpusimError(f"{self.folder} mixes machines: {named}. Delete the others' folders.")
        versions = {k: v for machine in machines.values() for k, v in machine["versions"].items()}
        return next(iter(machines.values())) | {"versions": versions}

    def _read(self, name: str, file: str) -> dict[str, Any]:
        path = self.folder / name / file
        if name not in self.plan.commands() or not path.parent.is_dir():
            return {}
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise GpusimError(f"can't read {path}. Delete its folder to measure again.") from error
