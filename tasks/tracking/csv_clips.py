"""A clip from a CSV file: which columns hold its poses, and at what rate they follow each other."""

import re
from pathlib import Path
from typing import get_args

import numpy as np

from gpusim.config.task import MotionConfig, QuatOrder
from gpusim.csv_table import SECONDS, CsvTable, bare, read_table, time_unit
from gpusim.errors import GpusimError, notice
from gpusim.robots.names import listing
from gpusim.robots.robot import Robot
from gpusim.tasks.tracking import columns
from gpusim.tasks.tracking.clip import Clip

_USUAL_FPS = 30.0
_EVIDENCE = 2000  # frames, from which the quaternion order is told

_IGNORED = re.compile(r"frames?(id|idx|index|no|number)?|index|step|unnamed0|notes?|comments?")

_NUMBER = r"(\d+(?:\.\d+|,\d+(?!,))?)"
_IS = r"(?: ?\(\w+\))?[\"'\s:=,;|]+"
_RATE_KEYS = r"fps|frame.?rate|frames per second|sampl\w+.(?:rate|frequency)|^\W*(?:rate|frequency)"


def read_csv_clip(path: Path, robot: Robot, config: MotionConfig) -> Clip:
    """A row is the base's position and quaternion, unless that is fixed, and then the joints."""
    table = read_table(path)
    poses, time = _choose_columns(table, robot)
    header = [table.header[k] for k in poses]
    qpos = _qpos(path, robot, table.numbers(poses), header, config.quat_order)
    if config.motion_fps:
        return Clip(path.stem, config.motion_fps, qpos)
    if time is not None:
        clip = _timed(path.stem, robot, qpos, _seconds(table, time))
        source = f"as the times in column {time + 1} say"
    else:
        stated = _stated_rate([*table.titles, path.stem])
        clip = Clip(path.stem, stated or _USUAL_FPS, qpos)
        source = "as it says" if stated else "as it states no rate. Set motion_fps for another"
    notice(f"{path}: it is taken at {clip.fps:g} frames a second, {source}.")
    return clip


def _choose_columns(table: CsvTable, robot: Robot) -> tuple[list[int], int | None]:
    """Those of the poses, and that of the times. Notes and frame numbers are left out."""
    first, joints = 7 * robot.floating, columns.count(robot)
    poses, time = [k for k, cells in enumerate(table.cells.T) if any(cells)], None
    for k in poses[::-1]:
        name = bare(table.header[k])
        if columns.names_any_joint(robot, [table.header[k]]):
            continue
        if time_unit(name) is not None and not table.is_text(k):
            time = k
            poses.remove(k)
        elif len(poses) > first + joints and (_IGNORED.fullmatch(name) or table.is_text(k)):
            poses.remove(k)
    if len(poses) == first + joints + 1 and not any(map(str.isalpha, table.header[poses[0]])):
        values = table.numbers(poses[:1])[:, 0]
        steps = np.diff(values)
        rises = len(steps) and steps.min() > 0.5 * steps.mean() > 0
        if rises and (robot.floating or values[0] in (0, 1)):  # a clock, or a count of frames
            clock = poses.pop(0)
            time = time if (steps == 1).all() else clock
    if len(poses) != first + joints:
        table.numbers([k for k in poses if not table.is_text(k)] or poses)  # a faulty line, perhaps
        parts = f": 3 for its position, 4 for its quaternion and {joints}" if first else ","
        raise GpusimError(
            f"it has {len(poses)} columns, and this robot needs {first + joints}{parts} for its"
            " joints. Give the robot that the clip was made for, and name any other column `time`,"
            " `frame` or `notes` in a header."
        )
    return poses, time


def _qpos(
    path: Path, robot: Robot, values: np.ndarray, header: list[str], order: QuatOrder | None
) -> np.ndarray:
    columns.require_frames(values)
    first = 7 * robot.floating
    columns.check_base_names(robot, header[:first])
    names = header[first:]
    named = columns.names_any_joint(robot, names)
    if not named and len({re.sub(r"\d", "", name) for name in names}) > 1:  # more than numbered
        raise GpusimError(
            f"its header names none of this robot's joints, but {listing(names, 3)}. Rename those,"
            " or remove the header if they are in the robot's order."
        )
    qpos = columns.with_joints(robot, values[:, first:], names if named else None)
    pos, quat = values[:, :3], values[:, 3:7]
    columns.check_units(robot, qpos, pos)
    if not robot.floating:
        return qpos
    if order is None:
        some = qpos[:_EVIDENCE], pos[:_EVIDENCE], quat[:_EVIDENCE]
        readings = {way: columns.with_base(robot, *some, way) for way in get_args(QuatOrder)}
        order, reason = columns.find_quat_order(robot, readings, header)
        notice(f"{path}: its quaternions are {order}, as {reason}.")
    return columns.with_base(robot, qpos, pos, quat, order)


def _stated_rate(lines: list[str]) -> float | None:
    """Such as `fps: 120`, `120 Hz` or `dt=0.01`. A few hertz are a gait's or a filter's."""
    text = "\n".join(lines).lower()

    def found(pattern: str) -> set[float]:
        return {float(x.replace(",", ".")) for x in re.findall(pattern, text, re.MULTILINE)} - {0}

    rates = (
        found(rf"(?<![a-z])(?:{_RATE_KEYS}){_IS}{_NUMBER}")
        or found(rf"{_NUMBER} ?(?:fps|frames (?:a|per) second)")
        or {1 / dt for dt in found(rf"\b(?:dt|frame.?time|time.?step){_IS}{_NUMBER}") if dt < 1}
        or {rate for rate in found(rf"{_NUMBER} ?hz") if rate >= 20}
    )
    if len(rates) > 1:
        both = " and ".join(f"{rate:g}" for rate in sorted(rates))
        raise GpusimError(f"it states the rates {both}. Set motion_fps to that of its rows.")
    return rates.pop() if rates else None


def _seconds(table: CsvTable, column: int) -> np.ndarray:
    """From the first frame."""
    unit = time_unit(table.header[column]) or ""
    times = table.numbers([column])[:, 0]
    steps = np.diff(times) * SECONDS.get(unit, 1.0)
    fix = "Mend the times, or set motion_fps to do without them."
    if steps.min() <= 0:
        line = table.lines[(steps <= 0).argmax() + 1]
        raise GpusimError(f"the time in line {line} isn't later than the one above it. {fix}")
    if steps.max() > 100 * np.median(steps):
        raise GpusimError(f"the times leap in line {table.lines[steps.argmax() + 1]}. {fix}")
    if not unit and np.median(steps) >= 1:
        raise GpusimError(
            f"its times are {np.median(steps):g} apart, in no unit. Name their column `time_s` or"
            " `time_ms` in a header, or set motion_fps."
        )
    return np.r_[0.0, steps.cumsum()]


def _timed(name: str, robot: Robot, qpos: np.ndarray, times: np.ndarray) -> Clip:
    """Times that are even but for rounding give a rate. Others, as of dropped frames, are kept."""
    frames = np.arange(len(times))
    mean = frames[-1] / times[-1]
    for fps, slack in ((round(mean), 0.15), (mean, 0.35)):
        if abs(times * fps - frames).max() < slack:
            return Clip(name, float(fps), qpos)
    fps = float(f"{1 / np.median(np.diff(times)):.3g}")
    even = np.arange(max(2, int(times[-1] * fps + 0.1) + 1)) / fps
    return Clip(name, fps, Clip(name, fps, qpos).at(robot.model, np.interp(even, times, frames)))
