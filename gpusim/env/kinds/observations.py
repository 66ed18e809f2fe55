"""Observation groups: their terms side by side, scaled, with noise and history."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor

from gpusim.backends.devices import require_room
from gpusim.backends.simulator import assign
from gpusim.env.base import Observations
from gpusim.env.core import EnvCore
from gpusim.env.state.term_memory import TermMemory
from gpusim.env.terms.runner import TermRunner
from gpusim.env.terms.tables import ObservationTerm

_COPIES = 6  # of a group: its frames, their final ones, and two steps' results


@dataclass(frozen=True, eq=False)
class ObservationCall:
    """A term's call. Terms with the same function and parameters have one between them."""

    term: ObservationTerm
    call: Callable[[], Tensor]
    size: int


class ObservationGroup:
    """With a history of h, an observation is h frames side by side, the oldest first."""

    def __init__(
        self,
        name: str,
        terms: dict[str, ObservationTerm],
        sources: dict[str, ObservationCall],
        history: int,
        memory: TermMemory,
    ) -> None:
        self.terms, self.history, self.sources, self._memory = terms, history, sources, memory
        self.sizes = {key: source.size for key, source in sources.items()}
        width = sum(self.sizes.values())
        _require_room(name, history, 4 * _COPIES * width, memory)
        self._scales = memory.constant([term.scale for term in terms.values()])
        self._noises = memory.constant([term.noise for term in terms.values()])
        self._frames = memory.zeros(f"frames/{name}", history, width)
        self._final = memory.scratch(history, width)

    def _frame(self, values: Mapping[ObservationCall, Tensor]) -> Tensor:
        parts = []
        for i, (key, source) in enumerate(self.sources.items()):
            value = values[source]
            if self.terms[key].noise:
                value = value + self._memory.uniform(source.size, -1.0, 1.0) * self._noises[i]
            parts.append(value * self._scales[i])
        return torch.cat(parts, 1)

    def _with(self, frame: Tensor) -> Tensor:
        """The frames, less the oldest, and then this one."""
        newest = frame[:, None]
        return newest if self.history == 1 else torch.cat([self._frames[:, 1:], newest], 1)

    def finish(
        self, values: Mapping[ObservationCall, Tensor], mask: Tensor, diverged: Tensor
    ) -> None:
        frames = self._with(self._frame(values)).masked_fill(diverged[:, None, None], 0.0)
        assign(self._final, frames, mask)

    def advance(self, values: Mapping[ObservationCall, Tensor], fresh: Tensor) -> None:
        frame = self._frame(values)
        self._frames.copy_(self._with(frame))
        if self.history > 1:
            assign(self._frames, frame[:, None], fresh)

    def amend(self, values: Mapping[ObservationCall, Tensor], mask: Tensor) -> None:
        assign(self._frames[:, -1], self._frame(values), mask)

    def command_columns(self) -> list[bool]:
        flags = [term.declared.columns == "command" for term in self.terms.values()]
        sized = zip(flags, self.sizes.values(), strict=True)
        return [flag for flag, size in sized for _ in range(size)] * self.history

    def current(self) -> Tensor:
        return self._frames.flatten(1)

    def final(self, done: Tensor) -> Tensor:
        return torch.where(done[:, None], self._final.flatten(1), self.current())


def _require_room(name: str, history: int, frame_bytes: int, memory: TermMemory) -> None:
    key, each = f"task.history.{name}", memory.num_envs * frame_bytes
    if history > 1:
        require_room(
            f"{key}={history} for {memory.num_envs:,} envs",
            history * each,
            memory.device,
            lambda room: f"{key}={max(1, room // each)}, or fewer envs",
        )


class Observer:
    """A term's memory advances once per step, on the state that the policy is shown."""

    def __init__(
        self, env: EnvCore, groups: Mapping[str, dict[str, ObservationTerm]], runner: TermRunner
    ) -> None:
        self._memory = env.memory
        self.sources: list[ObservationCall] = []
        self.groups: dict[str, ObservationGroup] = {}
        for name, terms in groups.items():
            sources = {key: self._source(term, runner) for key, term in terms.items()}
            history = env.config.history.get(name, 1)
            self.groups[name] = ObservationGroup(name, terms, sources, history, env.memory)

    def _source(self, term: ObservationTerm, runner: TermRunner) -> ObservationCall:
        for source in self.sources:
            if source.term.function is term.function and source.term.values == term.values:
                runner.share(source.term, term)
                return source
        self.sources.append(ObservationCall(term, *runner.bind_values(term, columns=True)))
        return self.sources[-1]

    def _evaluate(self, remember: bool) -> dict[ObservationCall, Tensor]:
        values = {}
        for source in self.sources:
            with nullcontext() if remember else self._memory.protected(source.term.key):
                # A copy, as the term may have returned its memory.
                value = source.call().to(torch.float32, copy=not remember)
                values[source] = value.reshape(self._memory.num_envs, source.size)
        return values

    def finish(self, mask: Tensor, diverged: Tensor) -> None:
        """Keep the last observation of the episodes that have ended, before their reset."""
        values = self._evaluate(remember=False)
        for group in self.groups.values():
            group.finish(values, mask, diverged)

    def advance(self, fresh: Tensor) -> None:
        """Add a frame. The `fresh` envs, whose episode is new, get it as their whole history."""
        values = self._evaluate(remember=True)
        for group in self.groups.values():
            group.advance(values, fresh)

    def amend(self, mask: Tensor) -> None:
        """Replace the newest frame, after the state has been changed between two steps."""
        values = self._evaluate(remember=False)
        for group in self.groups.values():
            group.amend(values, mask)

    def current(self) -> Observations:
        """Views, which the next step overwrites."""
        return {name: group.current() for name, group in self.groups.items()}

    def final(self, done: Tensor) -> Observations:
        return {name: group.final(done) for name, group in self.groups.items()}
