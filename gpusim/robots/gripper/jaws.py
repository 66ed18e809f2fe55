"""Finding a gripper, and measuring it by letting C MuJoCo open and close it.

Nothing here asks how it is built, so tendons, mimic joints, linkages and single jaws are all alike.
"""

import copy
from itertools import combinations, product

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.robots.geometry import at_qpos, chain, moments, scalar_joints, solid_geoms
from gpusim.robots.names import listing, match
from gpusim.robots.robot import Gripper, Robot

_FINGER_JOINTS = 3  # a branch with more in a row is an arm
_PAD = 0.25  # the share of a finger's length, at its tip, that grasps
_SWING = 0.6  # rad; pads that have turned further apart would push an object out
_STOPS = 13  # poses from closed to open
_NARROWEST = 0.005  # m


def find_gripper(robot: Robot) -> Gripper:
    model, given = robot.model, robot.settings.gripper
    leads = _lead_joints(robot)
    if given:
        servos = match("driven joint in gripper", given, robot.driven)
        arm = min((_before(model, joint) for joint in leads[servos]), key=len)
    else:
        arm = _arm_joints(robot)
        servos = [i for i, joint in enumerate(leads) if _is_past(model, joint, arm)]
    limits = _limits(robot)[:, servos]
    if not arm or not servos or not np.isfinite(limits).all():
        raise _no_gripper(robot, servos)
    past = [body for body in robot.bodies if chain(model, body)[: len(arm)] == arm]
    if not len(solid_geoms(model, past)):
        raise GpusimError(
            f"the end of {robot.settings.source} has no collision shapes, so it can't grasp."
            f" Give them to {listing(model.body(body).name for body in past)}."
        )
    hand = _Hand(robot, arm, servos, leads[servos])
    closed, opened = hand.ends(limits)
    targets = np.linspace(closed, opened, _STOPS)
    if not (gripper := hand.measure(targets)):
        raise _no_gripper(robot, servos)
    return gripper


def _no_gripper(robot: Robot, servos: list[int]) -> GpusimError:
    tried = listing(robot.driven[i] for i in servos)
    why = f": {tried} can't close two jaws that collide, within a joint's range" if tried else ""
    return GpusimError(
        f"found no gripper on {robot.settings.source}{why}. If it has one, set"
        " task.robot.gripper=[NAME] to the joints or tendon actuators that close it. An arm without"
        " one can learn task=reach."
    )


def _lead_joints(robot: Robot) -> np.ndarray:
    """(nu,): each servo's joint, or the one that its tendon moves most."""
    model, joints = robot.model, robot.joints
    arms = np.abs(moments(model, robot.qpos)[model.actuator_trnid[joints < 0, 0]])
    joints[joints < 0] = model.dof_jntid[arms.argmax(axis=1)]
    return joints


def _limits(robot: Robot) -> np.ndarray:
    """`target_limits`, where a tendon that has none gets the lengths that its joints allow."""
    model, limits = robot.model, robot.target_limits.copy()
    ranges = model.jnt_range[model.dof_jntid].T
    for i in np.flatnonzero((robot.joints < 0) & ~np.isfinite(limits[0])):
        travel = ranges - robot.qpos[model.jnt_qposadr[model.dof_jntid]]
        change = np.sort(travel * moments(model, robot.qpos)[model.actuator_trnid[i, 0]], axis=0)
        limits[:, i] = at_qpos(model, robot.qpos).actuator_length[i] + change.sum(axis=1)
    return limits


def _before(model: mujoco.MjModel, joint: int) -> list[int]:
    path = chain(model, model.jnt_bodyid[joint])
    return path[: path.index(joint)]


def _is_past(model: mujoco.MjModel, joint: int, arm: list[int]) -> bool:
    return _before(model, joint)[: len(arm)] == arm


def _arm_joints(robot: Robot) -> list[int]:
    """From the base to where the links branch into fingers, or else to the last joint but one."""
    paths, arm = [chain(robot.model, body) for body in robot.bodies], list[int]()
    while True:
        ahead = [path[len(arm) :] for path in paths if path[: len(arm)] == arm != path]
        longest = max(ahead, key=len)
        branches = len({path[0] for path in ahead}) > 1
        if len(longest) == 1 or (branches and len(longest) <= _FINGER_JOINTS):
            return arm
        arm.append(longest[0])


def _corners(model: mujoco.MjModel, geom: int) -> np.ndarray:
    """A mesh's vertices, or the corners of the box around another shape."""
    if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    centre, half = model.geom_aabb[geom].reshape(2, 3)
    return centre + half * np.array(list(product((-1, 1), repeat=3)))


