"""The convex costs of limits and contacts, which the solver minimises.

Each is a function of `jar` = J qacc - aref for a few rows. `respond` gives the constraint force,
which is minus the gradient, and the stiffness, which is the Hessian. A cost whose `weight` is
zero, as in a lane that doesn't touch, gives exactly zero for both.
"""

from dataclasses import dataclass

from gpusim.codegen import Scalar, dot, maximum, sqrt, where
from gpusim.physics.algebra import TINY
from gpusim.physics.kinematics import Vector

Matrix = list[list[Scalar]]


def _diagonal(values: Vector) -> Matrix:
    return [[v if i == j else 0.0 for j in range(len(values))] for i, v in enumerate(values)]


@dataclass(frozen=True)
class Unilateral:
    """Rows that only push: a limit, a frictionless contact, or the edges of a friction pyramid."""

    weight: Scalar

    def respond(self, jar: Vector) -> tuple[list[Scalar], Matrix]:
        active = [where(x < 0.0, self.weight, 0.0) for x in jar]
        return [-weight * x for weight, x in zip(active, jar, strict=True)], _diagonal(active)


@dataclass(frozen=True)
class EllipticCone:
    """A contact's normal row and its friction rows, coupled by an elliptic friction cone.

    With rows scaled by `scale` the cone is circular, of slope mu = scale[0], and the cost is
    `weight` / 2 times the squared distance from it.
    """

    weight: Scalar
    scale: tuple[Scalar, ...]

    def respond(self, jar: Vector) -> tuple[list[Scalar], Matrix]:
        mu = self.scale[0]
        normal, *tangent = scaled = [s * x for s, x in zip(self.scale, jar, strict=True)]
        slip = maximum(sqrt(dot(tangent, tangent)), TINY)
        gap = normal - mu * slip  # positive where the contact separates
        sticks = mu * normal + slip <= 0.0
        sticking = where(sticks, self.weight, 0.0)
        sliding = where(sticks, 0.0, where(gap < 0.0, self.weight / (1.0 + mu * mu), 0.0))

        inverse = 1.0 / slip
        along = [0.0, *(t * inverse for t in tangent)]
        slope = [1.0, *(-mu * t for t in along[1:])]  # of `gap`
        bend = -sliding * gap * mu * inverse  # the cone's curvature, across the slip
        rows = range(len(jar))
        force = [-self.scale[i] * (sticking * scaled[i] + sliding * gap * slope[i]) for i in rows]

        def stiffness(i: int, j: int) -> Scalar:
            value = sliding * slope[i] * slope[j] - bend * along[i] * along[j]
            if i == j:
                value += sticking + (bend if i else 0.0)
            return value * (self.scale[i] * self.scale[j])

        return force, [[stiffness(min(i, j), max(i, j)) for j in rows] for i in rows]


Cost = Unilateral | EllipticCone
