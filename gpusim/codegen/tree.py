"""Trees of scalars: dataclasses, tuples and lists, nested to any depth."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


def _children(tree: Any) -> Iterable[Any] | None:
    if isinstance(tree, tuple | list):
        return tree
    names = getattr(tree, "__dataclass_fields__", None)
    return None if names is None else [getattr(tree, name) for name in names]


def leaves(tree: Any) -> list[Any]:
    children = _children(tree)
    if children is None:
        return [tree]
    return [leaf for child in children for leaf in leaves(child)]


def rebuild(template: T, values: Iterable[Any]) -> T:
    """A tree shaped like `template` whose leaves are `values`."""
    remaining = iter(values)

    def build(tree: Any) -> Any:
        children = _children(tree)
        if children is None:
            return next(remaining)
        built = [build(child) for child in children]
        return type(tree)(built) if isinstance(tree, tuple | list) else type(tree)(*built)

    return build(template)


def map_leaves(function: Callable[..., Any], first: T, *others: Any) -> T:
    columns = zip(leaves(first), *map(leaves, others), strict=True)
    return rebuild(first, [function(*column) for column in columns])
