"""What sensors take from the contacts of a step, in one pass over them.

Whether a contact concerns a sensor follows from its pair of geoms, so it is looked up in a table.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpusim.codegen import (
    Array,
    Cell,
    Mask,
    Scalar,
    SharedTable,
    Table,
    absolute,
    loop,
    maximum,
    to_real,
    when,
    where,
)
from gpusim.codegen.tree import leaves, map_leaves
from gpusim.physics.algebra import TINY, Mat3, Vec3, X, Y
from gpusim.physics.collision.pairs import Pair, candidate_pairs
from gpusim.physics.forward import Forward
from gpusim.physics.kinematics import Tree
from gpusim.physics.model import Model
from gpusim.physics.rays.shapes import MISS, Ray, first_surface
from gpusim.physics.sensors.frames import SensorFrame, contains
from gpusim.physics.sensors.kinds import Element, ModelSensor
from gpusim.physics.solver.jacobians import JointJacobian, Movement, PairJacobian
from gpusim.physics.spatial import Force, Motion


@dataclass(frozen=True)
class _Sensed:
    """A contact as MuJoCo has it. `load` and `motion` are the second geom's, at the contact."""

    present: Mask
    bodies: tuple[Scalar, Scalar]
    dist: Scalar
    origin: Vec3
    pos: Vec3  # from `origin`
    frame: Mat3  # its normal points from the first geom to the second
    load: Force
    motion: Motion  # relative to the first geom's

    def turned(self, sign: Scalar) -> "_Sensed":
        """With a `sign` of -1, the geoms change places. A sensor then turns the frame about z."""
        x, y, z = self.frame
        frame, rest = Mat3(x * sign, y * sign, z), (self.load * sign, self.motion * sign)
        return _Sensed(self.present, self.bodies, self.dist, self.origin, self.pos, frame, *rest)


def mujoco_order(m: Model, pair: Pair) -> tuple[int, int]:
    """A field of boxes comes first in a `Pair`, where MuJoCo goes by the geoms' types."""
    a, b = pair.geom1, pair.geom2
    return (b, a) if a in m.box_fields and (m.geom_type[b], b) < (m.geom_type[a], a) else (a, b)


def directions(m: Model, sensor: ModelSensor, pairs: list[Pair]) -> np.ndarray:
    """For each pair: 0 if the sensor ignores it, and -1 if it takes its geoms the other way round.

    A force or torque sensor takes the load on its subtree from outside.
    """
    geoms = np.array([mujoco_order(m, pair) for pair in pairs], int).reshape(-1, 2).T
    bodies = m.mj.geom_bodyid[geoms]
    if sensor.kind != "contact":
        first, second = np.isin(bodies, m.subtree(sensor.obj.body(m.mj))).astype(float)
        return second - first

    def matches(element: Element) -> np.ndarray:
        if element.kind in ("unknown", "site"):
            return np.ones_like(geoms, bool)
        own = m.subtree(element.id) if element.kind == "xbody" else [element.id]
        return np.isin(geoms if element.kind == "geom" else bodies, own)

    obj, ref = matches(sensor.obj), matches(sensor.ref)
    return np.where(obj[0] & ref[1], 1.0, np.where(obj[1] & ref[0], -1.0, 0.0))


