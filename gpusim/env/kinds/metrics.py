"""Metrics: values for the log and for evaluation, which the policy is neither shown nor paid."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.env.core import EnvCore
from gpusim.env.kinds.episodes import pop_sums
from gpusim.env.terms.runner import TermRunner
from gpusim.env.terms.tables import MetricTerm


class Metrics:
    """One that has memory, or judges an episode's end, runs in every step.

    The others cost nothing until they are asked for.
    """

    def __init__(self, env: EnvCore, terms: Mapping[str, MetricTerm], runner: TermRunner) -> None:
        self._terms, self._runner = terms, runner
        self._kept: dict[str, Tensor] = {}
        self._stateful: dict[str, Callable[[], Tensor]] = {}
        self._final: dict[str, Callable[[], Tensor]] = {}
        self._totals: dict[str, Tensor] = {}  # of the final ones: episodes, and their values
        for name, term in terms.items():
            runner.require_values(term, runner.run(term))
            if term.when == "end":
                self._final[name], self._totals[name] = runner.bind(term)[0], env.memory.scratch(2)
            elif env.memory.of(term.key):
                self._stateful[name] = runner.bind(term)[0]
            else:
                continue
            self._kept[name] = env.memory.zeros(f"metrics/{name}")

    def update(self) -> None:
        for name, call in self._stateful.items():
            self._kept[name].copy_(call())

    def finish(self, ended: Tensor, diverged: Tensor) -> None:
        for name, call in self._final.items():
            value = torch.where(ended & ~diverged, call().float(), 0.0)
            assign(self._kept[name], value, ended)
            self._totals[name] += torch.stack([ended.float(), value], 1)

    def values(self) -> dict[str, Tensor]:
        found = {
            name: self._kept[name] if name in self._kept else self._runner.run(term)
            for name, term in self._terms.items()
        }
        return {name: value.to(torch.float32, copy=True) for name, value in found.items()}

    def pop_log(self) -> dict[str, float]:
        """The mean over the envs now; or over the episodes that have ended since the last call."""
        log = {}
        for name, value in self.values().items():
            count, total = (
                pop_sums(self._totals[name]) if name in self._final else (1, value.mean())
            )
            if count:
                log[f"metric/{name}"] = float(total) / count
        return log
