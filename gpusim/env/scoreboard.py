"""Rewards, and running totals for the log that stay on the device until they are asked for."""

import math
from typing import Any

import torch
from torch import Tensor

from gpusim.env.terms import Term
from gpusim.errors import GpusimError


class Scoreboard:
    def __init__(self, terms: dict[str, Term], env: Any) -> None:
        for term in terms.values():  # those of zero weight too: a mistake must not hide there
            term.probe(env)
        self._terms = {name: term for name, term in terms.items() if term.weight}
        if not self._terms:
            raise GpusimError("task.rewards must have a term whose weight isn't zero.")
        self._config, self._dt = env.config, env.dt
        self._weights = env.memory.constant([term.weight * env.dt for term in self._terms.values()])
        self._return = env.memory.zeros("return")
        self._term_totals = env.memory.scratch(len(self._terms))
        self._episode_totals = env.memory.scratch(6)

    def reward(self, env: Any, terminated: Tensor, diverged: Tensor) -> Tensor:
        values = torch.stack([term(env).float() for term in self._terms.values()])
        values.masked_fill_(diverged, 0.0)
        self._term_totals += values.T
        reward = self._weights @ values
        if self._config.clip_reward:
            reward.clamp_(min=0.0)
        return reward.sub_((terminated ^ diverged).float(), alpha=self._config.fall_penalty)

    def count(
        self, reward: Tensor, steps: Tensor, done: Tensor, fell: Tensor, diverged: Tensor
    ) -> None:
        ended = done.float()
        self._return += reward
        rows = [torch.ones_like(ended), ended, fell, diverged, self._return * ended, steps * ended]
        self._episode_totals += torch.stack(rows).T

    def reset(self, mask: Tensor) -> None:
        self._return.masked_fill_(mask, 0.0)

    def pop_log(self) -> dict[str, float]:
        """Means since the last call. Rewards are weighted, and per second."""
        steps, episodes, fell, diverged, returns, lengths = _pop_sums(self._episode_totals)
        log = {"episode/diverged": diverged}
        if episodes:
            log["episode/return"] = returns / episodes
            log["episode/seconds"] = lengths / episodes * self._dt
            log["episode/survival"] = 1 - fell / episodes
        totals = _pop_sums(self._term_totals)
        for (name, term), total in zip(self._terms.items(), totals, strict=True):
            if not math.isfinite(total):
                raise GpusimError(f"{term.key} returned NaN or infinity for a healthy env.")
            log[f"reward/{name}"] = term.weight * total / max(steps, 1)
        return log


def _pop_sums(totals: Tensor) -> list[float]:
    sums = totals.sum(0, dtype=torch.float64).tolist()
    totals.zero_()
    return sums
