"""Picking joints and bodies by name or by regular expression."""

import re
from collections.abc import Iterable, Mapping, Sequence

from gpusim.errors import unknown

JOINT_ORDER = "Joints keep the model's order; `gpusim export joint_order=[...]` gives another."


def match(kind: str, patterns: Sequence[str], names: Sequence[str]) -> list[int]:
    """The indices, in ascending order, of the names that any of the patterns selects.

    A pattern that is one of the names selects that alone. Any other must match whole names.
    """
    chosen: set[int] = set()
    for pattern in patterns:
        found = [i for i, name in enumerate(names) if name == pattern] or _search(pattern, names)
        if not found:
            raise unknown(kind, pattern, filter(None, names))
        chosen.update(found)
    return sorted(chosen)


def is_reordered(patterns: Sequence[str], chosen: Sequence[str]) -> bool:
    """Whether `patterns` spells out the names that it has chosen, in another order."""
    return sorted(patterns) == sorted(chosen) and list(patterns) != list(chosen)


def _search(pattern: str, names: Sequence[str]) -> list[int]:
    try:
        return [
            i for i, name in enumerate(names) if name and re.fullmatch(pattern, name, re.DOTALL)
        ]
    except re.error:
        return []


def per_joint(
    key: str, value: float | Mapping[str, float] | None, joints: Sequence[str]
) -> dict[str, float]:
    """The joints that a setting covers, each with its value. A later pattern wins."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        return dict.fromkeys(joints, float(value))
    return {
        joints[i]: float(number)
        for pattern, number in value.items()
        for i in match(f"joint in {key}", [pattern], joints)
    }


def listing(names: Iterable[str], most: int = 8) -> str:
    """Names as a message gives them, each once."""
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - most} more" if len(names) > most + 1 else ""
    return ", ".join(names[:most] if more else names) + more


def unused(name: str, taken: set[str]) -> str:
    return unused(f"{name}_", taken) if name in taken else name
