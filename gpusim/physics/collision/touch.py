"""What a collider finds, and the choice of the deepest few."""

from dataclasses import dataclass

from gpusim.codegen import Scalar, where
from gpusim.physics.algebra import Vec3, Z

FAR = 1e3  # the distance of no contact: small enough to keep every product finite


@dataclass(frozen=True)
class Touch:
    """The normal points from the first shape to the second, and `pos` is midway between them."""

    dist: Scalar = FAR
    pos: Vec3 = Vec3()
    normal: Vec3 = Z

    def flipped(self) -> "Touch":
        return Touch(self.dist, self.pos, -self.normal)


def deepest(kept: list[Touch], touch: Touch) -> list[Touch]:
    """Insertion into a sorted list of fixed length.

    Lanes then fill the same few entries of the solver's list, whichever parts touch in each.
    """
    kept = list(kept)
    for k, held in enumerate(kept):
        kept[k], touch = where(touch.dist < held.dist, (touch, held), (held, touch))
    return kept
