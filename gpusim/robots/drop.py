"""Whether a robot stands, or an arm holds its pose, in C MuJoCo. If it doesn't, why not."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.robots.editing import mujoco_warnings
from gpusim.robots.geometry import at_qpos, chain, lowest, servo_lengths, solid_geoms
from gpusim.robots.names import listing
from gpusim.robots.robot import Robot, driven_joints

_DROP_HEIGHT = 0.05  # of the standing height
_SECONDS = 2.0
_AT_REST = 2.0  # rad/s or m/s, in any dof
_HELD = 0.2  # rad or m from its target, in any driven joint of an arm

Edit = Callable[[mujoco.MjModel], None]


@dataclass(frozen=True)
class Drop:
    """The outcome of a drop test. It is true if the robot stands."""

    stands: bool
    verdict: str  # a sentence or two, which name the cause and the keys to change if it doesn't
    qpos: np.ndarray  # at the end
    ends_episode: bool = False  # a task would count it as a fall

    def __bool__(self) -> bool:
        return self.stands


@dataclass(frozen=True)
class _Trial:
    data: mujoco.MjData
    symptom: str | None
    fell: bool
    saturated: list[str]  # the joints whose servos ended at their torque limits


def stands(robot: Robot) -> Drop:
    """Let the robot go, with its servos holding the default pose.

    Balancing on two feet is the policy's job, so a biped's base is kept upright over its starting
    point. Its legs still carry all of its weight.
    """
    with mujoco_warnings(lambda _: None):  # the verdict says it
        trial = _simulate(robot)
        qpos = trial.data.qpos.copy()
        if trial.symptom:
            verb = "stand" if robot.feet else "hold its pose"
            cause = _wrong_pose(robot) or _cause_by_trials(robot, trial)
            return Drop(False, f"It does not {verb}: {trial.symptom}. {cause}.", qpos, trial.fell)
    if not robot.feet:
        start = at_qpos(robot.model, robot.qpos).site_xpos[robot.tip]
        sag = 1000 * np.linalg.norm(trial.data.site_xpos[robot.tip] - start)
        return Drop(True, f"It holds its pose: the tip settles {sag:.0f} mm away.", qpos)
    how = ", when kept upright as a policy would keep it" if len(robot.feet) <= 2 else ""
    heights = f"{qpos[2]:.3f} m, from {robot.qpos[2]:.3f} m"
    return Drop(True, f"It stands{how}: the base settles at {heights}.", qpos)


def require_standing(robot: Robot, options: mujoco.MjOption) -> None:
    """Before training, with the task's time step and solver."""
    if robot.settings.drop_test is False or (robot.tip is None and not robot.feet):
        return
    model = copy.copy(robot.model)
    model.opt.timestep, model.opt.iterations = options.timestep, options.iterations
    if not (drop := stands(replace(robot, model=model))):
        raise GpusimError(
            f"{robot.settings.source} fails the drop test of `gpusim check`. {drop.verdict}"
            " To train it as it is, set task.robot.drop_test=false."
        )


def _simulate(robot: Robot, *edits: Edit) -> _Trial:
    model = copy.copy(robot.model)
    for edit in edits:
        edit(model)
    data = mujoco.MjData(model)
    data.qpos[:] = robot.qpos
    data.ctrl[:] = robot.targets
    if robot.feet:
        data.qpos[2] += _DROP_HEIGHT * abs(robot.qpos[2])
    if 0 < len(robot.feet) <= 2:
        model.dof_armature[[0, 1, 3, 4, 5]] = 1e3 * model.body_subtreemass[robot.base]
    fall = None
    while data.time < _SECONDS and not fall:
        mujoco.mj_step(model, data)
        fall = _fall(robot, data)
    limit = np.where(model.actuator_forcelimited, model.actuator_forcerange[:, 1], np.inf)
    saturated = np.flatnonzero(np.abs(data.actuator_force) > 0.98 * limit)
    return _Trial(
        data,
        fall or _unsettled(robot, data),
        fell=bool(fall or _on_ground(model, data) & set(robot.fall_bodies)),
        saturated=[robot.driven[i] for i in saturated],
    )


