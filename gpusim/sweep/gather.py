"""`gpusim gather`: a sweep or any folder of runs, as one table and plots."""

import html
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from gpusim.config import Spec, to_plain
from gpusim.config.expand import collapse
from gpusim.errors import GpusimError, unknown
from gpusim.files import (
    SUMMARY_VERSION,
    output_folder,
    results,
    write_bytes,
    write_json,
)
from gpusim.learn.runs.progress import History, plot_learning_curves
from gpusim.learn.runs.run import Run
from gpusim.reports import Row, cell, grouped, plotting, table, write_csv
from gpusim.sweep.record import RECORD_NAME, Record, read_versioned

TABLE_VERSION = 1
NAMES = ("results.json", "results.csv", "results.html", "sweep.png", "curves.png")
_MOST_KEYS = 6
_USUAL_METRICS = ("eval.return", "return", "wall_s")  # of train, eval, and train with no evaluation


class GatherConfig(Spec):
    sweep: str
    metric: str | None
    out: str | None


def gather(config: GatherConfig) -> Path:
    """Print the table, and return the folder that it was written to."""
    sweep = Path(config.sweep).expanduser()
    folders = _find_runs(sweep)
    if not folders:
        raise GpusimError(
            f"{sweep} holds no runs. Give the `out` of a --multirun, or a folder of trainings."
        )
    numbered = all(f.parent == sweep and f.name.isdecimal() for f in folders)
    runs = [_read(folder, numbered) for folder in folders]
    varied = _varied([record.settings for record, _ in runs if record.settings])
    figures = list(dict.fromkeys(name for _, found in runs for name in found if name not in varied))
    metric = config.metric or next((m for m in (*_USUAL_METRICS, *figures) if m in figures), None)
    if figures and metric not in figures:
        raise unknown("metric", metric, figures)
    rows: list[Row] = [
        {
            "job": int(folder.name) if numbered else folder.relative_to(sweep).as_posix(),
            **{key: _flat(record.settings.get(key)) for key in varied},
            "status": record.status,
            "starts": record.starts,
            **{name: found.get(name) for name in figures},
            "error": record.error,
        }
        for folder, (record, found) in zip(folders, runs, strict=True)
    ]

    out = output_folder(config.out, sweep / "gather")
    keys = [key for key in varied if key != "seed"]
    if len(keys) > _MOST_KEYS:  # as in runs of different tasks, whose keys would fill every label
        keys = ["job"]
    groups = grouped(zip(rows, folders, strict=True), lambda run: _label(run[0], keys))
    curves = {label: [_history(folder) for _, folder in runs] for label, runs in groups.items()}
    content = {"version": TABLE_VERSION, "sweep": str(sweep), "rows": rows}
    with results(out, NAMES):
        write_json(out / "results.json", content)
        write_csv(out / "results.csv", rows)
        _plot(grouped(rows, lambda row: _label(row, keys)), metric, out / "sweep.png")
        plot_learning_curves(curves, f"{sweep}: the mean and range over seeds", out / "curves.png")
        pictures = [name for name in ("sweep.png", "curves.png") if (out / name).exists()]
        write_bytes(out / "results.html", _page(str(sweep), rows, pictures).encode())
    shown = [
        "job",
        *(key for key in varied if key in (*keys, "seed")),
        "status",
        *([metric] if metric in figures else []),
    ]
    print(table(rows, shown))
    return out


def _find_runs(root: Path) -> list[Path]:
    """Jobs of sweeps and trainings, at any depth. Numbers sort as numbers."""
    found = {path.parent for name in (RECORD_NAME, "config.yaml") for path in root.rglob(name)}
    runs = {f for f in found if (f / RECORD_NAME).exists() or (f / "checkpoints").is_dir()}
    outermost = (f for f in runs if not runs.intersection(f.parents))
    return sorted(outermost, key=lambda f: [p.zfill(20) if p.isdecimal() else p for p in f.parts])


def _read(folder: Path, numbered: bool) -> tuple[Record, dict[str, float]]:
    """A run whose files can't be read counts as failed, so that it hides none of the others."""
    record = Record("", {})
    try:
        summary, is_job = folder / "summary.json", (folder / RECORD_NAME).exists()
        if is_job:
            record = Record.read(folder)
        elif summary.exists():
            record.status = "done"
        if not (is_job and numbered) and (folder / "config.yaml").exists():
            record.settings = dict(_leaves(_as_typed(Run(folder))))
        if record.status == "done" and summary.exists():
            figures = _leaves(read_versioned(summary, SUMMARY_VERSION))
            return record, {name: x for name, x in figures if isinstance(x, int | float)}
    except GpusimError as error:
        record.status, record.error = "failed", str(error)
    return record, {}


def _as_typed(run: Run) -> dict[str, Any]:
    values = to_plain(run.config())
    return values | {"task": collapse(values["task"])}


def _leaves(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if not isinstance(value, dict):
            yield f"{prefix}{name}", value
        elif name != "tuned":  # which has been applied
            yield from _leaves(value, f"{prefix}{name}.")


def _history(folder: Path) -> History:
    try:
        return Run(folder).load()["record"]["history"]
    except GpusimError:  # not a training, or one with no checkpoint yet
        return []


def _label(row: Row, keys: list[str]) -> str:
    return ", ".join(f"{key}={cell(row[key]) or 'null'}" for key in keys) or "all runs"


def _varied(settings: list[dict[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for found in settings for key in found)
    return [
        key for key in keys if any(found.get(key) != settings[0].get(key) for found in settings)
    ]


def _flat(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict) else value


def _page(title: str, rows: list[Row], pictures: list[str]) -> str:
    return "\n".join(
        [
            f'<!doctype html><meta charset="utf-8"><title>{html.escape(title)}</title>',
            "<style>body{font:14px sans-serif} td,th{padding:2px 10px;text-align:left}</style>",
            *(f'<p><img src="{name}" alt="{name}">' for name in pictures),
            table(rows, list(rows[0]), "html"),
        ]
    )


def _plot(groups: dict[str, list[Row]], metric: str | None, path: Path) -> None:
    """A line per setting, with a dot for each of its runs and a bar for their mean."""
    size = (6 + 0.08 * min(max(map(len, groups)), 200), 1.2 + 0.35 * len(groups))
    with plotting(path, size) as figure:
        axes = figure.subplots()
        for y, runs in enumerate(groups.values()):
            if values := [run[metric] for run in runs if metric and run.get(metric) is not None]:
                axes.barh(y, fmean(values), 0.6, color=f"C{y % 10}", alpha=0.3)
                axes.plot(values, [y] * len(values), "o", color=f"C{y % 10}", markersize=4)
            statuses = [run["status"] for run in runs]
            lost = [f"{statuses.count(s)} {s}" for s in ("failed", "unfinished") if s in statuses]
            beside = axes.get_yaxis_transform()
            axes.text(1.01, y, ", ".join(lost), transform=beside, va="center", color="#b00020")
        axes.set_yticks(range(len(groups)), list(groups))
        axes.set_ylim(len(groups) - 0.5, -0.5)
        axes.set_xlabel(f"{metric}: each run, and their mean" if metric else "")
        axes.grid(axis="x", alpha=0.3)
