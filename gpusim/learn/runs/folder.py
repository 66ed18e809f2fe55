"""Making a run's folder, and holding it while one process trains."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from gpusim.config import to_plain
from gpusim.config.algo import DistillConfig
from gpusim.config.run import RunSpec
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError
from gpusim.files import require_free, writing
from gpusim.learn.runs.run import Run
from gpusim.tasks import try_task

_LOCK = ".lock"
_FOLDERS = ("checkpoints", "inputs", "tensorboard", "wandb")
# All that a training writes.
NAMES = ("config.yaml", "summary.json", "learning_curve.png", "footfalls.png", *_FOLDERS, _LOCK)


def create_run(run: Run, config: RunSpec, env: VectorEnv) -> None:
    """Store a new run, and see that it opens. After a failure, the folder is as it was."""
    require_free(run.folder, NAMES)
    with _removed_on_failure(run.folder, NAMES):
        keep_inputs(run, config, env)
        run.write_config(config)
        if not config.address:  # this machine may be unable to simulate a served task
            try:
                try_task(run.task())
            except GpusimError as error:
                raise GpusimError(f"this run couldn't be evaluated once stored: {error}") from error


def keep_inputs(run: Run, config: RunSpec, env: VectorEnv) -> None:
    """Copy the files that the run needs, unless it has them."""
    if run.inputs.exist():
        return
    algo = {}
    if isinstance(config.algo, DistillConfig):
        teacher, kept = Run(Path(config.algo.teacher)), Run(run.inputs.folder / "teacher")
        kept.write_config(teacher.config())
        kept.save(0, {"policy": teacher.load()["policy"]}, keep=1)
        algo["teacher"] = kept.folder.name
    run.inputs.write(env, to_plain(config), algo)


def copy_run(run: Run, folder: Path) -> Run:
    """Links stay links, or a run could have any of the user's files copied into it."""
    skipped = shutil.ignore_patterns(_LOCK, ".*.partial")
    if folder.resolve().is_relative_to(run.folder.resolve()):
        raise GpusimError(f"out={folder} is inside the run that it would copy. Choose another.")
    names = [*NAMES, *(path.name for path in run.folder.iterdir())]
    require_free(folder, names)
    with _removed_on_failure(folder, names), writing(folder):
        shutil.copytree(run, folder, symlinks=True, ignore=skipped, dirs_exist_ok=True)
    return Run(folder)


@contextmanager
def locked(run: Run) -> Iterator[None]:
    """One process at a time writes a run. The lock goes with it, however it ends."""
    for name in (*_FOLDERS, _LOCK):
        require_inside(run, name)
    lock = filelock.FileLock(run / _LOCK, blocking=False)
    with writing(run.folder):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise GpusimError(
                f"another process is training {run}. Stop that one, or continue in a copy with"
                " out=."
            ) from None
    try:
        yield
    finally:
        lock.release()


def require_inside(run: Run, name: str) -> Path:
    """A place in the run to write to."""
    if not (run / name).resolve().is_relative_to(run.folder.resolve()):
        raise GpusimError(
            f"{run / name} is a link to {(run / name).resolve()}, and a run writes only inside its"
            " own folder. Replace the link with a copy."
        )
    return run / name


@contextmanager
def _removed_on_failure(folder: Path, names: list[str] | tuple[str, ...]) -> Iterator[None]:
    """`names` were free. Of two commands that were given the same folder, only one gets it."""
    was_there = folder.exists()
    with writing(folder):
        try:
            (folder / "checkpoints").mkdir(parents=True)
        except FileExistsError:
            raise GpusimError(f"{folder} already holds a run. Choose another out=.") from None
    try:
        yield
    except BaseException:
        for name in names:
            shutil.rmtree(folder / name, ignore_errors=True)
            with suppress(OSError):
                (folder / name).unlink()
        if not was_there:
            with suppress(OSError):
                folder.rmdir()
        raise
