"""A schedule may replace a range, but OmegaConf refuses to merge a dict with a list.

So inside Hydra a schedule of ranges is boxed in a list, and lists replace each other.
"""

import re
from typing import Any

_MARK = "__schedule__"
_IN_AN_OVERRIDE = re.compile(
    r"\{(?=[^{}]*\b(?:steps|seconds)\s*:)[^{}]*\bvalues\s*:\s*\[\s*\[[^{}]*\}"
)


def boxed(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    values = node.get("values")
    is_schedule = "steps" in node or "seconds" in node
    if is_schedule and isinstance(values, list) and values and isinstance(values[0], list):
        return [_MARK, node]
    return {key: boxed(value) for key, value in node.items()}


def boxed_text(value: str) -> str:
    """`boxed`, for the value of an override."""
    return _IN_AN_OVERRIDE.sub(rf"[{_MARK},\g<0>]", value)


def unboxed(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: unboxed(value) for key, value in node.items()}
    return node[1] if isinstance(node, list) and node[:1] == [_MARK] else node
