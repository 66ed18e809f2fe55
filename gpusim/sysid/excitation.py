"""Chirps on all joints, within the robot's limits and clear of its own links."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import mujoco
import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from gpusim.errors import GpusimError
from gpusim.physics.model import SLIDE
from gpusim.robots.geometry import at_qpos, chain, solid_geoms
from gpusim.robots.names import listing
from gpusim.robots.robot import GROUND
from gpusim.sysid.hanging import HangingRobot, mass_matrix

Faults = dict[str, np.ndarray]  # what goes wrong, and a mask of the rows and joints where it does

_LOWEST = 0.2  # Hz
_FADE = 1.0  # s, from the default pose and back to it
_SHARE = 1 / 3  # of a motor's speed, and of the torque that gravity leaves it
_MOST_SHARE = 0.6  # of them, in the simulation, where the joints shake each other
_USUAL_SPEED = 6.0  # rad/s, for a joint with no limit
_SLIDE_UNIT = 0.2  # m that count as a radian
_CLEARANCE = 0.02  # m
_SHRINK, _TRIES = 0.75, 20
_GOLDEN = 2.4  # rad, between the phases of a limb's joints, so that no two are alike


@dataclass(frozen=True)
class Excitation:
    times: np.ndarray
    targets: np.ndarray  # (times, joints)
    positions: np.ndarray  # what the model does with them


def design(
    hanging: HangingRobot, seconds: float, rate: float, amplitude: float, frequency: float
) -> Excitation:
    """Where a joint breaks a limit or comes near a link, its chirp shrinks, until none does."""
    times = np.arange(round(seconds * rate) + 1) / rate
    growth = np.log(frequency / _LOWEST) / seconds
    omega = 2 * np.pi * _LOWEST * np.exp(growth * times)[:, None]
    waves = np.sin((omega - omega[0]) / growth + _phases(hanging))
    fade = np.sin(np.pi / 2 * np.minimum(np.minimum(times, times[::-1]) / _FADE, 1))[:, None] ** 2

    trial, (low, high) = _Trial(hanging), hanging.limits
    rest = hanging.robot.targets[hanging.servos]
    reach = np.minimum(amplitude * trial.unit, (high - low) / 4)
    envelope = _envelope(hanging, omega, reach, trial)
    size = np.ones_like(waves)
    for _ in range(_TRIES):
        centre = rest.clip(low + 1.5 * size * reach, high - 1.5 * size * reach)
        targets = rest + fade * (centre - rest + size * envelope * waves)
        positions, faults = trial.run(times, targets)
        if not faults:
            return Excitation(times, targets, positions)
        own = np.any(list(faults.values()), 0)
        blame = (1.0 * own + own @ _in_one_limb(hanging)) / 2  # its joints shake each other
        size *= _SHRINK ** gaussian_filter1d(
            maximum_filter1d(blame, round(2 * rate), 0), rate / 3, 0
        )
    why, where = next(iter(faults.items()))
    raise GpusimError(
        f"even a small motion of {listing(np.array(hanging.names)[where.any(0)], 3)} {why}. Give"
        " the robot a `pose` with more room, and its motors' own `kp`, `kd` and `effort`."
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


def _envelope(
    hanging: HangingRobot, omega: np.ndarray, reach: np.ndarray, trial: "_Trial"
) -> np.ndarray:
    """The target's amplitude at each frequency, if each joint were a mass on its servo alone."""
    passive = 1j * omega * hanging.model.dof_damping[hanging.dofs] - hanging.inertia * omega**2
    response = abs(hanging.kp / (hanging.kp + 1j * omega * hanging.kd + passive))
    by_speed, by_torque = trial.speed / omega, trial.spare_torque / abs(passive)
    motion = np.minimum(reach, _SHARE * np.minimum(by_speed, by_torque))
    return np.minimum(reach, motion / response)


