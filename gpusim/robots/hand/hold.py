"""Whether a hand holds its object in C MuJoCo, with its servos at the default pose."""

import copy
import math
from collections.abc import Callable

import mujoco
import numpy as np

from gpusim.config.task import ObjectConfig
from gpusim.errors import GpusimError
from gpusim.robots.drop import Drop
from gpusim.robots.editing import mujoco_warnings
from gpusim.robots.geometry import at_qpos
from gpusim.robots.objects import bounds, is_model
from gpusim.robots.robot import Robot

OBJECT = "object"  # its name in `task.objects`
STRAYED = 1.5  # times the hand's `object_size`: further from the cradle, an object has been dropped
DENSITY = 300.0  # kg/m^3 of the box around an object: a 7 cm cube has 100 g
_WIDTHS = (0.4, 1.5)  # times that size: those of the objects that its fingers can turn
_SECONDS, _YAWS = 1.5, (0.0, math.pi / 6, math.pi / 3)


def fit_object(robot: Robot, given: ObjectConfig | None) -> ObjectConfig:
    """The keys that are None, so that it fits the hand and lies on the cradle."""
    key, size = f"task.objects.{OBJECT}", robot.properties.object_size
    if given is None:
        raise GpusimError(f"a hand's task needs {key}. Leave it out, or set {key}.shape=box.")
    if not is_model(given):
        given = given.replace(size=given.size or size)
    low, high = bounds(OBJECT, given)
    if not is_model(given):
        given = given.replace(mass=given.mass or float(DENSITY * (high - low).prod()))
    width = float((high - low).max())
    if robot.settings.drop_test is not False and not _WIDTHS[0] <= width / size <= _WIDTHS[1]:
        raise GpusimError(
            f"the object is {width:.3g} m across, and this hand has room for {size:g} m. Set"
            f" {key}.size, or task.robot.object_size={width:.3g} to fit the hand's pose to it."
        )
    cradle = at_qpos(robot.model, robot.qpos).site_xpos[robot.tip]
    return given.replace(pos=given.pos or (cradle - [*(low + high)[:2] / 2, low[2]]).tolist())


def holds(robot: Robot, model: mujoco.MjModel, qpos: np.ndarray) -> Drop:
    """`model` and `qpos` are the task's scene. The object is let go at several headings."""
    with mujoco_warnings(lambda _: None):  # the verdict says it
        end, symptom = _simulate(robot, model, qpos)
        if symptom:
            verdict = f"It does not hold the object: {symptom}. {_cause(robot, model, qpos)}."
            return Drop(False, verdict, end)
    first = model.jnt_qposadr[model.body(OBJECT).jntadr[0]]
    moved = 1000 * np.linalg.norm((end - qpos)[first : first + 3])
    return Drop(True, f"It holds the object, which settles {moved:.0f} mm from its start.", end)


def require_holding(robot: Robot, model: mujoco.MjModel, qpos: np.ndarray) -> None:
    if robot.settings.drop_test is not False and not (drop := holds(robot, model, qpos)):
        raise GpusimError(
            f"{robot.settings.source} fails the drop test. {drop.verdict} To train it as it is,"
            " set task.robot.drop_test=false."
        )


def _simulate(
    robot: Robot, model: mujoco.MjModel, qpos: np.ndarray
) -> tuple[np.ndarray, str | None]:
    """The last pose, and what went wrong."""
    data, kinds = mujoco.MjData(model), mujoco.mjtWarning
    own, body = data.joint(model.body(OBJECT).jntadr[0]), data.body(OBJECT)
    for yaw in _YAWS:
        mujoco.mj_resetData(model, data)
        data.qpos, data.ctrl = qpos, robot.targets
        mujoco.mju_mulQuat(
            own.qpos[3:], [math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)], own.qpos[3:].copy()
        )
        while data.time < _SECONDS:
            mujoco.mj_step(model, data)
            if data.warning[kinds.mjWARN_BADQACC].number:
                return qpos, "the simulation blows up"
            away = np.linalg.norm(body.xipos - data.site_xpos[robot.tip])
            if away > STRAYED * robot.properties.object_size:
                return data.qpos.copy(), f"it falls out after {data.time:.1f} s"
    return data.qpos.copy(), None


def _cause(robot: Robot, model: mujoco.MjModel, qpos: np.ndarray) -> str:
    """The first change that makes it hold."""

    def shorter_steps(model: mujoco.MjModel) -> None:
        model.opt.timestep /= 5

    def lighter(model: mujoco.MjModel) -> None:
        model.body(OBJECT).mass /= 20
        model.body(OBJECT).inertia /= 20
        mujoco.mj_setConst(model, mujoco.MjData(model))

    def grippy(model: mujoco.MjModel) -> None:
        model.geom_friction[:, 0] = np.maximum(model.geom_friction[:, 0], 1.0)

    key = f"task.objects.{OBJECT}"
    remedies: list[tuple[Callable[[mujoco.MjModel], None], str]] = [
        (shorter_steps, "The time step is too long: lower task.timestep, and raise task.substeps"),
        (grippy, f"It slides off: raise {key}.friction"),
        (lighter, f"It is too heavy: lower {key}.mass, or raise the robot's `kp` and `effort`"),
    ]
    for edit, cause in remedies:
        edit(changed := copy.copy(model))
        if not _simulate(robot, changed, qpos)[1]:
            return cause
    return (
        "See the picture of `gpusim check`, and set the robot's `up` if the palm doesn't face up,"
        f" or else `cradle`, `pose` or {key}.size"
    )