def read_contacts(now: Forward, sensors: list[ModelSensor]) -> dict[int, Any]:
    """The value of each touch and contact sensor, and the load for each force and torque sensor."""
    tree, m = now.tree, now.tree.m
    touch = _TouchSensors(tree, [sensor for sensor in sensors if sensor.kind == "touch"])
    others = {s: _accumulator(tree, s) for s in sensors if s.kind in ("contact", "force", "torque")}
    if (pairs := candidate_pairs(m)) and (touch.ids or others):
        bodies = m.mj.geom_bodyid[[mujoco_order(m, pair) for pair in pairs]]
        columns = np.column_stack([bodies, *(directions(m, sensor, pairs) for sensor in others)])
        table = SharedTable[list[Scalar]]([0.0] * columns.shape[1], columns)
        origins, velocity = Table(tree.origin), Movement(tree, now.qvel, now.problem.links)
        for constraint, force in now.problem.contacts():
            jacobian, (present, dist, pair) = constraint.jacobian, constraint.tag
            assert not isinstance(jacobian, JointJacobian)
            first, second, *signs = table.gather(pair)
            pos, (normal, across, along) = jacobian.rows.pos, jacobian.rows.frame
            load, motion = jacobian.loads(force)[0], velocity.link[jacobian.link]
            if isinstance(jacobian, PairJacobian):
                other = velocity.link[jacobian.other]
                motion -= Motion(other.ang, other.at(jacobian.offset))
            # The solver's contact pushes either of the two bodies.
            sign = where(absolute(to_real(constraint.bodies[0]) - second) < 0.5, 1.0, -1.0)
            frame, load = (
                Mat3(normal * sign, across, along * sign),
                Force.at(-pos, load.lin, load.ang),
            )
            place = origins[jacobian.link], pos, frame
            rates = load * sign, Motion(motion.ang, motion.at(pos)) * sign
            contact = _Sensed(present, (first, second), dist, *place, *rates)
            touch.add(contact)
            for own, direction in zip(others.values(), signs, strict=True):
                for _ in when(matched := present & (absolute(direction) > 0.5)):
                    own.add(contact.turned(direction), matched)
    return touch.values() | {sensor.id: own.value() for sensor, own in others.items()}


class _TouchSensors:
    """A hand has dozens, so those with one type of site share a loop."""

    def __init__(self, tree: Tree, sensors: list[ModelSensor]) -> None:
        m, zones = tree.m, defaultdict(list)
        self.ids = [sensor.id for sensor in sensors]
        self._totals = Array[Scalar]([0.0] * len(sensors))
        for k, site in enumerate(sensor.obj for sensor in sensors):
            frame, size = SensorFrame.of(tree, site), Vec3(*m.site_size[site.id])
            zones[m.site_type[site.id]].append((k, float(site.body(m.mj)), frame, size))
        self._zones = {kind: Table(rows) for kind, rows in zones.items()}

    def add(self, contact: _Sensed) -> None:
        """It counts if its normal, drawn away from the sensor's body, meets the site."""
        for kind, zones in self._zones.items():
            for k, body, frame, size in zones:
                first, second = (absolute(own - body) < 0.5 for own in contact.bodies)
                for _ in when(own := contact.present & (first | second)):
                    start, normal = frame.to(contact.origin, contact.pos), contact.frame.x
                    ray = Ray(frame.inwards @ start, frame.inwards @ where(second, -normal, normal))
                    distance = first_surface(kind, ray, size).distance
                    counts = own & (distance >= 0.0) & (distance < MISS)
                    pressure = maximum(contact.load.lin.dot(normal), 0.0)
                    self._totals[k] += where(counts, pressure, 0.0)

    def values(self) -> dict[int, Any]:
        return {i: self._totals[k] for k, i in enumerate(self.ids)}


def _accumulator(tree: Tree, sensor: ModelSensor) -> "_Load | _ContactSensor":
    if sensor.kind != "contact":
        return _Load(SensorFrame.of(tree, sensor.obj))
    return (_NetContact if sensor.reduction == "netforce" else _ContactSlots)(tree, sensor)


class _Load:
    """The net load of contacts, about a frame."""

    def __init__(self, frame: SensorFrame) -> None:
        self._frame, self._total = frame, Cell(Force())

    def add(self, contact: _Sensed, matched: Mask) -> None:
        load, arm = contact.load, self._frame.to(contact.origin, contact.pos)
        self._total.value += where(matched, Force.at(arm, load.lin, load.ang), Force())

    def value(self) -> Force:
        return self._total.value


