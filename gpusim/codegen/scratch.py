"""Where a program's local arrays lie: on the stack, or in scratch memory that a thread borrows.

A list has room for far more entries than it usually holds. In scratch memory, room that is never
used costs nothing, and the arrays of one list are interleaved, so that an entry is contiguous.
"""

from collections import defaultdict
from collections.abc import Iterable

from gpusim.codegen.program import Extent, Parameter, Storage

SCRATCH = Parameter("scratch", "flat", "u8")
LAST_SLOT = 1  # the byte of a slot that is set if no other follows it
_STACK_BYTES = 2**18  # a thread may have as little as 2 MB, and spilled registers need some
_ALIGNMENT = 64  # bytes, of the widest SIMD register


class Scratch:
    """The longest of `arrays`, as few as leave the rest room on the stack."""

    def __init__(self, arrays: Iterable[Storage], lanes: int) -> None:
        lists: dict[Extent, list[Storage]] = defaultdict(list)
        for array in arrays:
            if array.constants is None:
                lists[array.extent].append(array)
        floats = {extent: extent.length(lanes) * len(own) for extent, own in lists.items()}
        self.local_floats = left = sum(floats.values())
        self._lanes = lanes
        self._lists: list[list[Storage]] = []
        for extent in sorted(lists, key=lambda extent: -extent.length(lanes)):
            if 4 * left * lanes > _STACK_BYTES:
                self._lists.append(lists[extent])
                left -= floats[extent]
        self._places = {array: k for k, own in enumerate(self._lists) for array in own}

    def __contains__(self, array: Storage) -> bool:
        return array in self._places

    @property
    def bytes(self) -> int:
        """For one thread. An entry's ints come last, and are padded to a whole register."""
        total = 0
        for own in self._lists:
            widths = [4 if array.kind == "int" else 4 * self._lanes for array in own]
            total += _round_up(sum(widths), 4 * self._lanes) * own[0].extent.length(self._lanes)
        return _round_up(total, _ALIGNMENT)

    def element(self, array: Storage, name: str, index: str) -> str:
        if array in self._places:
            return f"lists.list{self._places[array]}[{index}].{name}"
        return f"{name}[{index}]"

    def declaration(self, names: dict[Storage, str]) -> list[str]:
        """`codegen.entry` defines `BORROW`, which is a local variable on CUDA."""
        if not self._lists:
            return []
        lines = ["struct Lists {"]
        for k, own in enumerate(self._lists):
            ordered = sorted(own, key=lambda array: array.kind == "int")
            members = " ".join(f"{array.kind} {names[array]};" for array in ordered)
            lines.append(f"struct {{ {members} }} list{k}[{own[0].extent.length(self._lanes)}];")
        return [*lines, "};", f'static_assert(sizeof(Lists) <= {self.bytes}, "");', "BORROW;"]


def slot_bytes(scratch_bytes: int) -> int:
    """What each thread needs: flags, the first of which says that it is taken, and its lists."""
    return scratch_bytes + _ALIGNMENT


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
