"""A benchmark's output: a table, JSON and CSV, with the hardware and versions that made them."""

import csv
import io
import platform
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import torch
from tabulate import tabulate

from gpusim import __version__
from gpusim.backends.devices import resolve_threads
from gpusim.files import write_bytes, write_json

RESULTS_VERSION = 1
Row = dict[str, Any]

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


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def write_results(out: Path, found: Mapping[str, Any], rows: list[Row], **sections: Any) -> None:
    content = {"version": RESULTS_VERSION, "machine": found, **sections, "rows": rows}
    write_json(out / "results.json", content)
    write_csv(out / "results.csv", rows)


def write_csv(path: Path, rows: list[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writerow({key: _as_text(key) for key in writer.fieldnames})
    writer.writerows({key: _as_text(value) for key, value in row.items()} for row in rows)
    write_bytes(path, text.getvalue().encode())


def table(rows: list[Row], columns: Mapping[str, tuple[str, str]]) -> str:
    """`columns` gives each key's heading and format. A row without figures ends in the reason."""
    cells = [
        ["" if row.get(k) is None else format(row[k], f) for k, (_, f) in columns.items()]
        for row in rows
    ]
    headings = [heading for heading, _ in columns.values()]
    text = tabulate(cells, headings, "plain", stralign="right", disable_numparse=True)
    return "\n".join(map(str.__add__, text.splitlines(), ["", *map(_remark, rows)]))


def _remark(row: Row) -> str:
    if row.get("error"):
        return f"  failed: {row['error']}"
    return f"  {row['status']}: {row['note']}" if row.get("status") and row.get("note") else ""
