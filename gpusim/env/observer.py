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
        self._reach = memory.constant(noise) if any(noise) else None
        self._noise = memory.scratch(len(columns)) if any(noise) else None
        self._frames = memory.zeros(f"frames/{name}", history, len(columns))
        self._final = memory.scratch(history, len(columns))  # before a step's resets
        self._flat, self._flat_final = self._frames.flatten(1), self._final.flatten(1)

    def draw_noise(self, memory: Memory) -> None:
        if self._noise is not None and self._reach is not None:
            self._noise.copy_(memory.uniform(len(self._reach), -self._reach, self._reach))

    def _frame(self, values: dict[str, Tensor]) -> Tensor:
        rows = [values[key].reshape(len(values[key]), -1).T for key in self.terms]
        frame = torch.cat(rows).T * self._scale
        return frame if self._noise is None else frame.add_(self._noise)

    def advance(self, values: dict[str, Tensor], diverged: Tensor) -> None:
        """Make room for a new frame, and keep the observation with it as the final one."""
        if self.history > 1:
            self._frames.copy_(self._frames.roll(-1, 1))
            self._final[:, :-1] = self._frames[:, :-1]
        self._final[:, -1] = self._frame(values)
        self._final.masked_fill_(diverged[:, None, None], 0.0)

    def restart(self, values: dict[str, Tensor], fresh: Tensor) -> None:
        """Replace the newest frame; and in `fresh` envs, all the others too."""
        frame = self._frame(values)
        self._frames[:, -1] = frame
        if self.history > 1:
            assign(self._frames, frame[:, None], fresh)

    def current(self) -> Tensor:
        return self._flat.clone(memory_format=torch.contiguous_format)

    def final(self) -> Tensor:
        return self._flat_final.clone()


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

    def draw_noise(self, memory: Memory) -> None:
        for group in self.groups.values():
            group.draw_noise(memory)

    def advance(self, env: Any, diverged: Tensor) -> None:
        for name, values in self.evaluate(env).items():
            self.groups[name].advance(values, diverged)

    def restart(self, env: Any, fresh: Tensor) -> None:
        for name, values in self.evaluate(env).items():
            self.groups[name].restart(values, fresh)

    def current(self) -> dict[str, Tensor]:
        return {name: group.current() for name, group in self.groups.items()}

    def final(self) -> dict[str, Tensor]:
        return {name: group.final() for name, group in self.groups.items()}