def _on_ground(model: mujoco.MjModel, data: mujoco.MjData) -> set[int]:
    bodies = model.geom_bodyid[data.contact.geom]
    return set(bodies[(model.body_weldid[bodies] == 0).any(axis=1)].flat)


def _fall(robot: Robot, data: mujoco.MjData) -> str | None:
    kinds = mujoco.mjtWarning
    diverged = (kinds.mjWARN_BADQPOS, kinds.mjWARN_BADQVEL, kinds.mjWARN_BADQACC)
    if any(data.warning[kind].number for kind in diverged):
        return "the simulation blows up"
    if not robot.feet:
        return None
    _, x, y, _ = data.qpos[3:7]
    if 1 - 2 * (x * x + y * y) < math.cos(min(robot.max_tilt, math.pi)):
        return f"it tips over after {data.time:.1f} s"
    if data.qpos[2] < robot.min_height:
        return f"it sinks below `min_height` after {data.time:.1f} s"
    return None


def _unsettled(robot: Robot, data: mujoco.MjData) -> str | None:
    model = robot.model
    if robot.feet:
        if others := sorted(_on_ground(model, data) & set(robot.bodies) - set(robot.feet)):
            return f"it rests on {listing(model.body(body).name for body in others)}"
    else:
        error = np.abs(data.actuator_length - servo_lengths(model, robot.qpos))
        error = np.minimum(error, np.abs(data.actuator_length - robot.targets))
        if error.max() > _HELD:
            return f"{robot.driven[error.argmax()]} is {error.max():.2f} off"
    # A pendulum on an arm may swing for ever, but all of a standing robot must come to rest.
    own = np.isin(model.dof_bodyid, robot.bodies)
    speed = np.abs(data.qvel) * (own if robot.feet else np.isin(model.dof_jntid, robot.joints))
    if speed.max() > _AT_REST:
        joint = model.joint(model.dof_jntid[speed.argmax()]).name
        return f"{joint} still shakes after {data.time:.0f} s"
    return None


def _wrong_pose(robot: Robot) -> str | None:
    """What no servo could make up for."""
    if not robot.feet:
        return None
    model, data, near = robot.model, at_qpos(robot.model, robot.qpos), 0.05 * robot.qpos[2]
    bodies = np.unique(model.geom_bodyid[solid_geoms(model)])
    gaps = {body: lowest(model, data, solid_geoms(model, [body])) for body in bodies}
    sole = min(gaps[foot] for foot in robot.feet)
    if lower := [model.body(b).name for b in bodies if gaps[b] < sole - 1e-4]:
        return f"{listing(lower)} reaches lower than the feet: change `pose`, or `feet`"
    planted = [foot for foot in robot.feet if gaps[foot] < near]
    if len(planted) < min(len(robot.feet), 3) or not _supported(robot, data, planted):
        if lifted := [model.body(foot).name for foot in robot.feet if foot not in planted]:
            return f"The pose holds {listing(lifted)} off the ground: change `pose`, or `feet`"
        return "Its centre of mass is not over its feet: change `pose`, or check the links' masses"
    return None


def _supported(robot: Robot, data: mujoco.MjData, feet: list[int]) -> bool:
    """The feet surround the centre of mass if, seen from it, no gap between them is over 180°."""
    if len(robot.feet) <= 2:
        return True
    x, y, _ = (data.geom_xpos[solid_geoms(robot.model, feet)] - data.subtree_com[robot.base]).T
    angles = np.sort(np.arctan2(y, x))
    return bool(np.diff(angles, append=angles[0] + 2 * np.pi).max() < np.pi)


