"""Poses and velocities of bodies and sites. Quaternions have w first.

Nothing here is a matrix product, whose precision on a GPU would depend on PyTorch's TF32 setting.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


def rotation_matrix(quat: Tensor) -> Tensor:
    """(..., 4) unit quaternions as (..., 3, 3)."""
    w, x, y, z = quat.unbind(-1)
    ww, xx, yy, zz = w * w, x * x, y * y, z * z
    entries = [
        *(ww + xx - yy - zz, 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), ww - xx + yy - zz, 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), ww - xx - yy + zz),
    ]
    return torch.stack(entries, -1).unflatten(-1, (3, 3))


def quat_product(first: Tensor, second: Tensor) -> Tensor:
    """The rotation `second`, and then `first`."""
    (a, b, c, d), (w, x, y, z) = first.unbind(-1), second.unbind(-1)
    entries = [
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    ]
    return torch.stack(entries, -1)


def to_world(rotation: Tensor, vector: Tensor) -> Tensor:
    return (rotation * vector[..., None, :]).sum(-1)


def to_local(rotation: Tensor, vector: Tensor) -> Tensor:
    return (rotation * vector[..., None]).sum(-2)


@dataclass(frozen=True)
class Frame:
    """The pose and velocity of a body or site in each env, in the world's axes."""

    pos: Tensor  #: The position, (..., 3).
    quat: Tensor  #: The attitude, (..., 4), with w first.
    lin_vel: Tensor  #: The linear velocity of the point at `pos`, (..., 3).
    ang_vel: Tensor  #: The angular velocity, (..., 3).

    @cached_property
    def rotation(self) -> Tensor:
        """The matrix from the frame's axes to the world's, (..., 3, 3)."""
        return rotation_matrix(self.quat)

    def local(self, vector: Tensor) -> Tensor:
        """Turn a vector from the world's axes into the frame's."""
        return to_local(self.rotation, vector)

    def moved(self, pos: Tensor, quat: Tensor) -> "Frame":
        """The frame that is fixed to this one, at a pose that is given in its axes."""
        arm = to_world(self.rotation, pos)
        lin_vel = self.lin_vel + self.ang_vel.cross(arm, dim=-1)
        return Frame(self.pos + arm, quat_product(self.quat, quat), lin_vel, self.ang_vel)
