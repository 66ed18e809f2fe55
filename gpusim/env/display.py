"""How `gpusim play` shows a command term. A term that says nothing gets a control per value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from torch import Tensor

if TYPE_CHECKING:
    from gpusim.env.env import Env

F = TypeVar("F", bound=Callable[..., Tensor])
Reading = Callable[["Env"], Tensor]  # called between steps


@dataclass(frozen=True)
class Channel:
    """One of a command's values."""

    name: str
    unit: str
    range: tuple[float, float]


@dataclass(frozen=True)
class Display:
    channels: Callable[..., list[Channel]] | None = None  # takes the env and the term's parameters
    measured: Reading | None = None  # what the robot does, in the command's shape
    ghost: Reading | None = None  # (envs, nq): a pose to imitate. The command can't be steered
    point: bool = False  # the command is a place in the world


def displayed(
    channels: Callable[..., list[Channel]] | None = None,
    measured: Reading | None = None,
    ghost: Reading | None = None,
    point: bool = False,
) -> Callable[[F], F]:
    def mark(term: F) -> F:
        term.display = Display(channels, measured, ghost, point)  # type: ignore[attr-defined]
        return term

    return mark


def display_of(term: Callable[..., Tensor]) -> Display:
    return getattr(term, "display", Display())
