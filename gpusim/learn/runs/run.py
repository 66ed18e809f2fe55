"""A run's folder: its resolved config, its inputs and its checkpoints."""

import os
import pickle
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import torch

from gpusim.compat.config import upgrade_config
from gpusim.config import build, merged, to_plain, to_yaml
from gpusim.config.algo import DistillConfig
from gpusim.config.run import RunSpec
from gpusim.config.task import TaskSpec
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError, notice
from gpusim.files import require_version, write_atomically, write_bytes, writing
from gpusim.learn.runs.inputs import Inputs
from gpusim.text_files import read_yaml

CONFIG_VERSION = 2
CHECKPOINT_VERSION = 2  # of replay files too
_LOCK = ".lock"


@dataclass(frozen=True)
class Run:
    folder: Path
    checkpoint: str | os.PathLike[str] | int | None = (
        None  # a file or its env steps; else the newest
    )

    def claim(self) -> None:
        """Of two commands that were given the same new folder, only one gets it."""
        try:
            (self.folder / "checkpoints").mkdir(parents=True)
        except FileExistsError:
            raise GpusimError(f"{self.folder} already holds a run. Choose another out=.") from None
        except OSError as error:
            raise GpusimError(f"can't write to {self.folder}: {error.strerror}.") from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One process at a time writes a run. The lock goes with it, however it ends."""
        lock = filelock.FileLock(self.folder / _LOCK, blocking=False)
        with writing(self.folder):
            try:
                lock.acquire()
            except filelock.Timeout:
                raise GpusimError(
                    f"another process is training {self.folder}. Stop that one, or continue in a"
                    " copy with out=."
                ) from None
        try:
            yield
        finally:
            lock.release()

    def write_config(self, config: RunSpec) -> None:
        text = to_yaml({"version": CONFIG_VERSION, **to_plain(config)})
        write_bytes(self.folder / "config.yaml", text.encode())

    def config(self) -> RunSpec:
        path = self.folder / "config.yaml"
        if not path.is_file():
            inside = sorted(found.parent for found in self.folder.glob("*/config.yaml"))
            hint = f"Did you mean {inside[-1]}?" if inside else "Give the `out` of a gpusim train."
            raise GpusimError(f"{self.folder} isn't a run: it has no config.yaml. {hint}")
        values = read_yaml(path)
        require_version(path, values.get("version"), CONFIG_VERSION)
        return build(RunSpec, upgrade_config(values))

    def task(self, changes: dict[str, Any]) -> TaskSpec:
        """The run's task with `changes`, to judge a policy on: envs spread over all levels."""
        robot = changes.get("robot")
        own_robot = not (isinstance(robot, dict) and robot.get("source"))
        trained = self.inputs.applied(to_plain(self.config()), own_robot)["task"]
        if "curriculum" in trained:
            trained["curriculum"] = {"enabled": False}
        task = merged(_amended(trained, trained.get("evaluation", {})), changes)
        self.inputs.report_changed_terms(task)
        _require_robot(task, self.folder)
        return build(TaskSpec, task, "task")

    def with_inputs(self, config: RunSpec) -> RunSpec:
        """For a resume: `config` with the run's copies of its files."""
        values = self.inputs.applied(to_plain(config))
        self.inputs.report_changed_terms(values["task"])
        _require_robot(values["task"], self.folder)
        return build(RunSpec, values)

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.folder / "inputs")

    def keep_inputs(self, config: RunSpec, env: VectorEnv) -> None:
        """Copy the files that the run needs, unless it has them."""
        if self.inputs.exist():
            return
        algo = {}
        if isinstance(config.algo, DistillConfig):
            teacher, copy = Run(Path(config.algo.teacher)), Run(self.inputs.folder / "teacher")
            copy.write_config(teacher.config())
            copy.save(0, {"policy": teacher.load()["policy"]}, keep=1)
            algo["teacher"] = copy.folder.name
        self.inputs.write(env, to_plain(config.task), algo)

    def copy_to(self, folder: Path) -> "Run":
        unfinished = shutil.ignore_patterns(_LOCK, ".*.partial")
        with writing(folder):
            shutil.copytree(self.folder, folder, ignore=unfinished, dirs_exist_ok=True)
        return Run(folder)

    def checkpoints(self) -> list[Path]:
        """The oldest first."""
        return sorted((self.folder / "checkpoints").glob("step_*.pt"))

    def save(self, env_steps: int, content: dict[str, Any], keep: int | None) -> None:
        path = self._path(env_steps)
        write_tensors(path, content)
        # Later ones can only be damaged ones that a resume passed over. They mustn't count.
        for old in [found for found in self.checkpoints() if found <= path][: -keep if keep else 0]:
            old.unlink()

    def load(self) -> dict[str, Any]:
        """The chosen checkpoint, or the newest that is whole."""
        for path in reversed(self.checkpoints()) if self.checkpoint is None else [self._chosen()]:
            if content := read_tensors(path):
                return content
        chosen = "" if self.checkpoint is None else f" {self.checkpoint}"
        raise GpusimError(f"{self.folder} has no checkpoint{chosen} that can be read.")

    def _chosen(self) -> Path:
        name = str(self.checkpoint)
        places = [self.folder / "checkpoints" / name, self.folder / name, Path(name).expanduser()]
        for path in [self._path(int(name))] if name.isdecimal() else places:
            if path.is_file() and path.name.startswith("step_"):
                return path
        steps = [path.stem.removeprefix("step_").lstrip("0") for path in self.checkpoints()]
        raise GpusimError(
            f"{self.folder} has no checkpoint {name}. Give a step_*.pt file, or one of these"
            f" numbers of env steps: {', '.join(steps[-20:]) or 'none'}."
        )

    def _path(self, env_steps: int) -> Path:
        return self.folder / "checkpoints" / f"step_{env_steps:012d}.pt"


def _amended(values: Any, changes: Any) -> Any:
    """`merged`, except that a term or a table that was removed stays so."""
    if isinstance(values, dict) and isinstance(changes, dict):
        return (
            changes | values | {k: _amended(values[k], changes[k]) for k in changes.keys() & values}
        )
    return None if values is None and isinstance(changes, dict) else changes


def _require_robot(task: dict[str, Any], folder: Path) -> None:
    """The first release stored only the path of a robot's file."""
    source = Path(task.get("robot", {}).get("source") or "")
    if source.suffix and not source.expanduser().exists():
        raise GpusimError(
            f"{folder} needs its robot, and there is no {source}. Say where it is with robot=FILE."
        )


def write_tensors(path: Path, content: dict[str, Any]) -> None:
    def write(file: BinaryIO) -> None:
        try:
            torch.save({"version": CHECKPOINT_VERSION, **content}, file)
        except RuntimeError as error:  # how torch reports a write that failed
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None

    write_atomically(path, write)


def read_tensors(path: Path, mapped: bool = False) -> dict[str, Any] | None:
    """Only tensors and plain values are read: no code."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch.load doesn't check
                raise zipfile.BadZipFile
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
    except pickle.UnpicklingError:
        notice(f"skipping {path}: it holds more than tensors, and could run code.")
    except (zipfile.BadZipFile, RuntimeError, OSError, EOFError, ValueError):
        notice(f"skipping {path}: it is damaged.")
    else:
        version = content.get("version") if isinstance(content, dict) else None
        require_version(path, version, CHECKPOINT_VERSION)
        return content
    return None
