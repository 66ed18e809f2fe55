"""The convex costs of the constraints, which the solver minimises.

Each is a function of `jar` = J qacc - aref for a few rows, made of smooth pieces: a constraint
pushes or not, sticks or slips. Its force is minus its gradient, and its stiffness is its Hessian.
A cost whose `weight` is zero, as in a lane that doesn't touch, gives exactly zero for both.

Friction sticks in so narrow a range of `jar` that Newton's steps would jump over it, to and fro.
So `respond` can `anticipate`, as primal-dual active-set methods do. It then linearises where the
constraint would settle if it alone replaced the force `applied` by its own:

    guess = jar + c (force(guess) - applied),  with c near the rows' inverse inertia.
"""

from dataclasses import dataclass

from gpusim.codegen import Mask, Scalar, absolute, clamp, dot, maximum, sqrt, where
from gpusim.physics.algebra import TINY
from gpusim.physics.kinematics import Vector

Matrix = list[list[Scalar]]

# c over the inverse inertia, which is a mean at `qpos0`. Too large a c costs less than too small.
_JOINT_ANTICIPATION, _CONE_ANTICIPATION = 1.5, 2.5


@dataclass(frozen=True)
class Stiffness:
    """The matrix `diagonal`, plus w v v' for each (w, v) of `outer`."""

    diagonal: Vector
    outer: tuple[tuple[Scalar, Vector], ...] = ()

    def times(self, x: Vector) -> list[Scalar]:
        product = [k * value for k, value in zip(self.diagonal, x, strict=True)]
        for weight, v in self.outer:
            share = weight * dot(v, x)
            product = [value + entry * share for value, entry in zip(product, v, strict=True)]
        return product

    @property
    def trace(self) -> Scalar:
        return sum((weight * dot(v, v) for weight, v in self.outer), sum(self.diagonal, 0.0))

    def matrix(self) -> Matrix:
        def entry(i: int, j: int) -> Scalar:
            start = self.diagonal[i] if i == j else 0.0
            return sum(((weight * v[i]) * v[j] for weight, v in self.outer), start)

        rows = range(len(self.diagonal))
        return [[entry(min(i, j), max(i, j)) for j in rows] for i in rows]


@dataclass(frozen=True)
class Response:
    force: Vector  # at the guess, as is the stiffness
    stiffness: Stiffness
    linearised: Vector  # the force that those two give at `jar`
    gap: Scalar  # roughly, twice the cost still to be gained because `applied` isn't `force`


def _squared_distance(a: Vector, b: Vector) -> Scalar:
    apart = [x - y for x, y in zip(a, b, strict=False)]
    return dot(apart, apart)


@dataclass(frozen=True)
class Bilateral:
    """A row of an equality, which pushes and pulls."""

    weight: Scalar

    stiffness_ratio = 0.0  # a `LowRankUpdate` loses no digits to it

    def respond(self, jar: Vector, applied: Vector = (), anticipate: Mask = False) -> Response:
        force = [-self.weight * jar[0]]
        return Response(force, Stiffness([self.weight]), force, 0.0)


@dataclass(frozen=True)
class Unilateral:
    """Rows that only push: a limit, a frictionless contact, or the edges of a friction pyramid."""

    weight: Scalar
    invweight: Scalar

    @property
    def stiffness_ratio(self) -> Scalar:
        """The most stiffness that a row can have, over its inertia."""
        return self.weight * self.invweight

    def respond(self, jar: Vector, applied: Vector = (), anticipate: Mask = False) -> Response:
        stiffness = Stiffness([where(x < 0.0, self.weight, 0.0) for x in jar])
        force = stiffness.times([-x for x in jar])
        return Response(force, stiffness, force, self.invweight * _squared_distance(force, applied))


@dataclass(frozen=True)
class DryFriction:
    """A joint's or tendon's `frictionloss`: a Huber cost, whose force saturates at `loss`."""

    weight: Scalar
    invweight: Scalar
    loss: Scalar

    stiffness_ratio = 0.0  # it only adds to a diagonal, which loses no digits

    def respond(self, jar: Vector, applied: Vector = (), anticipate: Mask = False) -> Response:
        c = _JOINT_ANTICIPATION * self.invweight
        c, weight = where(
            anticipate, (c, self.weight / (1.0 + c * self.weight)), (0.0, self.weight)
        )
        stuck = weight * (c * (applied or [0.0])[0] - jar[0])
        force, sticks = [clamp(stuck, -self.loss, self.loss)], absolute(stuck) < self.loss
        stiffness = Stiffness([where(sticks, self.weight, 0.0)])
        linearised = where(sticks, [-self.weight * jar[0]], force)
        gap = self.invweight * _squared_distance(force, applied)
        return Response(force, stiffness, linearised, gap)


@dataclass(frozen=True)
class EllipticCone:
    """A contact's normal row and its friction rows, coupled by an elliptic friction cone.

    With rows scaled by `scale` the cone is circular, of slope mu = scale[0], and the cost is
    `weight` / 2 times the squared distance from it.
    """

    weight: Scalar
    invweight: Scalar
    scale: tuple[Scalar, ...]

    @property
    def _scaled_invweight(self) -> Scalar:
        return self.invweight * (self.scale[1] * self.scale[1])

    @property
    def stiffness_ratio(self) -> Scalar:
        return self.weight * self._scaled_invweight

    def _scaled(self, rows: Vector) -> list[Scalar]:
        return [s * x for s, x in zip(self.scale, rows, strict=True)]

    def respond(self, jar: Vector, applied: Vector = (), anticipate: Mask = False) -> Response:
        mu, c = self.scale[0], where(anticipate, _CONE_ANTICIPATION * self._scaled_invweight, 0.0)
        applied = applied or [0.0] * len(jar)
        pushed = [f * (1.0 / s) for f, s in zip(applied, self.scale, strict=True)]
        # The guess is on the way from this point to the cone, and `left` of that way remains.
        normal, *tangent = free = [
            x - c * f for x, f in zip(self._scaled(jar), pushed, strict=True)
        ]
        left = 1.0 / (1.0 + c * self.weight)
        slip = maximum(sqrt(dot(tangent, tangent)), TINY)
        gap = (normal - mu * slip) * left  # positive where the contact separates
        sticks = mu * normal + slip <= 0.0
        sticking = where(sticks, self.weight, 0.0)
        sliding = where(sticks, 0.0, where(gap < 0.0, self.weight / (1.0 + mu * mu), 0.0))

        along = [0.0, *(t * (1.0 / slip) for t in tangent)]
        slope = [1.0, *(-mu * t for t in along[1:])]  # of `gap`
        load = -sliding * gap
        force = [load * s - (sticking * left) * x for s, x in zip(slope, free, strict=True)]
        bend = mu * load / maximum(slip - c * (mu * load), slip * left)  # across the slip
        diagonal = [(sticking + (bend if i else 0.0)) * (s * s) for i, s in enumerate(self.scale)]
        outer = (sliding, self._scaled(slope)), (-bend, self._scaled(along))
        gap = self._scaled_invweight * _squared_distance(force[1:], pushed[1:])
        gap += self.invweight * _squared_distance([mu * force[0]], applied[:1])
        stiffness = Stiffness(diagonal, outer)
        return Response(self._scaled(force), stiffness, stiffness.times([-x for x in jar]), gap)


Cost = Bilateral | Unilateral | DryFriction | EllipticCone
