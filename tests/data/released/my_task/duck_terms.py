"""A user's terms, written against the second release. Don't update them."""

from torch import Tensor

from gpusim import Env


def height_gap(env: Env) -> Tensor:
    return (env.state.base_height - env.commands["height"][:, 0]).abs()


def widen(env: Env, log: dict[str, float]) -> None:
    low, high = env.get("commands.height.range")
    env.set("commands.height.range", [max(low - 0.002, 0.2), high])
    env.set("commands.forward", [-1.5, 1.5])
    env.set("randomize.friction", [0.5, 1.1])