class _Trial:
    """Plays targets in C MuJoCo, and tells which joints go too far."""

    def __init__(self, hanging: HangingRobot) -> None:
        self._hanging, model, servos = hanging, hanging.model, hanging.servos
        self.unit = np.where(model.jnt_type[hanging.joints] == SLIDE, _SLIDE_UNIT, 1.0)
        speed = hanging.robot.speed_limits[servos]
        self.speed = np.where(np.isfinite(speed), speed, _USUAL_SPEED * self.unit)
        effort = [hanging.robot.properties.effort.get(name, np.inf) for name in hanging.names]
        self.spare_torque = np.maximum(effort - abs(hanging.load), 0.0)
        self._collider = _collider(hanging)
        self._data = mujoco.MjData(self._collider)
        self._at_rest = self._distances(hanging.qpos)

    def run(self, times: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, Faults]:
        """The positions at `times`, and the faults."""
        hanging, model = self._hanging, self._hanging.model
        data = mujoco.MjData(model)
        data.qpos, data.ctrl = hanging.qpos, hanging.robot.targets
        mujoco.mj_step(model, data, round(1 / hanging.timestep))  # it settles
        ends = np.round((times + times[1]) / hanging.timestep).astype(int)
        path, speeds, torques = [], [], []
        for steps, target in zip(np.diff(ends, prepend=0), targets, strict=True):
            path.append(data.qpos.copy())
            data.ctrl[hanging.servos] = target
            mujoco.mj_step(model, data, steps)
            speeds.append(data.qvel[hanging.dofs])
            torques.append(data.actuator_force[hanging.servos])
        poses, (low, high) = np.array(path), hanging.limits
        positions = poses[:, hanging.places]
        most_torque = abs(hanging.load) + _MOST_SHARE * self.spare_torque
        room = np.minimum(positions - low, high - positions)
        faults = {
            "reaches the end of its range": room < np.minimum(room[0], 0) - 1e-3,
            "is too fast for its motor": np.abs(speeds) > _MOST_SHARE * self.speed,
            "needs too much torque": np.abs(torques) > most_torque,
        }
        wanted = poses.copy()  # a real robot may follow its targets more closely than the model
        wanted[:, hanging.places] = targets
        for row in range(0, len(times), max(1, round(0.015 / times[1]))):
            for why, joints in (*self._collisions(poses[row]), *self._collisions(wanted[row])):
                faults.setdefault(why, np.zeros(targets.shape, bool))[row] |= joints
        return positions, {why: where for why, where in faults.items() if where.any()}

    def _collisions(self, qpos: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each with the joints between its bodies. Bodies that overlap at rest don't count."""
        model = self._collider
        for (first, second), distance in self._distances(qpos).items():
            room = self._at_rest.get((first, second), 2 * _CLEARANCE)
            if room > 0 and distance < room / 2:
                between = list(set(chain(model, first)) ^ set(chain(model, second)))
                why = f"brings {model.body(first).name} too near {model.body(second).name}"
                yield why, np.isin(self._hanging.joints, between)

    def _distances(self, qpos: np.ndarray) -> dict[tuple[int, int], float]:
        """Between the bodies that are near each other, and aren't neighbours."""
        model, data = self._collider, self._data
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        found: dict[tuple[int, int], float] = {}
        bodies = np.sort(model.geom_bodyid[data.contact.geom]).tolist()
        for (first, second), distance in zip(bodies, data.contact.dist.tolist(), strict=True):
            found[first, second] = min(distance, found.get((first, second), distance))
        return found


def _collider(hanging: HangingRobot) -> mujoco.MjModel:
    """All shapes collide, since the real links do, whatever the file leaves out for speed."""
    spec, model = hanging.spec.copy(), hanging.model
    for element in (*spec.pairs, *spec.excludes):
        spec.delete(element)
    spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    solid = solid_geoms(model, range(model.nbody))
    for geom in (spec.geoms[i] for i in solid):
        is_solid = int(geom.name != GROUND or not hanging.robot.floating)
        geom.contype, geom.conaffinity, geom.margin, geom.gap = is_solid, is_solid, _CLEARANCE, 0
    for link in np.unique(model.body_weldid)[1:]:  # MuJoCo lets a fixed link meet its neighbour
        if (parent := model.body_parentid[link]) and not model.body_weldid[parent]:
            spec.add_exclude(bodyname1=model.body(parent).name, bodyname2=model.body(link).name)
    return spec.compile()
