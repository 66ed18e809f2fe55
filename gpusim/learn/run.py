"""A run's folder: its resolved config and its checkpoints."""

import io
import pickle
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from gpusim.config import build, merged, read_yaml, to_plain, to_yaml
from gpusim.env.config import TaskConfig
from gpusim.errors import GpusimError, notice
from gpusim.files import require_version, write_bytes
from gpusim.learn.config import TrainConfig

CONFIG_VERSION = 1
CHECKPOINT_VERSION = 1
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

    def task(self, changes: dict[str, Any]) -> TaskConfig:
        """The run's task with `changes`, to judge a policy on: envs spread over all levels."""
        trained = to_plain(self.config().task) | {"curriculum": {"enabled": False}}
        return build(TaskConfig, merged(trained, changes), "task")

    def copy_to(self, folder: Path) -> "Run":
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return Run(folder)

    def checkpoints(self) -> list[Path]:
        """The oldest first."""
        return sorted((self.folder / "checkpoints").glob("step_*.pt"))

    def save(self, env_steps: int, content: dict[str, Any]) -> None:
        buffer = io.BytesIO()
        torch.save({"version": CHECKPOINT_VERSION, **content}, buffer)
        path = self.folder / "checkpoints" / f"step_{env_steps:012d}.pt"
        write_bytes(path, buffer.getvalue())
        # Later ones can only be damaged ones that a resume passed over. They mustn't count.
        for old in [found for found in self.checkpoints() if found <= path][:-_KEPT_CHECKPOINTS]:
            old.unlink()

    def load(self) -> dict[str, Any]:
        """The newest checkpoint that is whole. Only tensors and plain values are read: no code."""
        for path in reversed(self.checkpoints()):
            try:
                with zipfile.ZipFile(path) as archive:
                    if archive.testzip() is not None:  # torch.load doesn't check
                        raise zipfile.BadZipFile
                content = torch.load(path, map_location="cpu", weights_only=True)
            except pickle.UnpicklingError:
                notice(f"skipping {path}: it holds more than tensors, and could run code.")
            except (zipfile.BadZipFile, RuntimeError, OSError, EOFError, ValueError):
                notice(f"skipping {path}: it is damaged.")
            else:
                version = content.get("version") if isinstance(content, dict) else None
                require_version(path, version, CHECKPOINT_VERSION)
                return content
        raise GpusimError(f"{self.folder} has no checkpoint that can be read.")
