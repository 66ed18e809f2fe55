"""How `gpusim play` shows a command term."""

from collections.abc import Callable
from typing import Any

from gpusim.env.declaration import Channel, Display, F, Function, declaration_of, declare

__all__ = ["Channel", "display_of", "displayed"]


def displayed(*fields: Any, **named: Any) -> Callable[[F], F]:
    return declare(display=Display(*fields, **named))


def display_of(function: Function) -> Display:
    return declaration_of(function).display
