"""The weighted sum of the reward terms, and each term's running total for the log."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from gpusim.env.core import EnvCore
from gpusim.env.kinds.episodes import pop_sums
from gpusim.env.terms.runner import TermRunner
from gpusim.env.terms.schedules import points
from gpusim.env.terms.tables import RewardTerm
from gpusim.errors import GpusimError


class Rewards:
    def __init__(self, env: EnvCore, terms: Mapping[str, RewardTerm], runner: TermRunner) -> None:
        # Those of zero weight run too, as their weight may be set later.
        self._calls = [runner.bind_values(term)[0] for term in terms.values()]
        self._weights = [runner.number(term, "weight") for term in terms.values()]
        if not any(weight for term in terms.values() for weight in points(term.weight)):
            raise GpusimError("task.rewards must have a term whose weight isn't zero.")
        config, self._terms = env.config, terms
        self._period = env.dt if config.reward_per_second else 1.0
        self._clip, self._fall_penalty = config.clip_reward, config.fall_penalty
        self._last = env.memory.scratch(len(terms))
        self._totals = env.memory.scratch(len(terms))

    def compute(self, fell: Tensor, diverged: Tensor) -> Tensor:
        values = torch.stack([call().to(torch.float32, copy=True) for call in self._calls], 1)
        weights = torch.stack([weight.tensors() for weight in self._weights])
        weighted = torch.where(diverged[:, None] | (weights == 0.0), 0.0, values * weights)
        self._last.copy_(weighted)
        self._totals += weighted
        reward = weighted.sum(1) * self._period
        if self._clip:
            reward = reward.clamp(min=0.0)
        return reward - fell * self._fall_penalty

    def last(self) -> dict[str, Tensor]:
        return dict(zip(self._terms, (self._last * self._period).unbind(1), strict=True))

    def pop_log(self, steps: float) -> dict[str, float]:
        """Each term's weighted mean over these steps, in the weights' unit of time."""
        log = {}
        totals = zip(self._terms.items(), self._weights, pop_sums(self._totals), strict=True)
        for (name, term), weight, total in totals:
            if not math.isfinite(total):
                raise GpusimError(f"{term.key} returned NaN or infinity for a healthy env.")
            if weight.changes or weight.value():
                log[f"reward/{name}"] = total / max(steps, 1)
        return log
