"""`gpusim gather`: a sweep's runs, as one table and a plot."""

import html
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure
from tabulate import tabulate

from gpusim.benchmarks import report
from gpusim.benchmarks.report import Row
from gpusim.errors import GpusimError, unknown
from gpusim.files import SUMMARY_VERSION, output_folder, write_atomically, write_bytes, write_json
from gpusim.sweep.record import RECORD_NAME, Record, read_versioned

TABLE_VERSION = 1
_USUAL_METRICS = ("eval.return", "return", "wall_s")  # of train, eval, and train with no evaluation


@dataclass
class GatherConfig:
    sweep: str
    metric: str | None
    out: str | None


def gather(config: GatherConfig) -> Path:
    """Print the table, and return the folder that it was written to."""
    sweep = Path(config.sweep).expanduser()
    numbered = (path.parent for path in sweep.glob(f"*/{RECORD_NAME}"))
    folders = sorted((f for f in numbered if f.name.isdecimal()), key=lambda f: int(f.name))
    if not folders:
        raise GpusimError(f"{sweep} holds no runs of a sweep. Give the `out` of a --multirun.")
    runs = [_read(folder) for folder in folders]
    varied = _varied([record.settings for record, _ in runs if record.settings])
    figures = list(dict.fromkeys(name for _, found in runs for name in found if name not in varied))
    metric = config.metric or next((m for m in (*_USUAL_METRICS, *figures) if m in figures), None)
    if figures and metric not in figures:
        raise unknown("metric", metric, figures)
    rows: list[Row] = [
        {
            "job": int(folder.name),
            **{key: _cell(record.settings.get(key)) for key in varied},
            "status": record.status,
            "starts": record.starts,
            **{name: found.get(name) for name in figures},
            "error": record.error,
        }
        for folder, (record, found) in zip(folders, runs, strict=True)
    ]

    out = output_folder(config.out, sweep / "gather")
    write_json(out / "results.json", {"version": TABLE_VERSION, "sweep": str(sweep), "rows": rows})
    report.write_csv(out / "results.csv", rows)
    _plot(rows, [key for key in varied if key != "seed"], metric, out / "sweep.png")
    write_bytes(out / "results.html", _page(str(sweep), rows).encode())
    shown = ["job", *varied, "status", *([metric] if metric in figures else [])]
    texts = [{key: _text(value) for key, value in row.items()} for row in rows]
    print(report.table(texts, {key: (key, "") for key in shown}))
    return out


def _read(folder: Path) -> tuple[Record, dict[str, float]]:
    """A run whose files can't be read counts as failed, so that it hides none of the others."""
    record = Record("", {})
    try:
        record = Record.read(folder)
        if record.status == "done" and (summary := folder / "summary.json").exists():
            return record, dict(_numbers(read_versioned(summary, SUMMARY_VERSION)))
    except GpusimError as error:
        record.status, record.error = "failed", str(error)
    return record, {}


def _numbers(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float):
            yield f"{prefix}{name}", value


def _varied(settings: list[dict[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for found in settings for key in found)
    return [
        key for key in keys if any(found.get(key) != settings[0].get(key) for found in settings)
    ]


def _cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict) else value


def _text(value: Any) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _page(title: str, rows: list[Row]) -> str:
    return "\n".join(
        [
            f'<!doctype html><meta charset="utf-8"><title>{html.escape(title)}</title>',
            "<style>body{font:14px sans-serif} td,th{padding:2px 10px;text-align:left}</style>",
            '<img src="sweep.png" alt="The plot of the sweep">',
            _table(rows, list(rows[0]), "html"),
        ]
    )


def _table(rows: list[Row], columns: list[str], style: str) -> str:
    cells = [[_text(row[key]) for key in columns] for row in rows]
    return tabulate(cells, columns, style, disable_numparse=True)


def _plot(rows: list[Row], keys: list[str], metric: str | None, path: Path) -> None:
    """A line per setting of `keys`, with a dot for each of its runs and a bar for their mean."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        label = ", ".join(f"{key}={_text(row[key]) or 'null'}" for key in keys)
        groups.setdefault(label or "all runs", []).append(row)
    size = (6 + 0.08 * min(max(map(len, groups)), 200), 1.2 + 0.35 * len(groups))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    for y, runs in enumerate(groups.values()):
        if values := [run[metric] for run in runs if metric and run.get(metric) is not None]:
            axes.barh(y, fmean(values), 0.6, color="#b9d3ea")
            axes.plot(values, [y] * len(values), "o", color="#1f4e79", markersize=4)
        statuses = [run["status"] for run in runs]
        lost = [f"{statuses.count(s)} {s}" for s in ("failed", "unfinished") if s in statuses]
        beside = axes.get_yaxis_transform()
        axes.text(1.01, y, ", ".join(lost), transform=beside, va="center", color="#b00020")
    axes.set_yticks(range(len(groups)), list(groups), parse_math=False)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_xlabel(f"{metric}: each run, and their mean" if metric else "", parse_math=False)
    axes.grid(axis="x", alpha=0.3)
    write_atomically(path, lambda file: figure.savefig(file, format="png", dpi=110))
