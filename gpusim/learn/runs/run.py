"""A run's folder: its resolved config, its checkpoints and its replay buffer."""

import pickle
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import torch

from gpusim.config import build, merged, to_plain, to_yaml
from gpusim.errors import GpusimError, notice
from gpusim.files import require_version, write_atomically, write_bytes
from gpusim.learn.config import TrainConfig
from gpusim.tasks import AnyTask
from gpusim.text_files import read_yaml

CONFIG_VERSION = 1
CHECKPOINT_VERSION = 2  # of replay files too
_KEPT_CHECKPOINTS = 3


@dataclass(frozen=True)
class Run:
    folder: Path

    def claim(self) -> None:
        """Of two commands that were given the same new folder, only one gets it."""
        try:
            (self.folder / "checkpoints").mkdir(parents=True)
        except FileExistsError:
            raise GpusimError(f"{self.folder} already holds a run. Choose another out=.") from None
        except OSError as error:
            raise GpusimError(f"can't write to {self.folder}: {error.strerror}.") from error

    def write_config(self, config: TrainConfig) -> None:
        text = to_yaml({"version": CONFIG_VERSION, **to_plain(config)})
        write_bytes(self.folder / "config.yaml", text.encode())

    def config(self) -> TrainConfig:
        path = self.folder / "config.yaml"
        if not path.is_file():
            inside = sorted(found.parent for found in self.folder.glob("*/config.yaml"))
            hint = f"Did you mean {inside[-1]}?" if inside else "Give the `out` of a gpusim train."
            raise GpusimError(f"{self.folder} isn't a run: it has no config.yaml. {hint}")
        values = read_yaml(path)
        require_version(path, values.pop("version", None), CONFIG_VERSION)
        return build(TrainConfig, values)

    def task(self, changes: dict[str, Any]) -> AnyTask:
        """The run's task with `changes`, to judge a policy on: envs spread over all levels."""
        trained = to_plain(self.config().task)
        if "curriculum" in trained:
            trained["curriculum"] = {"enabled": False}
        return build(AnyTask, merged(trained, changes), "task")

    def copy_to(self, folder: Path) -> "Run":
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return Run(folder)

    def checkpoints(self) -> list[Path]:
        """The oldest first."""
        return sorted((self.folder / "checkpoints").glob("step_*.pt"))

    def save(self, env_steps: int, content: dict[str, Any]) -> None:
        path = self.folder / "checkpoints" / f"step_{env_steps:012d}.pt"
        write_tensors(path, content)
        # Later ones can only be damaged ones that a resume passed over. They mustn't count.
        for old in [found for found in self.checkpoints() if found <= path][:-_KEPT_CHECKPOINTS]:
            old.unlink()

    def load(self) -> dict[str, Any]:
        """The newest checkpoint that is whole."""
        for path in reversed(self.checkpoints()):
            if content := read_tensors(path):
                return content
        raise GpusimError(f"{self.folder} has no checkpoint that can be read.")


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
