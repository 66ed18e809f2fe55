"""Observation groups: their terms side by side, scaled, with noise and history."""

from typing import Any

import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.env.memory import Memory
from gpusim.env.terms import Term


class Group:
    """With a history of h, an observation is h frames side by side, the oldest first."""

    def __init__(self, name: str, terms: dict[str, Term], history: int, env: Any) -> None:
        self.terms, self.history = terms, history
        memory: Memory = env.memory
        self.sizes = {key: term.probe(env, (1, 2))[0].numel() for key, term in terms.items()}
        columns = [term for key, term in terms.items() for _ in range(self.sizes[key])]
        self._scale = memory.constant([term.scale for term in columns])
        noise = [term.noise * term.scale for term in columns]
        self._noise = memory.constant(noise) if any(noise) else None
        self._frames = memory.zeros(f"frames/{name}", history, len(columns))

    def draw_noise(self, memory: Memory) -> Tensor | None:
        if self._noise is None:
            return None
        return memory.uniform(len(self._noise), -self._noise, self._noise)

    def _frame(self, values: dict[str, Tensor], noise: Tensor | None) -> Tensor:
        rows = [values[key].reshape(len(values[key]), -1).T for key in self.terms]
        frame = torch.cat(rows).T * self._scale
        return frame if noise is None else frame.add_(noise)

    def advance(self, values: dict[str, Tensor], noise: Tensor | None) -> Tensor:
        """The observation with a new frame."""
        frame = self._frame(values, noise)
        if self.history == 1:
            return frame
        self._frames.copy_(self._frames.roll(-1, 1))
        self._frames[:, -1] = frame
        return self._frames.flatten(1).clone()

    def restart(self, values: dict[str, Tensor], noise: Tensor | None, fresh: Tensor) -> None:
        """Replace the newest frame; and in `fresh` envs, all the others too."""
        frame = self._frame(values, noise)
        self._frames[:, -1] = frame
        if self.history > 1:
            assign(self._frames, frame[:, None], fresh)

    def current(self) -> Tensor:
        return self._frames.flatten(1).clone(memory_format=torch.contiguous_format)


class Observer:
    def __init__(
        self, groups: dict[str, dict[str, Term]], history: dict[str, int], env: Any
    ) -> None:
        self.groups = {
            name: Group(name, terms, history.get(name, 1), env) for name, terms in groups.items()
        }

    def evaluate(self, env: Any) -> dict[str, dict[str, Tensor]]:
        """Every term's value. One that two groups share is computed once."""
        known: list[tuple[Term, Tensor]] = []

        def value(term: Term) -> Tensor:
            for other, result in known:
                if other.function is term.function and other.params == term.params:
                    return result
            known.append((term, term(env).float()))
            return known[-1][1]

        return {
            name: {key: value(term) for key, term in group.terms.items()}
            for name, group in self.groups.items()
        }

    def draw_noise(self, memory: Memory) -> dict[str, Tensor | None]:
        return {name: group.draw_noise(memory) for name, group in self.groups.items()}

    def advance(self, env: Any, noise: dict[str, Tensor | None]) -> dict[str, Tensor]:
        values = self.evaluate(env)
        return {name: g.advance(values[name], noise[name]) for name, g in self.groups.items()}

    def restart(self, env: Any, noise: dict[str, Tensor | None], fresh: Tensor) -> None:
        values = self.evaluate(env)
        for name, group in self.groups.items():
            group.restart(values[name], noise[name], fresh)

    def current(self) -> dict[str, Tensor]:
        return {name: group.current() for name, group in self.groups.items()}