class _Hand:
    """All that is past the arm's last joint, as points in the frame of the fingers' parent."""

    def __init__(self, robot: Robot, arm: list[int], servos: list[int], leads: np.ndarray) -> None:
        self._robot, self._arm, self._servos, self._leads = robot, arm, servos, leads
        model = self._model = copy.copy(robot.model)
        off = mujoco.mjtDisableBit
        model.opt.disableflags |= int(off.mjDSBL_CONTACT) | int(off.mjDSBL_GRAVITY)
        self._data = at_qpos(model, robot.qpos)
        self._data.ctrl = robot.targets
        paths = {int(body): chain(model, body) for body in robot.bodies}
        self._geoms = solid_geoms(
            model, [b for b, path in paths.items() if path[: len(arm)] == arm]
        )
        self._corners = [_corners(model, geom) for geom in self._geoms]
        self._bodies = np.repeat(model.geom_bodyid[self._geoms], list(map(len, self._corners)))
        # For each point, the first joint of its finger; or -1 on the palm.
        self._finger = np.array([[*paths[body][len(arm) :], -1][0] for body in self._bodies])
        first = chain(model, model.jnt_bodyid[leads[0]])[len(arm)]
        self._palm = self._data.body(model.body_parentid[model.jnt_bodyid[first]])

    def _local(self, points: np.ndarray) -> np.ndarray:
        return (points - self._palm.xpos) @ self._palm.xmat.reshape(3, 3)

    def _settle(self, targets: np.ndarray) -> np.ndarray:
        """(points, 3), a second after the servos get these targets."""
        model, data = self._model, self._data
        data.ctrl[self._servos] = targets
        mujoco.mj_step(model, data, round(1 / model.opt.timestep))
        placed = zip(self._corners, map(data.geom, self._geoms), strict=True)
        points = [geom.xpos + own @ geom.xmat.reshape(3, 3).T for own, geom in placed]
        return self._local(np.concatenate(points))

    def _tips(self, points: np.ndarray) -> list[int]:
        """Each finger's farthest point from the wrist. The palm is the other jaw to a lone one."""
        reach = np.linalg.norm(points - self._local(self._data.xanchor[self._arm[-1]]), axis=1)
        fingers = set(self._finger.tolist())
        fingers -= {-1} if len(fingers) > 2 else set()
        return [int(np.where(self._finger == each, reach, -1).argmax()) for each in sorted(fingers)]

    def ends(self, limits: np.ndarray) -> np.ndarray:
        """(2, servos): the limit of each servo that closes the fingers, and the other."""
        middle, ends = limits.mean(axis=0), limits.copy()
        tips = self._tips(self._settle(middle))

        def spread(servo: int, end: int) -> float:
            points = self._settle(np.where(np.arange(len(middle)) == servo, limits[end], middle))
            return sum(float(np.linalg.norm(a - b)) for a, b in combinations(points[tips], 2))

        for servo in range(len(middle)):
            if spread(servo, 0) > spread(servo, 1):
                ends[:, servo] = limits[::-1, servo]
        return ends

    def measure(self, targets: np.ndarray) -> Gripper | None:
        """`targets` go from closed to open. None if no two jaws meet and part."""
        clouds, states = [], []
        for target in targets:
            clouds.append(self._settle(target))
            states.append(copy.copy(self._data))
        points, moves = np.array(clouds), self._finger >= 0
        if len(tips := self._tips(points[0])) < 2:
            return None
        ahead = points[0, tips].mean(axis=0) - self._local(self._data.xanchor[self._arm[-1]])
        approach = np.sign(ahead) * (np.arange(3) == np.abs(ahead).argmax())
        depth = points @ approach
        pads = depth[0] >= depth[0, moves].max() - _PAD * np.ptp(depth[0, moves])

        shift = points[_STOPS // 3] - points[0]
        shift -= np.outer(shift @ approach, approach)
        across = max(shift[pads], key=np.linalg.norm)
        sides = [pads & (shift @ across > 0.1 * across @ across)]
        sides.append(pads & ~sides[0])
        if not all(side.any() for side in sides):
            return None
        across = across / np.linalg.norm(across)
        along = points @ across
        inner = np.array([along[:, sides[0]].min(axis=1), along[:, sides[1]].max(axis=1)])
        gaps = (inner[0] - inner[1]).round(4)
        widest = int(np.where(self._swing(states, pads) <= _SWING, gaps, -np.inf).argmax())
        if gaps[widest] < max(_NARROWEST, 2 * gaps[0]):
            return None

        # Jaws may not quite meet, so an object's width is halfway between their least and most.
        width, least = float(gaps[widest]), max(float(gaps[0]), 0.0)
        half = 1 + int(np.abs(gaps[1 : widest + 1] - (width + least) / 2).argmin())
        # Either jaw may have given `across` its sign, but a stored robot must get the same frame.
        y = across * np.sign(across @ (1.0, 0.6, 0.3))
        sideways = np.cross(y, approach)
        extent = points[half, pads] @ sideways
        point = approach * (depth[half, pads].max() - 0.15 * width)
        point += across * inner[:, [half, widest]].mean() + sideways * extent.mean()
        slope = (targets[half] - targets[half - 1]) / (gaps[half] - gaps[half - 1])
        columns = self._model.jnt_qposadr[self._leads]
        first, second = sorted(np.unique(self._bodies[side]).tolist() for side in sides)
        return Gripper(
            arm=self._arm,
            servos=self._servos,
            joints=self._leads,
            targets=targets[[0, widest]],
            positions=np.array([states[stop].qpos[columns] for stop in (0, widest)]),
            open_pose=self._pose(states[widest]),
            palm=self._palm.id,
            jaws=(first, second),
            point=point.round(4),
            axes=np.c_[sideways, y, approach].round(3),
            gaps=(least, width),
            leverage=np.abs(slope),
        )

    def _pose(self, state: mujoco.MjData) -> dict[str, float]:
        """Of the fingers' joints, within their limits, which give a little."""
        model, pose = self._model, {}
        for joint in map(model.joint, scalar_joints(model)):
            if _is_past(model, joint.id, self._arm):
                limits = joint.range if joint.limited[0] else (None, None)
                pose[joint.name] = state.joint(joint.id).qpos.round(5).clip(*limits).item()
        return pose

    def _swing(self, states: list[mujoco.MjData], pads: np.ndarray) -> np.ndarray:
        """For each state, the most that a pad has turned since the first."""
        bodies = np.unique(self._bodies[pads])
        turns = np.array([state.xmat.reshape(-1, 3, 3) for state in states])
        turns = turns[:, [self._palm.id]].mT @ turns[:, bodies]
        return np.arccos((((turns * turns[0]).sum((2, 3)) - 1) / 2).clip(-1, 1)).max(axis=1)
