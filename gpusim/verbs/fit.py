"""`fit`: a motion to play on the real robot, or its motors' values from the log of one."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from gpusim.config import Count, Point, Positive, Spec, build
from gpusim.config.robot import PerJoint, PerJointOrZero, RobotSpec
from gpusim.errors import GpusimError, notice
from gpusim.files import SUMMARY_VERSION, output_folder, results, write_bytes, write_json
from gpusim.reports import write_csv
from gpusim.robots.editable_yaml import editable_yaml
from gpusim.robots.load import load_robot
from gpusim.robots.names import listing
from gpusim.sysid import report
from gpusim.sysid.excitation import design
from gpusim.sysid.hanging import HangingRobot
from gpusim.sysid.identify import identify
from gpusim.sysid.logs import log_files, read_log
from gpusim.sysid.replay import LogReplay
from gpusim.sysid.windows import LogWindows
from gpusim.verbs.request import Request

Summary = dict[str, Any]


class FitConfig(Spec):
    robot: str
    log: list[str] | None
    kp: PerJoint | None
    kd: PerJointOrZero | None
    gravity: Point | None
    timestep: Annotated[Positive, Field(ge=1e-4, le=0.02)] | None
    walking: bool | None
    seconds: Annotated[Positive, Field(ge=4, le=120)]
    rate: Annotated[Positive, Field(ge=20, le=2000)]
    amplitude: Positive
    frequency: Annotated[Positive, Field(ge=1)]
    backend: Literal["auto", "fused", "mjwarp", "mjx", "mujoco"]
    device: str
    threads: Count | None
    out: str | None


class FitResult(NamedTuple):
    summary: Summary
    report: str
    folder: Path
    next_keys: dict[str, object]  # of the command to run next


def fit(request: Request) -> FitResult:
    config = build(FitConfig, request.values)
    prefix = f"{Path(config.robot).stem.replace(':', '_')}_"
    out = output_folder(config.out, Path("runs", "fit"), prefix)
    robot = load_robot(RobotSpec(source=config.robot, kp=config.kp, kd=config.kd), config.walking)
    hanging = HangingRobot(robot, config.timestep, config.gravity)
    _tell_of_gains(hanging)
    summary = {"version": SUMMARY_VERSION, "timestep": hanging.timestep}
    summary |= {"gains": report.gains(hanging)}
    if config.log:
        with results(out, ("summary.json", "robot.yaml", "fit.png")):
            summary |= _identify(config, config.log, hanging, out)
            write_json(out / "summary.json", summary)
        task = {0: "reach", 2: "sim2real_biped"}.get(len(robot.feet), "sim2real")
        keys = {"task": task, "robot": out / "robot.yaml"}
        return FitResult(summary, report.describe_fit(summary), out, keys)
    with results(out, ("summary.json", "excitation.csv", "excitation.png")):
        summary |= _excite(config, hanging, out)
        write_json(out / "summary.json", summary)
    same = [key for key in ("robot", "kp", "kd", "gravity", "walking") if key in request.typed]
    keys = {key: _as_typed(request.values[key]) for key in same} | {"log": "LOG.csv"}
    return FitResult(summary, report.describe_excitation(summary), out, keys)


def require_explained(result: FitResult) -> None:
    if reason := result.summary.get("reason"):
        raise GpusimError(
            f"the fit doesn't explain the log: {reason}. No robot.yaml was written."
            f" {result.folder / 'fit.png'} shows the motion."
        )


def _as_typed(value: object) -> object:
    """The command line takes no quotes around the names in a table."""
    return str(value).replace("'", "") if isinstance(value, dict) else value


def _tell_of_gains(hanging: HangingRobot) -> None:
    robot = hanging.robot
    guessed = {name for key in ("kp", "kd") for name in robot.guesses.get(key, ())}
    if names := [name for name in hanging.names if name in guessed]:
        notice(
            f"the gains of {listing(names, 3)} are guesses from the robot's size. A fit is only"
            " right with the gains that the real robot uses: set kp= and kd= to those."
        )
    damped = (hanging.kd == 0) & (hanging.model.dof_damping[hanging.dofs] > 0)
    if names := [n for n in np.array(hanging.names)[damped] if n not in robot.properties.damping]:
        notice(
            f"kd is 0 for {listing(names, 3)}, as the file has their damping on the joints. If the"
            " real motors use a D gain, set kd= to it. Otherwise it is fitted as the joints' own"
            " damping, and an export gives the motors none."
        )


def _excite(config: FitConfig, hanging: HangingRobot, out: Path) -> Summary:
    if config.rate < 5 * config.frequency:
        raise GpusimError(
            f"rate={config.rate:g} is too few rows for a chirp up to {config.frequency:g} Hz. Set"
            f" frequency={config.rate / 5:g} or less, or raise the rate."
        )
    found = design(hanging, config.seconds, config.rate, config.amplitude, config.frequency)
    columns = ["time", *(f"{name}/target" for name in hanging.names)]
    rows = np.c_[found.times, found.targets].round(6).tolist()
    write_csv(out / "excitation.csv", [dict(zip(columns, row, strict=True)) for row in rows])
    report.draw_excitation(hanging, found, out / "excitation.png")
    ranges = np.c_[found.targets.min(0), found.targets.max(0)].round(6).tolist()
    return {"targets": dict(zip(hanging.names, ranges, strict=True))}


def _identify(config: FitConfig, logs: list[str], hanging: HangingRobot, out: Path) -> Summary:
    files = log_files(logs)
    windows = LogWindows([piece for path in files for piece in read_log(path, hanging)], hanging)
    found = identify(LogReplay(hanging, windows, config.backend, config.device, config.threads))
    summary = report.summary(hanging, windows, found)
    report.draw_fit(hanging, windows, found, out / "fit.png")
    if not found.problem:
        fitted = report.fitted_robot(hanging, windows, summary)
        write_bytes(out / "robot.yaml", editable_yaml(fitted).encode())
    return {"logs": list(map(str, files)), **summary}
