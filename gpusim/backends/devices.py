"""Choosing a device and a thread count, and checking that a job fits in memory."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from gpusim.errors import GpusimError, require_count, unknown

_SPARE = 0.8  # advice leaves room for what an estimate misses
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CGROUP_FILES = {  # by controller: of version 2, and of version 1
    "": ("memory.max", "memory.current", "memory.stat"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "memory.stat"),
}


def resolve_device(name: str | torch.device, backend: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and backend != "mujoco" else "cpu"
    kind, _, index = str(name).partition(":")
    if kind in ("cpu", "meta") and not index:
        return torch.device(kind)
    if kind != "cuda" or (index and not index.isdecimal()):
        raise unknown("device", name, ["auto", "cpu", "cuda", "cuda:0"])
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise GpusimError(
            f"device={name}, but this PyTorch {cause}. Use device=cpu or device=auto."
        )
    if index and int(index) >= torch.cuda.device_count():
        raise unknown("device", name, [f"cuda:{i}" for i in range(torch.cuda.device_count())])
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


def resolve_threads(threads: int | None) -> int:
    if threads is None:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    require_count("threads", threads)
    return int(threads)


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def free_memory(device: torch.device) -> int:
    """On the host, within the limits that a container or a cluster sets on this process."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return max(0, min(psutil.virtual_memory().available, *_free_in_cgroups(), free_addresses()))


def free_addresses() -> int:
    """Under `ulimit -v` and `ulimit -d`, which also count memory that is never touched."""
    if sys.platform != "linux":
        return sys.maxsize
    process = psutil.Process()
    used = process.memory_info()
    limits = [(psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)]
    left = [most - taken for kind, taken in limits if (most := process.rlimit(kind)[0]) >= 0]
    return min(left, default=sys.maxsize)


def _free_in_cgroups() -> Iterator[int]:
    """A limit may be on the process's own group or on one above it, as a Slurm job's is."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents):
            paths = [_CGROUPS / controller / group / file for file in _CGROUP_FILES[controller]]
            with suppress(OSError, ValueError):  # not mounted here, or the limit is "max"
                limit, used, stats = (path.read_text() for path in paths)
                cached = re.findall(r"active_file (\d+)", stats)[-2:]  # given back on demand
                yield int(limit) - int(used) + sum(map(int, cached))


def require_room(
    what: str,
    needed: int,
    device: torch.device,
    advice: Callable[[int], str],
    free: int | None = None,
) -> None:
    """Refuse what can't fit. `advice` gives the settings that would fit in a number of bytes."""
    free = free_memory(device) if free is None else free
    if needed > free and device.type != "meta":
        raise GpusimError(
            f"{what} needs about {needed / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB is free on"
            f" {device}. Use {advice(int(_SPARE * free))}."
        )


def require_memory(num_envs: int, each: int, device: torch.device, free: int | None = None) -> None:
    def fewer(room: int) -> str:
        return f"num_envs={room // each} or fewer"

    require_room(f"num_envs={num_envs:,}", num_envs * each, device, fewer, free)
