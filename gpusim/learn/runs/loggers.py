"""Where a run's logs go: TensorBoard files always, and Weights & Biases if asked."""

import hashlib
import os
import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from gpusim.errors import GpusimError, import_extra
from gpusim.files import writing


class TensorBoard:
    """Not `SummaryWriter`: its thread answers a full disk with a traceback, and its event for each
    number takes seven times as long to write as one for the whole log."""

    def __init__(self, folder: Path, env_steps: int) -> None:
        name = f"events.out.tfevents.{time.time_ns()}.{os.getpid()}"
        self._path = folder / "tensorboard" / name
        with writing(self._path):
            self._path.parent.mkdir(exist_ok=True)
            self._records = RecordWriter(self._path.open("wb", buffering=0))
        self._write(file_version="brain.Event:2")
        if env_steps:  # a resumed run replaces what was logged after its checkpoint
            self._write(step=env_steps + 1, session_log=SessionLog(status=SessionLog.START))

    def add(self, env_steps: int, log: dict[str, float]) -> None:
        values = [Summary.Value(tag=name, simple_value=value) for name, value in log.items()]
        self._write(step=env_steps, summary=Summary(value=values))

    def close(self) -> None:
        self._records.close()

    def _write(self, **fields: Any) -> None:
        with writing(self._path):
            self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())


class WeightsAndBiases:
    """Its own variables, such as WANDB_PROJECT and WANDB_MODE, say where the logs go."""

    def __init__(self, folder: Path, config: dict[str, Any], resume: str) -> None:
        wandb = import_extra("wandb", "wandb", "logger=wandb")
        try:
            self._run = wandb.init(
                project=os.environ.get("WANDB_PROJECT", "gpusim"),
                group=_group(folder.resolve()),  # each resume is a run of that group
                name=f"{config['task']['name']}/{folder.resolve().name}",
                dir=folder,
                config=config,
                settings=wandb.Settings(console="off"),
            )
        except wandb.Error as error:
            cause = str(error).strip().splitlines()[0]
            raise GpusimError(
                f"logger=wandb can't start: {cause} Run `wandb login`, or set WANDB_MODE=offline."
                f" Then continue with: {resume}"
            ) from error
        self._run.define_metric("*", step_metric="env_steps")

    def add(self, env_steps: int, log: dict[str, float]) -> None:
        self._run.log({"env_steps": env_steps, **log})

    def close(self) -> None:
        self._run.finish()


def _group(folder: Path) -> str:
    """A group's name may have 128 characters. The hash keeps apart folders of the same name."""
    return f"{folder.name[:100]}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]}"
