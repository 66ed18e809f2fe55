"""Whether a pose brings links near each other or the scenery, and which joints are to blame."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import mujoco
import numpy as np

from gpusim.robots.geometry import at_qpos, place, solid_geoms
from gpusim.robots.robot import GROUND
from gpusim.sysid.hanging import HangingRobot

_ROOM = 0.04  # m. Bodies must keep half of this, or of the less that they have at rest

Pair = tuple[int, int]


class CollisionCheck:
    """All shapes count, since the real links collide, whatever the file leaves out for speed."""

    def __init__(self, hanging: HangingRobot, at_rest: list[np.ndarray]) -> None:
        self._hanging, self._model = hanging, _collider(hanging)
        self._data, self._rooms = mujoco.MjData(self._model), dict[Pair, float]()
        self._at_rest = [at_qpos(self._model, qpos) for qpos in at_rest]

    def too_near(self, qpos: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """For each two bodies, their names and how far each joint has brought them together.

        Bodies that overlap at rest don't count.
        """
        hanging, model = self._hanging, self._model
        moved = (qpos - hanging.qpos)[hanging.places]
        for pair, contact in self._contacts(qpos):
            if (room := self._room(pair)) > 0 and contact.dist < room / 2:
                jacobians = np.zeros((2, 3, model.nv))
                for body, jacobian in zip(model.geom_bodyid[contact.geom], jacobians, strict=True):
                    mujoco.mj_jac(model, self._data, jacobian, None, contact.pos, body)
                closing = contact.frame[:3] @ (jacobians[0] - jacobians[1])[:, hanging.dofs]
                names = " too near ".join(model.body(body).name for body in reversed(pair))
                if abs(closing).max() > 1e-9:  # as it isn't for the fingers of a gripper
                    yield names, closing * moved

    def _room(self, pair: Pair) -> float:
        """Not by the contacts at rest, since two boxes may be near each other and have none."""
        if pair not in self._rooms:
            cases = product(self._at_rest, *(solid_geoms(self._model, [body]) for body in pair))
            gaps = (mujoco.mj_geomDistance(self._model, *case, _ROOM, None) for case in cases)
            self._rooms[pair] = min(gaps)
        return self._rooms[pair]

    def _contacts(self, qpos: np.ndarray) -> Iterator[tuple[Pair, Any]]:
        """The nearest one of each pair of bodies."""
        model, data = self._model, self._data
        data.qpos = qpos
        place(model, data)
        mujoco.mj_collision(model, data)
        bodies = np.sort(model.geom_bodyid[data.contact.geom]).tolist()
        nearest = {tuple(bodies[k]): int(k) for k in np.argsort(-data.contact.dist)}
        return ((pair, data.contact[k]) for pair, k in nearest.items())


def _collider(hanging: HangingRobot) -> mujoco.MjModel:
    spec, model = hanging.spec.copy(), hanging.model
    for element in (*spec.pairs, *spec.excludes):
        spec.delete(element)
    spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    for geom in (spec.geoms[i] for i in solid_geoms(model, range(model.nbody))):
        is_solid = int(geom.name != GROUND or not hanging.robot.floating)
        geom.contype, geom.conaffinity, geom.margin, geom.gap = is_solid, is_solid, _ROOM / 4, 0
    for link in np.unique(model.body_weldid)[1:]:  # MuJoCo lets a fixed link meet its neighbour
        if (parent := model.body_parentid[link]) and not model.body_weldid[parent]:
            spec.add_exclude(bodyname1=model.body(parent).name, bodyname2=model.body(link).name)
    return spec.compile()
