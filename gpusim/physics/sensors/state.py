"""Sensors of positions and velocities, as `mj_forward` gives them."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import mujoco

from gpusim.codegen import Array, Scalar, Table, dot, maximum, where
from gpusim.physics.actuation import target_of
from gpusim.physics.algebra import TINY, Quat, Vec3
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.rays.colours import rgba
from gpusim.physics.rays.scene import RayScene
from gpusim.physics.rays.shapes import MISS, Hit, Ray
from gpusim.physics.sensors.frames import SensorFrame, contains
from gpusim.physics.sensors.kinds import ModelSensor
from gpusim.physics.solver.constraints import limit_sides, nearer_ends
from gpusim.physics.spatial import Motion
from gpusim.physics.tendons import Coordinate


def read_state(
    tree: Tree, qvel: Vector, ids: Sequence[int], varying: Mapping[str, list[int]] | None = None
) -> dict[int, list[Scalar]]:
    """`varying` has the elements of the fields that are per env."""
    sensors, reader = ModelSensor.of(tree.m.mj, ids), StateSensors(tree, qvel)
    ranging = [sensor for sensor in sensors if sensor.kind == "rangefinder"]
    found = dict(zip(ranging, _ranges(tree, ranging, varying or {}), strict=True))
    return {
        s.id: s.clipped(found[s] if s in found else getattr(reader, s.kind)(s)) for s in sensors
    }


class StateSensors:
    """Each public method reads the kind of sensor that has its name."""

    def __init__(self, tree: Tree, qvel: Vector) -> None:
        self._tree, self._m, self._qvel = tree, tree.m, qvel

    @cached_property
    def _motion(self) -> dict[int, Motion]:
        return self._tree.motion(self._qvel)

    # Joints, tendons and actuators

    def _coordinate(self, s: ModelSensor) -> tuple[Scalar, Scalar]:
        """The position and the velocity."""
        tree, i, gear = self._tree, s.obj.id, 1.0
        if s.obj.kind == "actuator":
            own, gear = target_of(tree, i), self._m.actuator_gear[i][0]
        else:
            own = (Coordinate.of_joint if s.obj.kind == "joint" else Coordinate.of_tendon)(tree, i)
        idle = s.obj.kind == "actuator" and not self._m.enabled("ACTUATION")
        return gear * own.length, 0.0 if idle else gear * own.velocity(self._qvel)

    def jointpos(self, s: ModelSensor) -> Scalar:
        return self._coordinate(s)[0]

    def jointvel(self, s: ModelSensor) -> Scalar:
        return self._coordinate(s)[1]

    tendonpos = actuatorpos = jointpos
    tendonvel = actuatorvel = jointvel

    def ballquat(self, s: ModelSensor) -> Quat:
        return Quat(*self._tree.qpos[self._m.jnt_qposadr[s.obj.id] :][:4]).unit()

    def ballangvel(self, s: ModelSensor) -> Vector:
        return self._qvel[self._m.jnt_dofadr[s.obj.id] :][:3]

    def _limit(self, s: ModelSensor) -> tuple[Scalar, Scalar]:
        """How far it is past the margin of a limit, and how fast that changes; or zeros."""
        m, i = self._m, s.obj.id
        if s.obj.kind == "joint":
            margin, sides = m.jnt_margin[i], limit_sides(m, i, self._tree.qpos[m.jnt_qposadr[i] :])
            rates = self._qvel[m.jnt_dofadr[i] :]
            ends = [(dist, dot(own.row, rates[: len(own.row)])) for dist, own in sides]
        else:
            margin, (length, rate) = m.tendon_margin[i], self._coordinate(s)
            low, high = m.tendon_range[i]
            ends = [(x, sign * rate) for x, sign in nearer_ends(length, low, high, margin)]
        found: tuple[Scalar, Scalar] = 0.0, 0.0
        for dist, speed in reversed(ends) if m.enabled("CONSTRAINT") and m.enabled("LIMIT") else ():
            found = where(dist < margin, (dist - margin, speed), found)
        return found

    def jointlimitpos(self, s: ModelSensor) -> Scalar:
        return self._limit(s)[0]

    def jointlimitvel(self, s: ModelSensor) -> Scalar:
        return self._limit(s)[1]

    tendonlimitpos, tendonlimitvel = jointlimitpos, jointlimitvel

    # Frames. With no reference, that is the world.

    def _frames(self, s: ModelSensor) -> tuple[SensorFrame, SensorFrame]:
        return SensorFrame.of(self._tree, s.obj), SensorFrame.of(self._tree, s.ref)

    def framepos(self, s: ModelSensor) -> Vec3:
        own, ref = self._frames(s)
        return ref.inwards @ ref.to(own.origin, own.pos)

    def framequat(self, s: ModelSensor) -> Quat:
        own, ref = self._frames(s)
        return ref.quat.inverse() * own.quat

    def framexaxis(self, s: ModelSensor) -> Vec3:
        """Or y, or z: the kind's sixth letter."""
        return getattr(self.framequat(s).matrix(), s.kind[5])

    frameyaxis = framezaxis = framexaxis

    def framelinvel(self, s: ModelSensor) -> Vec3:
        own, ref = self._frames(s)
        carried = self._motion[ref.link].at(own.origin - ref.origin + own.pos)
        return ref.inwards @ (self._motion[own.link].at(own.pos) - carried)

    def frameangvel(self, s: ModelSensor) -> Vec3:
        own, ref = self._frames(s)
        return ref.inwards @ (self._motion[own.link].ang - self._motion[ref.link].ang)

    def velocimeter(self, s: ModelSensor) -> Vec3:
        return self._frames(s)[0].inwards @ self.framelinvel(s)

    def gyro(self, s: ModelSensor) -> Vec3:
        return self._frames(s)[0].inwards @ self.frameangvel(s)

    def magnetometer(self, s: ModelSensor) -> Vec3:
        return self._frames(s)[0].inwards @ Vec3(*self._m.opt.magnetic.tolist())

    def insidesite(self, s: ModelSensor) -> Scalar:
        m, site = self._m, s.ref.id
        return where(
            contains(m.site_type[site], Vec3(*m.site_size[site]), self.framepos(s)), 1.0, 0.0
        )

    # Subtrees

    def _subtree(self, s: ModelSensor) -> tuple[Vec3, Vec3, Vec3]:
        """The centre of mass, its velocity, and the angular momentum about it."""
        tree, m = self._tree, self._m
        origin = tree.origin[m.link_of[s.obj.id]]
        mass: Scalar = 0.0
        moment, linear, angular = Vec3(), Vec3(), Vec3()
        for body in m.subtree(s.obj.id):
            inertia, link = tree.body_inertia(body), m.link_of[body]
            shift, momentum = tree.origin[link] - origin, inertia @ self._motion[link]
            mass += inertia.mass
            moment += (shift + inertia.com) * inertia.mass
            linear += momentum.lin
            angular += momentum.ang.plus_cross(shift, momentum.lin)
        share = 1.0 / maximum(mass, TINY)
        centre = where(mass < TINY, tree.body_inertia(s.obj.id).com, moment * share)
        return origin + centre, linear * share, angular - centre.cross(linear)

    def subtreecom(self, s: ModelSensor) -> Vec3:
        return self._subtree(s)[0]

    def subtreelinvel(self, s: ModelSensor) -> Vec3:
        return self._subtree(s)[1]

    def subtreeangmom(self, s: ModelSensor) -> Vec3:
        return self._subtree(s)[2]


