"""Sensors of forces and accelerations, which read the dynamics that a step has solved."""

from functools import cached_property

from gpusim.codegen import Array, Scalar, where
from gpusim.physics.actuation import on_tendon
from gpusim.physics.algebra import Vec3
from gpusim.physics.dynamics import link_rates
from gpusim.physics.forward import Forward
from gpusim.physics.sensors.contacts import read_contacts
from gpusim.physics.sensors.frames import SensorFrame
from gpusim.physics.sensors.kinds import ModelSensor
from gpusim.physics.solver.equalities import equality_loads
from gpusim.physics.solver.jacobians import JointJacobian
from gpusim.physics.spatial import Force, Motion


def read_forces(now: Forward) -> dict[int, list[Scalar]]:
    """Those of the model's `sensors`."""
    m = now.tree.m
    reader = ForceSensors(now, sensors := ModelSensor.of(m.mj, m.sensors))
    return {sensor.id: sensor.clipped(getattr(reader, sensor.kind)(sensor)) for sensor in sensors}


class ForceSensors:
    """Each public method reads the kind of sensor that has its name."""

    def __init__(self, now: Forward, sensors: list[ModelSensor]) -> None:
        self._now, self._tree, self._m = now, now.tree, now.tree.m
        self._of_contacts = read_contacts(now, sensors)

    def touch(self, s: ModelSensor) -> object:
        return self._of_contacts[s.id]

    contact = touch

    def actuatorfrc(self, s: ModelSensor) -> Scalar:
        return self._now.actuation.actuator_force[s.obj.id]

    def jointactfrc(self, s: ModelSensor) -> Scalar:
        return self._now.actuation.qfrc_actuator[self._m.jnt_dofadr[s.obj.id]]

    def tendonactfrc(self, s: ModelSensor) -> Scalar:
        m, forces = self._m, enumerate(self._now.actuation.actuator_force)
        return sum(
            (f for i, f in forces if on_tendon(m, i) and m.actuator_trnid[i][0] == s.obj.id), 0.0
        )

    @cached_property
    def _limit_forces(self) -> Array[Scalar]:
        """By a joint's first dof, and then by tendon. Of two ends, MuJoCo reports the first."""
        forces = Array[Scalar]([-1.0] * (self._m.nv + self._m.ntendon))
        for limit, force in self._now.problem.limits():
            assert isinstance(limit.jacobian, JointJacobian)
            active, *tendon = limit.tag
            k = self._m.nv + tendon[0] if tendon else limit.jacobian.dofs[0]
            forces[k] = where(active & (forces[k] < 0.0), force[0], forces[k])
        return forces

    def jointlimitfrc(self, s: ModelSensor) -> Scalar:
        m, i = self._m, s.obj.id
        force = self._limit_forces[m.jnt_dofadr[i] if s.obj.kind == "joint" else m.nv + i]
        return where(force < 0.0, 0.0, force)

    tendonlimitfrc = jointlimitfrc

    @cached_property
    def _rates(self) -> tuple[dict[int, Motion], dict[int, Motion]]:
        """As in MuJoCo, the world accelerates upwards in place of gravity."""
        return link_rates(self._tree, self._now.qvel, self._now.qacc, Motion(lin=-self._m.gravity))

    def framelinacc(self, s: ModelSensor) -> Vec3:
        frame = SensorFrame.of(self._tree, s.obj)
        velocity, acceleration = (rates[frame.link] for rates in self._rates)
        return acceleration.at(frame.pos).plus_cross(velocity.ang, velocity.at(frame.pos))

    def frameangacc(self, s: ModelSensor) -> Vec3:
        return self._rates[1][self._m.link_of[s.obj.body(s.mj)]].ang

    def accelerometer(self, s: ModelSensor) -> Vec3:
        return SensorFrame.of(self._tree, s.obj).inwards @ self.framelinacc(s)

    @cached_property
    def _needed(self) -> list[Force]:
        """What each body's motion takes, less all the loads on it but those of contacts."""
        tree, m, (cvel, cacc) = self._tree, self._m, self._rates
        xfrc, needed = m.per_env.get("xfrc_applied", [[0.0] * 6] * m.nbody), []
        for body, link in enumerate(m.link_of):
            inertia = tree.body_inertia(body)
            own = inertia @ cacc[link] + cvel[link].cross_force(inertia @ cvel[link])
            needed.append(own - Force.at(inertia.com, Vec3(*xfrc[body][:3]), Vec3(*xfrc[body][3:])))
        for body, load in equality_loads(tree, self._now.problem.equality_forces()):
            needed[body] -= load
        return needed

    def _through_joint(self, s: ModelSensor) -> Force:
        """`cfrc_int`: the load from the parent of the site's body, about the site, in its axes."""
        tree, m, frame = self._tree, self._m, SensorFrame.of(self._tree, s.obj)
        total = self._of_contacts[s.id] * -1.0
        for body in m.subtree(s.obj.body(m.mj)):
            own, origin = self._needed[body], tree.origin[m.link_of[body]]
            total += Force.at(frame.to(origin, Vec3()), own.lin, own.ang)
        return Force(frame.inwards @ total.ang, frame.inwards @ total.lin)

    def force(self, s: ModelSensor) -> Vec3:
        return self._through_joint(s).lin

    def torque(self, s: ModelSensor) -> Vec3:
        return self._through_joint(s).ang
