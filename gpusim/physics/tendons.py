"""Fixed tendons: lengths that are sums of joint positions, each with a coefficient."""

from collections import defaultdict
from dataclasses import dataclass

from gpusim.codegen import Scalar, dot
from gpusim.physics.kinematics import Vector
from gpusim.physics.model import Model


@dataclass(frozen=True)
class Coordinate:
    """The position of a hinge or a slider, or the length of a fixed tendon."""

    m: Model
    coefficients: dict[int, float]  # by joint
    invweight: Scalar

    @staticmethod
    def of_joint(m: Model, joint: int) -> "Coordinate":
        return Coordinate(m, {joint: 1.0}, m.dof_invweight0[m.jnt_dofadr[joint]])

    @staticmethod
    def of_tendon(m: Model, tendon: int) -> "Coordinate":
        coefficients: dict[int, float] = defaultdict(float)
        for wrap in range(m.tendon_adr[tendon], m.tendon_adr[tendon] + m.tendon_num[tendon]):
            coefficients[m.wrap_objid[wrap]] += m.wrap_prm[wrap]
        return Coordinate(m, coefficients, m.tendon_invweight0[tendon])

    @property
    def row(self) -> list[Scalar]:
        """Its Jacobian."""
        return [self.coefficients.get(joint, 0.0) for joint in self.m.dof_jntid]

    def length(self, qpos: Vector) -> Scalar:
        positions = [qpos[self.m.jnt_qposadr[joint]] for joint in self.coefficients]
        return dot(self.coefficients.values(), positions)

    def velocity(self, qvel: Vector) -> Scalar:
        return dot(self.row, qvel)

    def on_one_branch(self) -> bool:
        """Whether all its joints lie on one path from the world."""
        m = self.m
        links = [m.jnt_bodyid[joint] for joint in self.coefficients]
        return set(links) <= set(m.ancestors(max(links)))
