"""A robot's logs, as they were written: a time, and each joint's target and position."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpusim.csv_table import SECONDS, CsvTable, bare, read_table, time_unit
from gpusim.errors import GpusimError, notice, unknown
from gpusim.robots.names import listing
from gpusim.sysid.hanging import HangingRobot

MOST_BYTES = 100_000_000  # of a file
_COLUMN = re.compile(r"(?P<joint>.+?)\s*/\s*(?P<signal>target|position)\b(?P<unit>.*)", re.I)
_SLOWEST = 0.1  # s between rows
_PAUSE = 0.25  # s without a row, after which the robot's state is unknown
_BEYOND = 0.5  # rad past a joint's limit, which no encoder's offset explains


@dataclass(frozen=True)
class LogPiece:
    """Rows with no long pause. A value that wasn't logged is NaN."""

    times: np.ndarray  # s, rising, from 0
    targets: np.ndarray  # (times, joints)
    positions: np.ndarray


def log_files(sources: list[str]) -> list[Path]:
    files = []
    for path in (Path(source).expanduser() for source in sources):
        inside = [p for p in path.glob("[!.]*") if p.suffix.lower() == ".csv"]
        if path.is_dir() and not inside:
            raise GpusimError(f"{path} holds no .csv file. Give a log, or a folder of them.")
        files += sorted(inside) or [path]
    return list(dict.fromkeys(files))


def read_log(path: Path, hanging: HangingRobot) -> list[LogPiece]:
    if not path.is_file():
        raise GpusimError(f"there is no log {path}. Give a CSV file, or a folder of them.")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise GpusimError(f"it has over {MOST_BYTES // 10**6} MB. A minute of it is enough.")
        table = read_table(path)
        signals = _signals(table, hanging)
        times = _seconds(table)
        kept = np.isfinite(times) & np.isfinite(signals).any((0, 2))
        times, signals = times[kept], signals[:, kept]
        _check_rate(times)
        _check_angles(hanging, *signals)
    except GpusimError as error:
        raise GpusimError(f"{path}: {error}") from error
    pieces = []
    for rows in np.split(np.arange(len(times)), 1 + np.flatnonzero(np.diff(times) < -_PAUSE)):
        rows = rows[np.argsort(times[rows], kind="stable")]  # a clock that restarts is a new log
        for part in np.split(rows, 1 + np.flatnonzero(np.diff(times[rows]) > _PAUSE)):
            pieces.append(LogPiece(times[part] - times[part[0]], *signals[:, part]))
    return pieces


def _signals(table: CsvTable, hanging: HangingRobot) -> np.ndarray:
    """(2, rows, joints): targets and positions. Other columns, such as torques, are left out."""
    signals = np.full((2, len(table.cells), len(hanging.names)), np.nan)
    columns: dict[tuple[int, int], int] = {}
    model, others = hanging.robot.model, []
    known = [*hanging.robot.driven, *(model.joint(j).name for j in range(model.njnt))]
    by_case = {name.lower(): name for name in known}
    for k, title in enumerate(table.header):
        if not (found := _COLUMN.fullmatch(title)):
            continue
        name = found["joint"]
        if name not in known and (name := by_case.get(name.lower(), name)) not in known:
            raise unknown("joint", name, hanging.names)
        if bare(found["unit"]) not in ("", "rad", "radians", "m"):
            raise GpusimError(f"the column {title!r} must be in radians, or metres for a slide.")
        if name not in hanging.names:
            others.append(name)
            continue
        place = int(found["signal"].lower() == "position"), hanging.names.index(name)
        if columns.setdefault(place, k) != k:
            raise GpusimError(f"it has the column {title!r} twice. Remove one.")
    if not any((1, joint) in columns for signal, joint in columns if signal == 0):
        first, have = hanging.names[0], listing(filter(None, table.header), 4) or "no names"
        raise GpusimError(
            "no joint has both a target and a measured position. The header must name columns such"
            f" as time, {first}/target and {first}/position, and has {have}."
        )
    if others:
        notice(f"left out {listing(others, 3)}, as only joints with position servos are fitted.")
    signal, joint = np.transpose(list(columns))
    signals[signal, :, joint] = table.numbers(list(columns.values()), gaps=True).T
    return signals


def _seconds(table: CsvTable) -> np.ndarray:
    clocks = [k for k, name in enumerate(table.header) if time_unit(name) is not None]
    if not clocks:
        raise GpusimError("it has no column named `time`. Add one, in seconds.")
    column = min(clocks, key=lambda k: bare(table.header[k]) != "time")
    unit = SECONDS.get(time_unit(table.header[column]) or "", 1.0)
    return table.numbers([column], gaps=True)[:, 0] * unit


def _check_rate(times: np.ndarray) -> None:
    steps = np.diff(np.unique(times))
    if 4 * len(steps) < len(times) or not len(steps):
        raise GpusimError("its `time` hardly changes from row to row. Write it with more digits.")
    if (step := np.median(steps)) > 1.5 * _SLOWEST:
        raise GpusimError(
            f"its times are {step:.3g} apart, so they seem to be milliseconds or a smaller unit."
            " Write seconds, or name the column time_ms, time_us or time_ns. A log needs at least"
            f" {1 / _SLOWEST:g} rows a second."
        )


def _check_angles(hanging: HangingRobot, targets: np.ndarray, positions: np.ndarray) -> None:
    """A policy's targets may lie well outside of the range, but not by whole turns."""
    low, high = hanging.limits.clip(-4 * np.pi, 4 * np.pi)

    def outside(values: np.ndarray, slack: float) -> np.ndarray:
        beyond = (values < low - slack) | (values > high + slack)
        return beyond.sum(0) > 0.05 * np.isfinite(values).sum(0)

    for signal, values, slack in (("position", positions, _BEYOND), ("target", targets, 2 * np.pi)):
        for j in np.flatnonzero(outside(values, slack))[:1]:
            seen = values[np.isfinite(values[:, j]), j]
            found = f"{hanging.names[j]}/{signal} runs from {seen.min():.3g} to {seen.max():.3g}"
            if abs(seen).max() > 2 * np.pi and not outside(np.radians(values), slack)[j]:
                raise GpusimError(f"{found}, so it seems to be in degrees. Write radians.")
            raise GpusimError(
                f"{found}, and the joint's range is {low[j]:.3g} to {high[j]:.3g}. Write radians,"
                " with the zero and the direction that the joint has in the robot's file."
            )
