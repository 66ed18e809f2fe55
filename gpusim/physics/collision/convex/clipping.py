"""The part of one convex polygon that lies over another, and four corners that span it.

Which four MuJoCo keeps depends on the order in which it holds them, so this takes the same steps:
Sutherland and Hodgman's clipping, and then a greedy walk. All lanes go through the slots of a
polygon together, and a corner that is cut off leaves its slot empty.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gpusim.codegen import (
    Array,
    Cell,
    Index,
    Mask,
    Scalar,
    absolute,
    break_unless,
    clamp,
    loop,
    maximum,
    negate,
    plus,
    to_real,
    when,
    where,
)
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.convex.hulls import MOST_CORNERS, Span
from gpusim.physics.collision.touch import FAR

_MOST_SLOTS = 2 * MOST_CORNERS + 1
_ROUNDING = 1e-7  # m by which a point may be outside
_SAME_POINT = 1e-6  # m
_CLEARLY = 1.0002  # how much a squared area must gain, or rounding would pick among equals


@dataclass(frozen=True)
class _CornerSlot:
    pos: Vec3 = Vec3()
    rank: Scalar = FAR  # FAR if it is empty. `Polygon.keep` numbers the others.

    @staticmethod
    def of(pos: Vec3, filled: Mask) -> "_CornerSlot":
        return _CornerSlot(pos, where(filled, 0.0, FAR))

    @property
    def filled(self) -> Mask:
        return self.rank < FAR


class Polygon:
    """It may be an edge, with two corners."""

    def __init__(self, corner: Callable[[Scalar], Vec3], rows: Span, wanted: Mask) -> None:
        self._slots, self._size = Array.empty(_CornerSlot(), _MOST_SLOTS), Cell[Index](0)
        for row, present in rows.each(wanted, MOST_CORNERS):
            self._append(_CornerSlot.of(corner(row), present))

    def _append(self, slot: _CornerSlot) -> None:
        self._slots[self._size.value] = slot
        self._size.value = plus(self._size.value, 1)

    def clip(self, corner: Callable[[Scalar], Vec3], rows: Span, up: Vec3, wanted: Mask) -> None:
        """To a window whose corners run clockwise about `up`."""
        previous = Cell(corner(rows.first))
        for row, present in rows.each(wanted, MOST_CORNERS):
            following = where(row + 1.0 < rows.first + rows.count, row + 1.0, rows.first)
            start, end = previous.value, corner(following)
            self._cut(start, (end - start).cross(up).unit(), present)
            previous.value = end

    def _cut(self, base: Vec3, inwards: Vec3, wanted: Mask) -> None:
        """A side that comes back in gives two corners, so one of them waits for the next slot."""
        size, waiting = self._size.value, Cell(_CornerSlot())
        for k, start, end in self._sides():
            before, after = (inwards.dot(own.pos - base) for own in (start, end))
            is_side, inside = wanted & start.filled & end.filled, after > -_ROUNDING
            crosses = is_side & (where(inside, -1.0, 1.0) * (before + _ROUNDING) > 0.0)
            share = clamp(before / where(crosses, before - after, 1.0), 0.0, 1.0)
            kept = _CornerSlot.of(end.pos, is_side & inside)
            crossing = _CornerSlot.of(start.pos + (end.pos - start.pos) * share, crosses)
            given, left = where(crosses, (crossing, kept), (kept, _CornerSlot()))
            held = waiting.value
            given, waiting.value = where(held.filled, (held, given), (given, left))
            self._slots[k] = where(wanted, given, self._slots[k])
        for _ in when(waiting.value.filled):
            self._slots[size], self._size.value = waiting.value, plus(size, 1)

    def _sides(self) -> Iterator[tuple[Index, _CornerSlot, _CornerSlot]]:
        """For each slot, the next one, and the last filled one before that."""
        size = self._size.value
        self._slots[size] = _CornerSlot()
        first, latest = Cell(self._slots[0]), Cell(self._slots[0])
        for k in loop(size):
            closes = to_real(k) + 1.0 >= to_real(size)
            end = where(closes, first.value, self._slots[plus(k, 1)])
            yield k, latest.value, end
            first.value = where(first.value.filled, first.value, end)
            latest.value = where(end.filled, end, latest.value)

    def keep(self, base: Vec3, up: Vec3, height: Scalar) -> Scalar:
        """Only the distinct corners less than `height` above `base`. Gives their number."""
        count, ends = Cell[Scalar](0.0), Cell([Vec3(FAR, FAR, FAR)] * 2)
        for k in loop(self._size.value):
            slot, rank = self._slots[k], count.value
            kept = slot.filled & ((slot.pos - base).dot(up) < height)
            for end in ends.value:
                kept &= (slot.pos - end).dot(slot.pos - end) > _SAME_POINT**2
            self._slots[k] = _CornerSlot(slot.pos, where(kept, rank, FAR))
            first = where(rank < 0.5, slot.pos, ends.value[0])
            ends.value, count.value = where(
                kept, ([first, slot.pos], rank + 1.0), (ends.value, rank)
            )
        return count.value

    def widest_quad(self, count: Scalar) -> list[Vec3]:
        """Of the `count` corners that `keep` has left. With fewer than four, the last repeats.

        The corners a, b, c and d walk on while that gains area: d by one, then c and b as far as
        they can, and then d again. Where d gains nothing, a moves on by one.
        """
        best = Cell[tuple[Scalar, list[Scalar]]]((-1.0, [0.0, 1.0, 2.0, 3.0]))
        walkers, turn = Cell[list[Scalar]]([0.0, 1.0, 2.0, 2.0]), Cell[Scalar](3.0)
        for _ in loop(12 * _MOST_SLOTS):
            ranks, whose = walkers.value, turn.value
            active = (count > 4.0) & (ranks[0] < count)
            if break_unless(active):
                break
            a, b, c, d = tried = [
                where(absolute(whose - float(k)) < 0.5, rank + 1.0, rank) if k else rank
                for k, rank in enumerate(ranks)
            ]
            wrapped = [where(rank < count, rank, rank - count) for rank in tried]
            p, q, r, s = self._pick(wrapped)
            area = (p - r).cross(q - s).dot((p - r).cross(q - s))
            gains = active & (b < c) & (c < d) & (d < a + count) & (area > best.value[0])
            best.value = where(gains, (area * _CLEARLY, wrapped), best.value)
            restarts = negate(gains) & (whose > 2.5)
            pushed = [ranks[0] + 1.0]
            for rank in ranks[1:]:
                pushed.append(maximum(rank, pushed[-1] + 1.0))
            walkers.value = where(gains, tried, where(restarts, pushed, ranks))
            after_loss = where(absolute(whose - 2.0) < 0.5, 1.0, 3.0)
            turn.value = where(gains, where(whose > 2.5, 2.0, whose), after_loss)
        return self._pick(best.value[1])

    def _pick(self, ranks: Sequence[Scalar]) -> list[Vec3]:
        picked = Cell([Vec3()] * len(ranks))
        for k in loop(self._size.value):
            slot, earlier = self._slots[k], zip(ranks, picked.value, strict=True)
            picked.value = [where(slot.rank <= rank, slot.pos, pos) for rank, pos in earlier]
        return picked.value
