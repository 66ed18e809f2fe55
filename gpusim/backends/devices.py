"""Choosing a device and a thread count, and checking that a job fits in memory."""

import os
from pathlib import Path

import psutil
import torch

from gpusim.errors import GpusimError, require_count, unknown

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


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
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    free = psutil.virtual_memory().available
    limit = _CGROUP_LIMIT.read_text().strip() if _CGROUP_LIMIT.exists() else ""
    return min(free, int(limit)) if limit.isdecimal() else free


def require_memory(num_envs: int, bytes_per_env: int, device: torch.device) -> None:
    needed, free = num_envs * bytes_per_env, free_memory(device)
    if needed > free and device.type != "meta":
        raise GpusimError(
            f"num_envs={num_envs:,} needs about {needed / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB"
            f" is free on {device}. Use num_envs={int(0.8 * free / bytes_per_env)} or fewer."
        )
