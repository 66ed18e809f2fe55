"""Metrics: values for the log and for evaluation, which the policy is neither shown nor paid."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from gpusim.env.caller import Caller
from gpusim.env.terms import MetricTerm

if TYPE_CHECKING:
    from gpusim.env.env import Env


class Metrics:
    """One that has memory runs in every step. The others cost nothing until they are asked for."""

    def __init__(self, env: "Env", terms: Mapping[str, MetricTerm], caller: Caller) -> None:
        self._terms, self._caller = terms, caller
        self._kept: dict[str, Tensor] = {}
        self._calls: dict[str, Callable[[], Tensor]] = {}
        for name, term in terms.items():
            caller.require_values(term, caller.run(term))
            if env.memory.of(term.key):
                self._calls[name] = caller.bind(term)[0]
                self._kept[name] = env.memory.zeros(f"metrics/{name}")

    def update(self) -> None:
        for name, call in self._calls.items():
            self._kept[name].copy_(call())

    def values(self) -> dict[str, Tensor]:
        found = {
            name: self._kept[name] if name in self._kept else self._caller.run(term)
            for name, term in self._terms.items()
        }
        return {name: value.to(torch.float32, copy=True) for name, value in found.items()}
