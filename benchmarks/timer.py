"""Timing for a noisy machine: interleaved, synchronised, as medians with their spread."""

import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import numpy as np
import psutil
import torch
from tqdm import tqdm

from gpusim.backends.devices import synchronize
from gpusim.errors import GpusimError

T = TypeVar("T")


@dataclass(frozen=True)
class Rate:
    """Calls per second."""

    median: float
    low: float  # the quartiles of the repeats
    high: float
    relative: float  # the median over repeats of this rate divided by the first job's

    @property
    def spread(self) -> float:
        return (self.high - self.low) / self.median

    def as_fps(self, num_envs: int) -> dict[str, Any]:
        """Where a call steps this many envs."""
        rates = {"fps": self.median, "fps_q25": self.low, "fps_q75": self.high}
        return {key: rate * num_envs for key, rate in rates.items()} | {"fps_spread": self.spread}


@dataclass(frozen=True)
class Prepared:
    """A job that needs `prepare(calls)` before that many calls. That work isn't timed."""

    prepare: Callable[[int], None]
    job: Callable[[], object]

    def __call__(self) -> object:
        return self.job()


def ready(job: Callable[[], object], calls: int) -> Callable[[], object]:
    if not isinstance(job, Prepared):
        return job
    job.prepare(calls)
    return job.job


def seconds(job: Callable[[], object], device: torch.device, calls: int = 1) -> float:
    job = ready(job, calls)
    synchronize(device)
    started = time.perf_counter()
    for _ in range(calls):
        job()
    synchronize(device)
    return time.perf_counter() - started


def rates_in_turns(
    jobs: Mapping[str, Callable[[], object]], device: torch.device, repeats: int, duration: float
) -> dict[str, Rate]:
    """Each repeat gives every job a turn; a job's turns add up to about `duration` seconds.

    The jobs must be warm already.
    """
    calls = {
        name: max(1, round(duration / repeats / seconds(job, device))) for name, job in jobs.items()
    }
    samples = np.array(
        [
            [calls[name] / seconds(job, device, calls[name]) for name, job in jobs.items()]
            for _ in range(repeats)
        ]
    )
    relative = np.median(samples / samples[:, :1], axis=0)
    figures = np.vstack([np.percentile(samples, [50, 25, 75], axis=0), relative]).T.tolist()
    return {name: Rate(*values) for name, values in zip(jobs, figures, strict=True)}


def peak_ram_mb() -> float:
    """The most that this process has held, libraries included."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e6
    if sys.platform == "linux":  # ru_maxrss would start from the parent's peak
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def used_vram_mb(device: torch.device) -> float | None:
    """By the driver's count, as Warp, JAX and PyTorch each keep a pool of their own."""
    if device.type != "cuda":
        return None
    free, total = torch.cuda.mem_get_info(device)
    return (total - free) / 1e6


def _serve(pipe: Connection) -> None:
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed process leaks
    with suppress(EOFError):
        while True:
            function, args = pipe.recv()
            try:
                pipe.send((True, function(*args)))
            except Exception as error:
                kind = "" if isinstance(error, GpusimError) else f"{type(error).__name__}: "
                pipe.send((False, f"{kind}{error}"))


class Worker:
    """A process that runs calls, so that their memory and their crashes are its own.

    It starts at the first call, and again after one that failed.
    """

    # A forked process's peak memory would leave out its libraries.
    context: Any = multiprocessing.get_context("spawn")

    def __init__(self) -> None:
        self._process: BaseProcess | None = None

    def call(self, function: Callable[..., T], *args: Any, timeout: float | None = None) -> T:
        try:
            return self._call(self._process or self._start(), function, args, timeout)
        except BaseException:
            self.close()
            raise

    def _start(self) -> BaseProcess:
        self._pipe, theirs = self.context.Pipe()
        process = self.context.Process(target=_serve, args=(theirs,))
        # The child inherits this, so it ignores Ctrl-C even during its imports: we end it.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            process.start()
            self._process = process
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()
        return process

    def _call(
        self, process: BaseProcess, function: Callable[..., T], args: Any, timeout: float | None
    ) -> T:
        started = time.monotonic()
        try:
            self._pipe.send((function, args))
            while not self._pipe.poll(0.5):
                if not process.is_alive():  # its forked children can hold the pipe open
                    raise EOFError
                if timeout is not None and time.monotonic() - started > timeout:
                    raise GpusimError(f"not finished after {timeout:.0f} s")
            succeeded, result = self._pipe.recv()
        except (EOFError, ConnectionError):
            process.join()
            raise GpusimError(f"the process died with exit code {process.exitcode}") from None
        if not succeeded:
            raise GpusimError(result)
        return result

    def close(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        children = []
        with suppress(psutil.NoSuchProcess):
            if process.is_alive():
                children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.join()
        self._pipe.close()


def isolated(function: Callable[..., T], *args: Any, timeout: float | None = None) -> T:
    """Call `function` in a new process."""
    with closing(Worker()) as worker:
        return worker.call(function, *args, timeout=timeout)
