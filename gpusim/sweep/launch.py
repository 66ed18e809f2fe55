"""A sweep, from the process that launches it and from each of its jobs."""

import json
import os
import secrets
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpusim.errors import GpusimError, import_extra, notice
from gpusim.files import require_free
from gpusim.sweep.record import RECORD_NAME, Record

Values = dict[str, Any]
Work = Callable[[Values, list[str]], None]  # a verb, given its values and the keys that were typed
_FOR_ONE_COMMAND = ("max_seconds", "address", "ca", "init")  # a resume takes none from its run


class Sweep:
    """Hydra's launchers copy this to each job's process. `given` are the command's overrides."""

    def __init__(self, given: list[str]) -> None:
        if "TORCHELASTIC_RUN_ID" in os.environ:
            raise GpusimError("--multirun doesn't work under torchrun. Start each run by itself.")
        options = dict(override.lstrip("+").partition("=")[::2] for override in given)
        launcher = options.get("hydra/launcher", "")
        if launcher == "slurm" or launcher.startswith("submitit_"):
            import_extra("hydra_plugins.hydra_submitit_launcher", "slurm", f"{launcher=}")
        if launcher in ("slurm", "submitit_slurm") and not shutil.which("sbatch"):
            raise GpusimError(
                "there is no sbatch here. Start the sweep on a Slurm cluster's login node, or use"
                " hydra/launcher=submitit_local."
            )
        if "out" in options:
            out = Path(options["out"]).expanduser()
            for folder in sorted(out.glob("[0-9]*/")):
                require_free(folder, sorted(os.listdir(folder)))
            require_free(out, ["multirun.yaml", ".submitit"])  # which Hydra writes
        self._id = secrets.token_hex(8)
        self._import_path = list(sys.path)  # where the user's own terms are

    def run(self, work: Work, values: Values, typed: list[str], folder: Path) -> None:
        """One job. If it has been started before, a training continues from its checkpoint."""
        sys.path.extend(entry for entry in self._import_path if entry not in sys.path)
        values = values | {"out": str(folder)}
        record = Record.read(folder) if (folder / RECORD_NAME).exists() else None
        if record and record.sweep == self._id:
            record = Record(self._id, record.settings, record.starts + 1)
            if "resume" in values and (folder / "config.yaml").exists():
                notice(f"this job was requeued, and resumes {folder}.")
                values, typed = _resumed(values, folder), [*_FOR_ONE_COMMAND]
        else:
            require_free(folder, [RECORD_NAME])
            record = Record(self._id, {key: _setting(values, key) for key in typed if key != "out"})
        record.write(folder)
        try:
            with _saving_before_requeue():
                work(values, typed)
            record.status = "done"
        except Exception as error:
            kind = "" if isinstance(error, GpusimError) else f"{type(error).__name__}: "
            record.status, record.error = "failed", f"{kind}{error}"
            raise
        finally:
            record.write(folder)


def _setting(values: Values, key: str) -> Any:
    """A config group's option goes by its name."""
    value: Any = values
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else value
    value = value.get("name", value) if isinstance(value, dict) else value
    return json.loads(json.dumps(value), parse_constant=str)  # JSON has no NaN


def _resumed(values: Values, folder: Path) -> Values:
    """A job that was pre-empted gets no more time to train than one that wasn't."""
    from gpusim.learn.runs.run import Run

    run, limit = Run(folder), values["max_seconds"]
    if limit is not None and values["resume"] is None and run.checkpoints():
        limit = max(float(limit) - run.load()["record"]["wall_s"], 1e-3)
    return values | {"resume": str(folder), "max_seconds": limit}


@contextmanager
def _saving_before_requeue() -> Iterator[None]:
    """Submitit ignores SIGTERM, and on its own signal requeues and exits with nothing saved.

    Here both interrupt the job, which a training answers with a checkpoint. Only submitit's signal
    then requeues it: SIGTERM may be `scancel`, and if it is a pre-emption Slurm does the requeuing.
    """
    if "SUBMITIT_EXECUTOR" not in os.environ:
        yield
        return
    from submitit import JobEnvironment

    warning, warned = signal.Signals[f"SIG{JobEnvironment.USR_SIG}"], False

    def warn(*_: object) -> None:
        nonlocal warned
        warned = True
        signal.raise_signal(signal.SIGTERM)

    requeue = signal.signal(warning, warn)
    ignore = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, ignore)
            signal.signal(warning, requeue)
    except KeyboardInterrupt:
        if warned:
            signal.raise_signal(warning)
        raise


@contextmanager
def plain_launcher_errors() -> Iterator[None]:
    """Submitit's complaints, which hold whole logs, as short messages."""
    try:
        yield
    except RuntimeError as error:
        if not type(error).__module__.startswith("submitit."):
            raise
        cause = " ".join(str(error).split())[:300]
        raise GpusimError(
            f"a job was refused or lost, and any others go on. The logs are in the sweep's folder"
            f" .submitit, and `gpusim gather` lists its runs. ({cause})"
        ) from error