def ranged_geoms(mj: mujoco.MjModel) -> list[int]:
    return [geom for geom in range(mj.ngeom) if rgba(mj, geom)[3] > 0]


def _ranges(
    tree: Tree, sensors: list[ModelSensor], varying: Mapping[str, list[int]]
) -> Sequence[object]:
    """The rangefinders share one loop."""
    if not sensors:
        return []
    mj, frames = tree.m.mj, [SensorFrame.of(tree, sensor.obj) for sensor in sensors]
    scene, hits = (
        RayScene(tree, ranged_geoms(mj), varying),
        Array.empty(Hit(0.0, Vec3()), len(frames)),
    )
    rays = [Ray(frame.pos, frame.quat.matrix().z) for frame in frames]
    rows = [(k, frames[k].origin, rays[k], float(s.obj.body(mj))) for k, s in enumerate(sensors)]
    for k, origin, ray, body in Table(rows):
        hits[k] = scene.nearest(origin, ray, body)
    found = []
    for k, (sensor, frame, ray) in enumerate(zip(sensors, frames, rays, strict=True)):
        hit = hits[k]
        met = hit.distance < MISS
        fields = dict.fromkeys(("dist", "depth"), where(met, hit.distance, -1.0)) | {
            "dir": where(met, ray.direction, Vec3()),
            "origin": frame.origin + ray.origin,
            "point": where(met, frame.origin + ray.at(hit.distance), Vec3()),
            "normal": where(met, hit.normal.unit(), Vec3()),
        }
        found.append([fields[name] for name in sensor.data])
    return found