def _cause_by_trials(robot: Robot, failed: _Trial) -> str:
    """The first change that makes it stand."""
    model = robot.model
    limbs = {joint for foot in robot.feet for joint in chain(model, foot)}
    passive = sorted(limbs - set(robot.joints))

    def lock(model: mujoco.MjModel) -> None:
        model.dof_armature[np.isin(model.dof_jntid, passive)] = 1e6

    if "min_height" in str(failed.symptom):
        lowered = robot.properties.model_copy(update={"min_height": 0.0})
        trial = _simulate(replace(robot, properties=lowered))
        if not trial.symptom and trial.data.qpos[2] > 0.8 * robot.qpos[2]:
            return f"It would settle at {trial.data.qpos[2]:.3f} m: lower `min_height`"
    weak = listing(failed.saturated, most=3) or "its joints"
    loose = listing(model.joint(joint).name for joint in passive)
    remedies: list[tuple[tuple[Edit, ...], str]] = [
        ((_more_iterations,), "The solver stops too early: raise task.iterations"),
        ((_shorter_steps,), "Its time step is too long: raise `armature`, or lower task.timestep"),
        ((_stronger,), f"The torque limit of {weak} is too low for its weight: raise `effort`"),
        ((_grippy,), "Its feet slide: raise their friction in the file"),
        ((_damped,), "Its servos have too little damping: raise `kd`"),
        ((_hard_ground,), "Its feet sink into the ground: stiffen their solref and solimp"),
        ((lock,), f"Nothing drives {loose}: add to `joints`"),
        ((_stiffer,), "Its servos are too soft for its weight: raise `kp`"),
        ((_stiffer, _stronger), "Its servos are too weak for its weight: raise `kp` and `effort`"),
        ((_stiffer, _stronger, lock), f"Nothing drives {loose}: add to `joints`, and raise `kp`"),
        ((_no_contact,), "Something is in its way: change `pose`, or set `self_collision: false`"),
    ]
    for edits, cause in remedies:
        if (passive or lock not in edits) and not _simulate(robot, *edits).symptom:
            return cause
    return "Stronger or stiffer servos don't help: see the picture, and check `pose` and the masses"


def _more_iterations(model: mujoco.MjModel) -> None:
    model.opt.iterations, model.opt.ls_iterations = 100, 50


def _shorter_steps(model: mujoco.MjModel) -> None:
    model.opt.timestep = min(model.opt.timestep, max(model.opt.timestep / 5, 5e-4))


def _stronger(model: mujoco.MjModel) -> None:
    model.actuator_forcelimited[:] = model.jnt_actfrclimited[:] = False


def _grippy(model: mujoco.MjModel) -> None:
    for friction in (model.geom_friction[:, :1], model.pair_friction[:, :2]):
        np.maximum(friction, 1.0, out=friction)
    for condim in (model.geom_condim, model.pair_dim):
        np.maximum(condim, 3, out=condim)


def _damped(model: mujoco.MjModel) -> None:
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model.actuator_biasprm[:, 2] += model.actuator_biasprm[:, 1] / 20


def _hard_ground(model: mujoco.MjModel) -> None:
    model.geom_solref[:], model.geom_solimp[:, :3] = (0.01, 1), (0.95, 0.99, 0.001)


def _stiffer(model: mujoco.MjModel) -> None:
    """As stiff as its weight could ask for, with the damping and armature that keep that stable."""
    joints = driven_joints(model)
    servos = (model.actuator_biasprm[:, 1] < 0) & (joints >= 0)
    needed = 5 * 9.81 * model.body_mass.sum() * np.linalg.norm(model.body_pos[2:], axis=1).max()
    kp = np.maximum(4 * model.actuator_gainprm[servos, 0], needed)
    model.actuator_gainprm[servos, 0] = kp
    model.actuator_biasprm[servos, 1:3] = np.c_[-kp, -kp / 30]
    model.dof_armature[model.jnt_dofadr[joints[servos]]] += kp / 50**2
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST


def _no_contact(model: mujoco.MjModel) -> None:
    """For a robot on its feet, none but with the ground."""
    fixed = model.body_weldid[model.geom_bodyid] == 0
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    floating = model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE
    model.geom_contype[:], model.geom_conaffinity[:] = solid & fixed & floating, solid & ~fixed
