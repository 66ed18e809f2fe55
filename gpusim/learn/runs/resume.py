"""Which settings a resumed run takes from the command line, and which it must keep."""

import shlex
from pathlib import Path
from typing import Any

import torch

from gpusim.config import to_plain, value_at
from gpusim.config.expand import collapse
from gpusim.config.run import RunSpec
from gpusim.errors import GpusimError, unknown
from gpusim.learn.runs.run import Run
from gpusim.tasks.specs import run_spec

_MAY_CHANGE = ["total_steps", "max_seconds", "threads", "checkpoint_seconds", "eval_episodes"]
_MAY_CHANGE += ["compile", "address", "ca", "algo.save_replay", "algo.replay_device"]
_MAY_CHANGE += ["device", "algo.precision", "algo.fuse", "keep_checkpoints", "logger"]
_STORED_AS = {"task": "task.name", "algo": "algo.name", "robot": "task.robot.source"}


def resumed_config(run: Run, asked: dict[str, Any], typed: list[str]) -> RunSpec:
    """The stored config. `typed` are the keys of `asked` that the user gave."""
    values = to_plain(run.config())
    values |= {"max_seconds": None, "ca": None}  # these are for one command
    values["task"] = collapse(values["task"])  # to compare it with what was typed
    if not _is_here(values["device"]):
        values["device"] = "auto"
    _require_typed(run, values, typed)
    for key in (key for key in typed if key not in ("out", "resume")):
        path = _STORED_AS.get(key, key)
        old, new = value_at(values, path), value_at(asked, path)
        if path.partition(".")[0] not in values:
            raise unknown("key", key, values)
        if key in _MAY_CHANGE:
            section, _, name = key.rpartition(".")
            (values[section] if section else values)[name] = new
        elif key == "robot" and not run.inputs.has_copies() and Path(old or "").suffix:
            values["task"]["robot"]["source"] = new  # it has moved, and the run has no copy
        elif new not in (old, "auto") and not (key == "robot" and str(old).endswith(str(new))):
            raise GpusimError(
                f"can't resume with {key}={new}: the run has {old}. Leave it out; a resume may"
                f" change {', '.join(_MAY_CHANGE)}."
            )
    return run_spec(values)


def _require_typed(run: Run, values: dict[str, Any], typed: list[str]) -> None:
    """The run may be someone else's, so it can't say where the token goes or what is read."""
    if values["address"] and "address" not in typed:
        address = shlex.quote(f"address={values['address']}")
        raise GpusimError(
            f"{run} trained on a server, and only you may name one. If it is yours, give {address}"
            " again, with any ca=. With address=null it goes on in this process."
        )
    if values["init"] and "init" not in typed and not run.checkpoints():
        init = shlex.quote(f"init={values['init']}")
        raise GpusimError(f"{run} has no checkpoint yet. To start it again, also give {init}.")


def _is_here(device: str) -> bool:
    kind, _, index = device.partition(":")
    return kind != "cuda" or int(index or 0) < torch.cuda.device_count()
