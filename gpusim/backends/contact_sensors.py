"""Contact forces for a `mujoco.batch`, which reports them through sensors alone."""

import warnings

import mujoco
import numpy as np

from gpusim.backends.mujoco_log import no_log_file
from gpusim.physics.collision.pairs import touching_bodies
from gpusim.physics.collision.sources import SELF, SOURCES, contact_sources
from gpusim.physics.model import Model

_NET_FORCE = [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1]  # data, reduction, count


class ContactSensors:
    """`model` is that of `spec`, with more sensors after its own.

    Each moving body gets one for its net force. With `by_source` it also gets one for each body
    that can touch it and isn't of its own robot, and `SELF` is what they leave.
    """

    def __init__(self, spec: mujoco.MjSpec, model: mujoco.MjModel, by_source: bool) -> None:
        self._moving, self._nbody = np.flatnonzero(model.body_treeid >= 0), model.nbody
        sources = contact_sources(model)
        pairs = touching_bodies(Model(model)) if by_source else []
        self._foreign = [(a, b, sources[a, b]) for a, b in pairs if sources[a, b] != SELF]
        bodies = {body.id: body for body in spec.bodies}

        def add(target: int, other: int | None = None) -> None:
            kind = mujoco.mjtObj.mjOBJ_BODY
            sensor = spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CONTACT, intprm=_NET_FORCE)
            sensor.reftype, sensor.refname = kind, name(target)
            if other is not None:
                sensor.objtype, sensor.objname = kind, name(other)

        def name(body: int) -> str:
            bodies[body].name = bodies[body].name or f"gpusim:{body}"
            return bodies[body].name

        for body in self._moving.tolist():
            add(body)
        for body, other, _ in self._foreign:
            add(body, other)
        spec.option.solver = model.opt.solver
        with warnings.catch_warnings(action="ignore"), no_log_file():  # the first compile gave them
            self.model = spec.compile()
        self._first = model.nsensordata

    def _readings(self, sensordata: np.ndarray) -> np.ndarray:
        return sensordata[:, self._first :].reshape(len(sensordata), -1, 3)

    def net(self, sensordata: np.ndarray) -> np.ndarray:
        """(envs, nbody, 3)."""
        forces = np.zeros((len(sensordata), self._nbody, 3))
        forces[:, self._moving] = self._readings(sensordata)[:, : len(self._moving)]
        return forces

    def by_source(self, sensordata: np.ndarray) -> np.ndarray:
        """(envs, nbody, source, 3)."""
        forces = np.zeros((len(sensordata), self._nbody, len(SOURCES), 3))
        readings = self._readings(sensordata)
        for sensor, (body, _, source) in enumerate(self._foreign, len(self._moving)):
            forces[:, body, source] += readings[:, sensor]
        forces[:, :, SELF] = self.net(sensordata) - forces.sum(2)
        return forces
