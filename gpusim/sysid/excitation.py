"""Chirps on all joints, within the robot's limits and clear of its own links."""

import copy
from dataclasses import dataclass
from itertools import product

import mujoco
import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from gpusim.errors import GpusimError
from gpusim.physics.model import SLIDE
from gpusim.robots.geometry import at_qpos, chain
from gpusim.robots.names import listing
from gpusim.sysid.clearance import CollisionCheck
from gpusim.sysid.hanging import HangingRobot, mass_matrix

_LOWEST = 0.2  # Hz
_FADE = 1.0  # s, from the default pose and back to it
_SHARE = 1 / 3  # of a motor's speed, and of the torque that gravity leaves it
_MOST_SHARE = 0.6  # of them, in the simulation, where the joints shake each other
_USUAL_SPEED = 6.0  # rad/s, for a joint with no limit
_SLIDE_UNIT = 0.2  # m that count as a radian
_SHRINK, _TRIES = 0.7, 30
_GOLDEN = 2.4  # rad, between the phases of a limb's joints, so that no two are alike


@dataclass(frozen=True)
class Excitation:
    times: np.ndarray
    targets: np.ndarray  # (times, joints)
    positions: np.ndarray  # what the model does with them


def design(
    hanging: HangingRobot, seconds: float, rate: float, amplitude: float, frequency: float
) -> Excitation:
    """The chirps are tried in C MuJoCo, and shrink until nothing is wrong.

    A joint that comes near a stop or a link swings less far to that side. One that strains its
    motor swings less at those frequencies, and so does its limb, whose joints shake each other.
    """
    times = np.arange(round(seconds * rate) + 1) / rate
    growth = np.log(frequency / _LOWEST) / seconds
    omega = 2 * np.pi * _LOWEST * np.exp(growth * times)[:, None]
    waves = np.sin((omega - omega[0]) / growth + _phases(hanging))
    fade = np.sin(np.pi / 2 * np.minimum(np.minimum(times, times[::-1]) / _FADE, 1))[:, None] ** 2

    rehearsal, rest = _Rehearsal(hanging), hanging.robot.targets[hanging.servos]
    room = (hanging.limits - rest) * [[-1], [1]]
    sides = (_SHRINK * room).clip(0, amplitude * rehearsal.unit)  # below and above the pose
    size = np.ones_like(waves)
    for _ in range(_TRIES):
        swing = size * rehearsal.envelope(omega, sides.mean(0))
        targets = rest + fade * ((sides[1] - sides[0]) / 2 + swing * waves)
        poses, strained = rehearsal.play(times, targets)
        crowded, obstacle = rehearsal.crowding(poses, targets, max(1, round(0.015 * rate)))
        if not strained.any() and not obstacle:
            return Excitation(times, targets, poses[:, hanging.places])
        blame = maximum_filter1d(
            1.0 * strained + strained @ _in_one_limb(hanging), int(2 * rate), 0
        )
        size *= _SHRINK ** gaussian_filter1d(blame / 2, rate / 3, 0)
        size *= np.where((crowded & (sides < 0.2 * sides.sum(0))).any(0), _SHRINK, 1)
        sides *= np.where(crowded, _SHRINK, 1)
    names = listing(np.array(hanging.names)[strained.any(0)], 3)
    raise GpusimError(
        f"even a small motion {obstacle or f'needs too much torque or speed of {names}'}. Give the"
        " robot a `pose` with more room, and its motors' own `kp`, `kd` and `effort`."
    )


def _in_one_limb(hanging: HangingRobot) -> np.ndarray:
    """(joints, joints): whether either carries the other."""
    model, joints = hanging.model, hanging.joints
    carried = np.array([np.isin(joints, chain(model, body)) for body in model.jnt_bodyid[joints]])
    return carried | carried.T


