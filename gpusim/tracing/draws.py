"""`torch.rand` and its kin, drawn from the env's generator in a kernel and in PyTorch alike."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gpusim.runtime.random import Generator
from gpusim.runtime.torch_internals import DispatchMode, named_arguments


def is_random(func: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in func.tags


def draw_per_env(random: Generator, func: Any, args: Sequence[Any], kwargs: Any) -> Tensor | None:
    """The result of a random ATen operation, if its first axis is the envs' and it is covered."""
    name = func.overloadpacket.__name__
    given = named_arguments(func, args, kwargs)
    tensors = [value for value in given.values() if isinstance(value, Tensor)]
    shape = (
        given["size"] if "size" in given else torch.broadcast_shapes(*(t.shape for t in tensors))
    )
    sampler = _SAMPLERS.get(name.removesuffix("_").removesuffix("_like"))
    if not sampler or list(shape[:1]) != [random.num_envs] or "out" in given:
        return None
    columns = math.prod(shape[1:])
    values = sampler(lambda method: getattr(random, method)(columns).reshape(shape), given)
    if values is None:
        return None
    if name.endswith("_"):
        return args[0].copy_(values)
    usual = tensors[0].dtype if tensors else values.dtype
    return values.to(kwargs.get("dtype") or usual)


def _uniform(draw: Callable[[str], Tensor], given: dict[str, Any]) -> Tensor:
    low, high = given.get("from", 0.0), given.get("to", 1.0)
    return draw("uniform") * (high - low) + low


def _normal(draw: Callable[[str], Tensor], given: dict[str, Any]) -> Tensor:
    return draw("normal") * given.get("std", 1.0) + given.get("mean", 0.0)


def _integers(draw: Callable[[str], Tensor], given: dict[str, Any]) -> Tensor | None:
    low, high = given.get("low", given.get("from", 0)), given.get("high", given.get("to"))
    if not isinstance(high, int) or not 0 < high - low <= 2**31:
        return None
    return ((draw("words").long() & 0xFFFFFFFF) * (high - low) >> 32) + low


def _bernoulli(draw: Callable[[str], Tensor], given: dict[str, Any]) -> Tensor:
    return draw("uniform") < given["p" if "p" in given else "self"]


_SAMPLERS: dict[str, Callable[..., Tensor | None]] = {
    **dict.fromkeys(("rand", "uniform"), _uniform),
    **dict.fromkeys(("randn", "normal"), _normal),
    **dict.fromkeys(("randint", "random"), _integers),
    "bernoulli": _bernoulli,
    "exponential": lambda draw, given: (1 - draw("uniform")).log() / -given.get("lambd", 1.0),
}


class EnvDraws(DispatchMode):
    """Inside, PyTorch's random operations follow `random`, unless they are given a generator."""

    def __init__(self, random: Generator) -> None:
        super().__init__()
        self._random = random

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, device = kwargs or {}, self._random.device
        if not is_random(func) or kwargs.get("generator") or device.type == "meta":
            return func(*args, **kwargs)
        if (drawn := draw_per_env(self._random, func, args, kwargs)) is not None:
            return drawn
        # Any other draw is PyTorch's own, from a seed that the first env draws.
        high, low = self._random.words(2)[0].tolist()
        generators = [torch.default_generator]
        if device.type == "cuda":
            generators.append(torch.cuda.default_generators[device.index])
        states = [generator.get_state() for generator in generators]
        try:
            for generator in generators:
                generator.manual_seed((high << 32) + low % 2**32)
            return func(*args, **kwargs)
        finally:
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)
