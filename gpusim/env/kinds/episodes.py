"""When episodes end, and totals for the log that stay on the device until they are asked for."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from gpusim.env.core import EnvCore
from gpusim.env.terms.runner import TermRunner
from gpusim.env.terms.tables import TerminationTerm

EXPLODED_SPEED = 1e3  # m/s or rad/s in any dof


class Episodes:
    def __init__(self, env: EnvCore) -> None:
        self._env, memory = env, env.memory
        # A tensor, which a kernel reads at run time, so that another length needs no compiling.
        self.time_limit = memory.constant(env.max_episode_steps, torch.int64)
        self.steps, self.terminated, self.truncated = env.steps, env.terminated, env.truncated
        self.diverged = memory.scratch(dtype=torch.bool)
        self._cut_short = memory.zeros("cut_short", dtype=torch.int32, clear=True)  # by `stagger`
        self._return = memory.zeros("return", clear=True)
        self._totals = memory.scratch(6)

    def bind(self, terms: Mapping[str, TerminationTerm], runner: TermRunner) -> None:
        self._calls = [(term, runner.bind_values(term)[0]) for term in terms.values()]

    def find_ends(self) -> None:
        env = self._env
        finite = (env.state.qpos.sum(1) + env.action.sum(1)).abs() < math.inf
        sound = finite & (env.state.qvel.abs().amax(1) < EXPLODED_SPEED)  # NaN fails both
        self.diverged.copy_(~sound)
        failed, timed_out = ~sound, self.steps + self._cut_short >= self.time_limit
        for term, call in self._calls:
            if term.time_out:
                timed_out = timed_out | call().bool()
            else:
                failed = failed | call().bool()
        self.terminated.copy_(failed)
        self.truncated.copy_(timed_out & ~failed)

    def count(self, reward: Tensor) -> None:
        ended = (self.terminated | self.truncated).float()
        self._return += reward
        counts = [torch.ones_like(ended), ended, self.terminated.float(), self.diverged.float()]
        self._totals += torch.stack([*counts, self._return * ended, self.steps * ended], 1)

    def restart(self, mask: Tensor) -> None:
        self.steps.masked_fill_(mask, 0)
        self.terminated.masked_fill_(mask, False)
        self.truncated.masked_fill_(mask, False)

    def stagger(self) -> None:
        left = self._env.max_episode_steps - self.steps
        self._cut_short.copy_(self._env.memory.uniform(1, 0.0, 1.0)[:, 0] * left)

    def pop_log(self) -> tuple[dict[str, float], float]:
        """Means since the last call, and the number of env steps that they cover."""
        steps, *totals = pop_sums(self._totals)
        return episode_log(totals, self._env.dt), steps


def episode_log(totals: Sequence[float], dt: float) -> dict[str, float]:
    """From sums over the episodes that have ended."""
    episodes, terminated, diverged, returns, steps = totals
    log = {"episode/diverged": diverged}
    if episodes:
        log["episode/return"] = returns / episodes
        log["episode/seconds"] = steps / episodes * dt
        log["episode/survival"] = 1 - terminated / episodes
    return log


def pop_sums(totals: Tensor) -> list[float]:
    sums = totals.sum(0, dtype=torch.float64).tolist()
    totals.zero_()
    return sums
