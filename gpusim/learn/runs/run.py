"""Reading a run's folder: its settings, its inputs and its checkpoints."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpusim.compat.checkpoint import upgrade_checkpoint
from gpusim.compat.config import upgrade_config
from gpusim.config import merged, to_plain, to_yaml, value_at
from gpusim.config.expand import collapse
from gpusim.config.imports import refuse_code_from
from gpusim.config.paths import input_paths
from gpusim.config.run import RunSpec
from gpusim.config.task import TaskSpec
from gpusim.errors import GpusimError, notice_once
from gpusim.files import require_version, write_bytes, writing
from gpusim.learn.runs.inputs import Inputs
from gpusim.learn.runs.tensor_files import read_tensors, write_tensors
from gpusim.robots.freeze import SUFFIX as FROZEN
from gpusim.tasks.specs import run_spec, task_spec
from gpusim.text_files import read_text, read_yaml

CONFIG_VERSION = 2
_CHECKPOINT = re.compile(r"step_([0-9]{12,})\.pt")
_OF_CLIP_FILES = ("quat_order", "motion_jumps")
Values = dict[str, Any]


class NoCheckpoint(GpusimError):
    """None of a run's checkpoints is whole."""


@dataclass(frozen=True)
class Run:
    """A training's folder, as `gpusim.train` returns it. It can be used wherever a path can."""

    folder: Path  #: The run's folder.
    checkpoint: str | os.PathLike[str] | int | None = None  # a file or its env steps; else newest
    changes: Values = field(default_factory=dict, compare=False)  # that the user gave, to its task
    _parsed: dict[str, RunSpec] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        return str(self.folder)

    def __truediv__(self, name: str | os.PathLike[str]) -> Path:
        return self.folder / name

    @property
    def summary(self) -> Values:
        """The content of `summary.json`."""
        return json.loads(read_text(self / "summary.json"))

    @property
    def inputs(self) -> Inputs:
        return Inputs(self / "inputs")

    def resume_command(self, config: RunSpec) -> str:
        keys = {"resume": self.folder, "address": config.address, "ca": config.ca}
        return shlex.join(["gpusim", "train", *(f"{k}={x}" for k, x in keys.items() if x)])

    # Settings

    def write_config(self, config: RunSpec) -> None:
        text = to_yaml({"version": CONFIG_VERSION, **to_plain(config)})
        write_bytes(self / "config.yaml", text.encode())

    def config(self) -> RunSpec:
        path = self / "config.yaml"
        if not path.is_file():
            inside = sorted(found.parent for found in self.folder.glob("*/config.yaml"))
            hint = f"Did you mean {inside[-1]}?" if inside else "Give the `out` of a gpusim train."
            raise GpusimError(f"{self} isn't a run: it has no config.yaml. {hint}")
        if (text := read_text(path)) not in self._parsed:
            self._parsed[text] = self._parse(path)
        return self._parsed[text]

    def _parse(self, path: Path) -> RunSpec:
        values = read_yaml(path)
        require_version(path, values.get("version"), CONFIG_VERSION)
        refuse_code_from(self.folder, values)
        try:
            return run_spec(upgrade_config(values))
        except GpusimError as error:
            raise GpusimError(f"{path}: {error}") from error

    def task(self, more: Values | None = None) -> TaskSpec:
        """The task to judge a policy on, with `changes` and `more`: envs spread over all levels."""
        changes = merged(self.changes, more or {})
        values = self.inputs.applied(to_plain(self.config()), not value_at(changes, "robot.source"))
        trained = collapse(values["task"])
        if "curriculum" in trained:
            trained["curriculum"] = {"enabled": False}
        task = merged(_amended(trained, trained.pop("evaluation", {})), changes)
        if self.inputs.has_copies() and "motion" not in changes:
            for key in (key for key in _OF_CLIP_FILES if task.get(key) != trained.get(key)):
                raise GpusimError(
                    f"task.{key} says how a clip's own file is read, and {self} holds a converted"
                    " copy. Give that file too, as task.motion=FILE."
                )
        self._check_inputs({"task": task}, {"task": changes})
        return task_spec(task)

    def with_inputs(self, config: RunSpec) -> RunSpec:
        """For a resume: `config` with the run's copies of its files."""
        values = self.inputs.applied(to_plain(config))
        self._check_inputs(values | {"task": values["task"] | {"evaluation": {}}}, {})
        return run_spec(values)

    def _check_inputs(self, values: Values, typed: Values) -> None:
        """A run decides nothing about files outside its folder, unless it never had copies."""
        refuse_code_from(self.folder, _without(values, typed))
        self.inputs.report_changed_terms(values)
        for key, table in input_paths(_without(values, typed)):
            path, name = Path(table[key[-1]]).expanduser(), ".".join(key)
            is_robot = key == ("task", "robot", "source")
            if is_robot and (not path.suffix or re.match(r"[a-z]{2,}:", str(path))):
                continue  # a built-in or packaged robot
            setting = "robot" if is_robot else name
            if not path.exists():
                raise GpusimError(f"{self} needs {path}. Say where it is with {setting}=FILE.")
            if path.resolve().is_relative_to(self.folder.resolve()):
                if key[-1] == "source" and path.suffix != FROZEN and self.inputs.has_copies():
                    raise GpusimError(  # any other model file may name further ones
                        f"{self} names {path}, which isn't a model as gpusim stores one. To use"
                        f" that file, give it yourself as {setting}=FILE."
                    )
                continue
            if self.inputs.has_copies():
                raise GpusimError(
                    f"{self} names {path.resolve()}, which is outside its folder. To use that"
                    f" file, give it yourself as {setting}=FILE."
                )
            notice_once(f"{self} holds no copy of its {name}, so {path} is read.")

    # Checkpoints

    def checkpoints(self) -> list[Path]:
        """Those that training wrote, the oldest first. A user's copies have other names."""
        found = (self / "checkpoints").glob("step_*.pt")
        return sorted((path for path in found if _CHECKPOINT.fullmatch(path.name)), key=steps_of)

    def save(self, env_steps: int, content: Values, keep: int | None) -> None:
        write_tensors(self._path(env_steps), content)
        # Later ones can only be damaged ones that a resume passed over. They mustn't count.
        so_far = [path for path in self.checkpoints() if steps_of(path) <= env_steps]
        for old in so_far[: -keep if keep else 0]:
            with writing(old):
                old.unlink()

    def load(self) -> Values:
        """The chosen checkpoint, or the newest that is whole."""
        if self.checkpoint is not None:
            if content := read_tensors(self._chosen()):
                return upgrade_checkpoint(content)
            raise GpusimError(f"{self} has no checkpoint {self.checkpoint} that can be read.")
        for path in reversed(self.checkpoints()):
            content = read_tensors(path)
            # An early one may have been copied to a late one's name.
            if content and content.get("env_steps", steps_of(path)) == steps_of(path):
                return upgrade_checkpoint(content)
        raise NoCheckpoint(f"{self} has no checkpoint that can be read.")

    def _chosen(self) -> Path:
        name = str(self.checkpoint)
        places = [self / "checkpoints" / name, self / name, Path(name).expanduser()]
        for path in [self._path(int(name))] if name.isdecimal() else places:
            if path.is_file() and path.name.startswith("step_"):
                return path
        steps = [str(steps_of(path)) for path in self.checkpoints()]
        raise GpusimError(
            f"{self} has no checkpoint {name}. Give a step_*.pt file, or one of these numbers of"
            f" env steps: {', '.join(steps[-20:]) or 'none'}."
        )

    def _path(self, env_steps: int) -> Path:
        return self / "checkpoints" / f"step_{env_steps:012d}.pt"


def steps_of(checkpoint: Path) -> int:
    return int(checkpoint.stem.removeprefix("step_"))


def _without(values: Values, given: Values) -> Values:
    """The values that `given` doesn't set."""
    left = {}
    for key, value in values.items():
        if isinstance(value, dict) and isinstance(given.get(key), dict):
            left[key] = _without(value, given[key])
        elif key not in given:
            left[key] = value
    return left


def _amended(values: Any, changes: Any) -> Any:
    """`merged`, except that a term or a table that was removed stays so."""
    if isinstance(values, dict) and isinstance(changes, dict):
        return (
            changes | values | {k: _amended(values[k], changes[k]) for k in changes.keys() & values}
        )
    return None if values is None and isinstance(changes, dict) else changes