def _phases(hanging: HangingRobot) -> np.ndarray:
    """The limbs move together, in the directions that shake the base least."""
    model, robot = hanging.model, hanging.robot
    depths = np.array([len(chain(model, body)) for body in model.jnt_bodyid[hanging.joints]])
    phases = _GOLDEN * depths
    if not robot.floating:
        return phases
    data = at_qpos(robot.model, robot.qpos)
    mujoco.mj_makeM(robot.model, data)
    dofs = robot.model.jnt_dofadr[robot.joints[hanging.servos]]
    momentum = mass_matrix(robot.model, data)[dofs, :6]
    for depth in set(depths):
        alike = np.flatnonzero(depths == depth)[:12]
        signs = np.array(list(product([1, -1], repeat=len(alike))))
        shake = np.linalg.norm(signs @ momentum[alike], axis=1).round(9)
        phases[alike] += np.pi * (signs[shake.argmin()] < 0)
    return phases


class _Rehearsal:
    def __init__(self, hanging: HangingRobot) -> None:
        self._hanging, model = hanging, hanging.model
        self.unit = np.where(model.jnt_type[hanging.joints] == SLIDE, _SLIDE_UNIT, 1.0)
        speed = hanging.robot.speed_limits[hanging.servos]
        self._speed = np.where(np.isfinite(speed), speed, _USUAL_SPEED * self.unit)
        effort = [hanging.robot.properties.effort.get(name, np.inf) for name in hanging.names]
        self._spare_torque = np.maximum(effort - abs(hanging.load), 0.0)
        self._settled = data = mujoco.MjData(model)
        data.qpos, data.ctrl = hanging.qpos, hanging.robot.targets
        mujoco.mj_step(model, data, round(2 / hanging.timestep))
        self._clearance = CollisionCheck(hanging, [hanging.qpos, data.qpos])

    def envelope(self, omega: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The target's amplitude at each frequency, if each joint were one mass on its servo."""
        hanging = self._hanging
        passive = 1j * omega * hanging.model.dof_damping[hanging.dofs] - hanging.inertia * omega**2
        response = abs(hanging.kp / (hanging.kp + 1j * omega * hanging.kd + passive))
        most = np.minimum(self._speed / omega, self._spare_torque / abs(passive))
        return np.minimum(reach, np.minimum(reach, _SHARE * most) / response)

    def play(self, times: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `qpos` at each time, and whether each motor is too near its speed or torque then."""
        hanging, model, data = self._hanging, self._hanging.model, copy.copy(self._settled)
        ends = np.round((times + times[1]) / hanging.timestep).astype(int)
        poses, speeds, torques = [], [], []
        for steps, target in zip(np.diff(ends, prepend=0), targets, strict=True):
            poses.append(data.qpos.copy())
            data.ctrl[hanging.servos] = target
            mujoco.mj_step(model, data, steps)
            speeds.append(data.qvel[hanging.dofs])
            torques.append(data.actuator_force[hanging.servos])
        too_fast = np.abs(speeds) > _MOST_SHARE * self._speed
        too_hard = np.abs(torques) > abs(hanging.load) + _MOST_SHARE * self._spare_torque
        return np.array(poses), too_fast | too_hard

    def crowding(
        self, poses: np.ndarray, targets: np.ndarray, stride: int
    ) -> tuple[np.ndarray, str | None]:
        """(2, joints): the sides to which joints swing too far; and one thing that they meet."""
        hanging, obstacle = self._hanging, None
        positions, (low, high) = poses[:, hanging.places], hanging.limits
        room = np.stack([positions - low, high - positions], 1)
        crowded = room.min(0) < np.minimum(room[0], 0) - 1e-3
        for joint in np.flatnonzero(crowded.any(0))[:1]:
            obstacle = f"takes {hanging.names[joint]} to the end of its range"
        wanted = poses.copy()  # a real robot may follow its targets more closely than the model
        wanted[:, hanging.places] = targets
        for qpos in (*poses[::stride], *wanted[::stride]):
            for bodies, closing in self._clearance.too_near(qpos):
                obstacle, blamed = f"brings {bodies}", np.flatnonzero(closing > closing.max() / 2)
                crowded[(qpos > hanging.qpos)[hanging.places[blamed]].astype(int), blamed] = True
        return crowded, obstacle
