"""A verb's settings, as they were composed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpusim.compose.configs import Configs
from gpusim.config import build, merged
from gpusim.errors import GpusimError
from gpusim.files import output_folder
from gpusim.learn.runs.folder import require_inside
from gpusim.learn.runs.run import Run


@dataclass(frozen=True)
class Request:
    values: dict[str, Any]
    typed: list[str]  # the keys that the user gave
    configs: Configs

    def with_robot(self, task: str = "task") -> dict[str, Any]:
        """The values. `robot=X` is short for `task.robot.source=X`, and is moved there."""
        values = dict(self.values)
        if isinstance(values["robot"], dict):
            raise GpusimError("set a robot's keys in its YAML file, or as task.robot.KEY=VALUE.")
        source = pop_text(values, "robot")
        patch = {"robot": {"source": source}} if source else {}
        return values | {task: merged(values.get(task, {}), patch)}


def pop_text(values: dict[str, Any], key: str) -> str | None:
    return build(str | None, values.pop(key, None), key)


def folder_for(out: str | None, run: Run, verb: str) -> Path:
    """`out`, or else a new folder inside the run."""
    return output_folder(out, run.folder if out else require_inside(run, verb))
