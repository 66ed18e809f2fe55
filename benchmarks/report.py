"""A benchmark's common keys, and its results with the hardware and versions that made them."""

import platform
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import torch

from gpusim import __version__
from gpusim.backends.devices import resolve_threads
from gpusim.config import Count, Seed, Spec
from gpusim.files import write_json
from gpusim.reports import Row, write_csv
from gpusim.reports import table as table

RESULTS_VERSION = 1

_PACKAGES = (
    "torch",
    "warp-lang",
    "mujoco",
    "mujoco-warp",
    "mujoco-mjx",
    "jax",
    "rsl-rl-lib",
    "motrixsim",
)


class BenchConfig(Spec):
    """The keys of every benchmark."""

    device: str
    threads: Count | None
    seed: Seed


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def machine() -> dict[str, Any]:
    versions = {"gpusim": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        for found in metadata.distributions(name=package):
            versions.setdefault(package, found.version)
    return {
        "cpu": _processor(),
        "cores": resolve_threads(None),
        "simd": torch.backends.cpu.get_cpu_capability(),
        "ram_gb": round(psutil.virtual_memory().total / 1e9, 1),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "os": f"{platform.system()} {platform.machine()}",
        "versions": versions,
    }


def hardware_line(found: Mapping[str, Any]) -> str:
    gpu = f", {found['gpu']}" if found["gpu"] else ""
    return f"{found['cpu']}, {found['cores']} cores, {found['simd']}{gpu}"


def write_results(out: Path, found: Mapping[str, Any], rows: list[Row], **sections: Any) -> None:
    content = {"version": RESULTS_VERSION, "machine": found, **sections, "rows": rows}
    write_json(out / "results.json", content)
    write_csv(out / "results.csv", rows)
