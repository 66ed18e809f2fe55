"""Dry friction in joints, `frictionloss`: a Huber cost, whose force saturates."""

from dataclasses import dataclass

from gpusim.codegen import Scalar, absolute, clamp, is_zero, where
from gpusim.physics.kinematics import Vector
from gpusim.physics.model import Model
from gpusim.physics.softness import Softness


@dataclass(frozen=True)
class JointFriction:
    """One dof's row, for which `jar` = qacc - aref."""

    dof: int
    aref: Scalar
    weight: Scalar
    loss: Scalar
    invweight: Scalar

    def respond(self, jar: Scalar) -> tuple[Scalar, Scalar]:
        """The force and the stiffness."""
        stuck = self.weight * jar
        stiffness = where(absolute(stuck) < self.loss, self.weight, 0.0)
        return -clamp(stuck, -self.loss, self.loss), stiffness

    def force_assuming(self, guess: Scalar, jar: Scalar) -> Scalar:
        """The force at `jar`, if the joint sticks or slips as it does at `guess`."""
        force, stiffness = self.respond(guess)
        return force - stiffness * (jar - guess)

    def anticipate(self, guess: Scalar, jar: Scalar) -> Scalar:
        """A better guess, after `guess` has led to `jar`: what this joint would do on its own.

        The range in which a joint sticks is narrow, and going by `jar` would jump to and fro.
        """
        unopposed = jar - self.invweight * self.force_assuming(guess, jar)
        return unopposed * (1.0 / (1.0 + self.invweight * self.weight))


def joint_friction(m: Model, qvel: Vector) -> list[JointFriction]:
    rows = []
    for dof, loss in enumerate(m.dof_frictionloss):
        if m.enabled("CONSTRAINT") and m.enabled("FRICTIONLOSS") and not is_zero(loss):
            softness = Softness.of(m, m.dof_solref[dof], m.dof_solimp[dof])
            aref, invweight = -softness.damping * qvel[dof], m.dof_invweight0[dof]
            rows.append(JointFriction(dof, aref, softness.weight(0.0, invweight), loss, invweight))
    return rows