class _ContactSensor:
    def __init__(self, tree: Tree, sensor: ModelSensor) -> None:
        self._m, self._sensor, self._found = tree.m, sensor, Cell[Scalar](0.0)
        self._site = SensorFrame.of(tree, sensor.obj) if sensor.obj.kind == "site" else None

    def add(self, contact: _Sensed, matched: Mask) -> None:
        if self._site:
            m, site = self._m, self._sensor.obj.id
            point = self._site.inwards @ self._site.to(contact.origin, contact.pos)
            matched &= contains(m.site_type[site], Vec3(*m.site_size[site]), point)
        self._keep(contact, matched)
        self._found.value += where(matched, 1.0, 0.0)

    def _keep(self, contact: _Sensed, matched: Mask) -> None:
        raise NotImplementedError

    def value(self) -> list[Scalar]:
        raise NotImplementedError


class _NetContact(_ContactSensor):
    """One contact in the world's axes, at the mean of the places, weighted by the forces."""

    def __init__(self, tree: Tree, sensor: ModelSensor) -> None:
        super().__init__(tree, sensor)
        self._anchor = Cell(Vec3())  # the first contact: float32 keeps the lever arms from there
        self._sums = Cell[tuple[Force, Vec3, Scalar]]((Force(), Vec3(), 0.0))

    def _keep(self, contact: _Sensed, matched: Mask) -> None:
        first = matched & (self._found.value < 0.5)
        self._anchor.value = anchor = where(first, contact.origin + contact.pos, self._anchor.value)
        arm, load = contact.origin - anchor + contact.pos, contact.load
        (total, moment, weights), weight = self._sums.value, load.lin.norm()
        added = total + Force.at(arm, load.lin, load.ang), moment + arm * weight, weights + weight
        self._sums.value = where(matched, added, self._sums.value)

    def value(self) -> list[Scalar]:
        found, (total, moment, weights) = self._found.value, self._sums.value
        centre = moment * (1.0 / maximum(weights, TINY))
        pos = where(weights > TINY, self._anchor.value + centre, Vec3())
        fields = {"found": found, "force": total.lin, "torque": total.ang - centre.cross(total.lin)}
        fields |= {"dist": 0.0, "pos": pos, "normal": X, "tangent": Y}
        slot = [where(found > 0.5, x, 0.0) for x in leaves([fields[k] for k in self._sensor.data])]
        return slot + [0.0] * (self._m.sensor_dim[self._sensor.id] - len(slot))


class _ContactSlots(_ContactSensor):
    """The first few contacts by a key, kept in order by insertion."""

    def __init__(self, tree: Tree, sensor: ModelSensor) -> None:
        super().__init__(tree, sensor)
        blank = _Sensed(False, (0.0, 0.0), 0.0, Vec3(), Vec3(), Mat3(), Force(), Motion())
        self._count = self._m.sensor_intprm[sensor.id][2]
        empty = MISS * MISS, map_leaves(lambda _: 0.0, self._fields(blank))
        self._slots = Array[tuple[Scalar, list[Scalar]]]([empty] * self._count)

    def _fields(self, contact: _Sensed) -> list[Scalar]:
        inwards, load, motion = contact.frame.transpose(), contact.load, contact.motion
        vectors = {
            "force": load.lin,
            "torque": load.ang,
            "linvel": motion.lin,
            "angvel": motion.ang,
        }
        fields: dict[str, Any] = {name: inwards @ vector for name, vector in vectors.items()}
        fields |= {"found": 1.0, "dist": contact.dist, "pos": contact.origin + contact.pos}
        fields |= {"normal": contact.frame.x, "tangent": contact.frame.y}
        return leaves([fields[name] for name in self._sensor.data])

    def _keep(self, contact: _Sensed, matched: Mask) -> None:
        keys = {"mindist": contact.dist, "maxforce": -contact.load.lin.norm()}
        key = where(matched, keys.get(self._sensor.reduction, self._found.value), MISS * MISS)
        carried = Cell((key, self._fields(contact)))
        for k in loop(self._count):
            new, held = carried.value, self._slots[k]
            self._slots[k], carried.value = where(new[0] < held[0], (new, held), (held, new))

    def value(self) -> list[Scalar]:
        slots = [self._slots[k][1] for k in range(self._count)]
        if "found" in self._sensor.data:  # in each slot that is filled, the number that matched
            slots = [[slot[0] * self._found.value, *slot[1:]] for slot in slots]
        return leaves(slots)
