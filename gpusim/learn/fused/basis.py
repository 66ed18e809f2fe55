"""Vectors as the sums and differences of their mirrored pairs.

The mirror keeps the sums, the even part, and negates the differences, the odd part. A layer whose
weights are tied to their mirror image maps even to even and odd to odd. So in this basis it is
two blocks of a quarter the size: half the arithmetic. The basis is orthonormal.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpusim.env.mirror import Reflection
from gpusim.learn.fused import kernels
from gpusim.runtime.plans.blocks import Block
from gpusim.runtime.plans.calls import Call, padded


@dataclass(frozen=True)
class SparseMap:
    """Each result is a weighted sum of two entries. Both arrays have the shape (2, *results)."""

    places: np.ndarray
    weights: np.ndarray

    @staticmethod
    def picking(places: ArrayLike, weights: ArrayLike | None = None) -> "SparseMap":
        first = np.ones(np.size(places)) if weights is None else np.array(weights)
        return SparseMap(np.array([places, places], int), np.stack([first, 0 * first]))

    @staticmethod
    def joined(maps: Sequence["SparseMap"]) -> "SparseMap":
        places = np.hstack([part.places.reshape(2, -1) for part in maps])
        return SparseMap(places, np.hstack([part.weights.reshape(2, -1) for part in maps]))

    def padded_to(self, columns: int) -> "SparseMap":
        """With zeros along the last axis."""
        widths = [(0, 0)] * (self.places.ndim - 1) + [(0, columns - self.places.shape[-1])]
        return SparseMap(np.pad(self.places, widths), np.pad(self.weights, widths))

    def transposed(self) -> "SparseMap":
        return SparseMap(self.places.swapaxes(1, 2), self.weights.swapaxes(1, 2))

    def call(self, source: Block, out: Block, rows: int = 1) -> Call:
        places = np.ascontiguousarray(self.places.reshape(2, -1), np.int32)
        weights = np.ascontiguousarray(self.weights.reshape(2, -1), np.float32)
        tables, terms = map(Block.of, (places, weights)), 1 + bool(weights[1].any())
        return kernels.mix(places.shape[1], rows, source, *tables, out, terms=terms)


class Part:
    """The even or the odd coordinates. In a row of activations they begin at `start`."""

    def __init__(self, mirror: Reflection, parity: int, start: int) -> None:
        order, signs = np.array(mirror.order), parity * np.array(mirror.signs)
        entries = np.arange(len(order))
        firsts = entries[(order > entries) | ((order == entries) & (signs > 0))]
        seconds = order[firsts]
        weight = np.where(seconds == firsts, 1.0, math.sqrt(0.5))
        other = np.where(seconds == firsts, 0.0, weight * signs[firsts])
        self.size, self.start = len(firsts), start
        self.from_plain = SparseMap(np.stack([firsts, seconds]), np.stack([weight, other]))
        # For each plain entry: the coordinate that it is part of, and its weight in that.
        self.coordinate, self.weight = np.zeros(len(order), int), np.zeros(len(order))
        for places, weights in ((seconds, other), (firsts, weight)):
            self.coordinate[places], self.weight[places] = np.arange(self.size), weights


class Basis:
    """Without a mirror there is only an even part, which is the plain vector.

    In a row of activations the even part is followed by a 1, which carries the next layer's bias.
    """

    def __init__(self, size: int, mirror: Reflection | None = None) -> None:
        self.size = size
        even = Part(mirror or Reflection.of_signs(*[1.0] * size), 1, 0)
        self.parts, self.width = [even], padded(even.size + 1)
        if mirror:
            self.parts.append(odd := Part(mirror, -1, self.width))
            self.width += padded(max(odd.size, even.size))
        self.is_plain = even.size == size

    def from_plain(self, one: bool) -> SparseMap:
        """With `one`, the plain vector is followed by a 1 too."""
        even, *odd = (part.from_plain for part in self.parts)
        if one:
            even = SparseMap.joined([even, SparseMap.picking([self.size])])
        return SparseMap.joined([even.padded_to(self.parts[1].start), *odd]).padded_to(self.width)

    def to_plain(self) -> SparseMap:
        places = np.stack([part.start + part.coordinate for part in self.parts])
        return SparseMap(places, np.stack([part.weight for part in self.parts]))


def matrix_block(outputs: Part, inputs: Part, plain_inputs: int) -> SparseMap:
    """From a tied matrix to one of its blocks, of shape (outputs, inputs).

    The two rows of a pair are mirror images, so the first of them is enough.
    """
    rows, weights = outputs.from_plain.places[0, :, None], outputs.from_plain.weights[0, :, None]
    columns = inputs.from_plain
    return SparseMap(
        rows * plain_inputs + columns.places[:, None], columns.weights[:, None] / weights
    )


def plain_matrix(
    outputs: Basis, inputs: Basis, layouts: Sequence[tuple[int, int, int]]
) -> SparseMap:
    """From the blocks to the matrix. A layout is a block's start and its two strides."""
    places = np.zeros((2, outputs.size, inputs.size), int)
    weights = np.zeros(places.shape)
    for k, (rows, columns) in enumerate(zip(outputs.parts, inputs.parts, strict=True)):
        start, down, across = layouts[k]
        weights[k] = np.outer(rows.weight, columns.weight)
        place = start + rows.coordinate[:, None] * down + columns.coordinate * across
        places[k] = np.where(weights[k] != 0, place, 0)
    return SparseMap(places, weights)
