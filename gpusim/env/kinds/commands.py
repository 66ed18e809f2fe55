"""`env.commands`: what each env is asked to do, drawn anew at a reset and every few seconds."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from gpusim.env.core import EnvCore
from gpusim.env.terms.runner import TermRunner
from gpusim.env.terms.tables import CommandTerm, takes_mask
from gpusim.errors import GpusimError, unknown


class UnknownCommand(GpusimError, KeyError):
    __str__ = GpusimError.__str__  # without the quotes that a KeyError adds


class DrawnCommand:
    """A function of `env` alone is a draw, which is kept in the envs that are due for one.

    A function of `env` and `mask` gives the value at every step, and `mask` says who is due.
    """

    def __init__(self, env: EnvCore, name: str, term: CommandTerm, runner: TermRunner) -> None:
        memory, self._dt, self._steered = env.memory, env.dt, takes_mask(term.function)
        self._due = memory.scratch(dtype=torch.bool)
        arguments = [self._due] if self._steered else []
        self._call, size = runner.bind_values(term, *arguments, columns=True)
        self._seconds = runner.number(term, "seconds") if term.seconds else None
        self._age = memory.zeros(f"commands/{name}/command_age", dtype=torch.int32)
        self.value = memory.zeros(f"commands/{name}/command", size)
        self.held = memory.constant([torch.nan] * size)

    def update(self, fresh: Tensor) -> None:
        due = fresh
        if self._seconds:
            due = fresh | (self._age.add_(1) + 0.5 > self._seconds.tensors() / self._dt)
            self._age.masked_fill_(due, 0)
        self._due.copy_(due)
        value = self._call().float().reshape(self.value.shape)
        if not self._steered:
            value = torch.where(self._due[:, None], value, self.value)
        self.value.copy_(torch.where(self.held.isnan(), value, self.held))


class Commands(Mapping[str, Tensor]):
    """Each command's value, of shape (envs, n), by its name."""

    def __init__(self) -> None:
        self._commands: dict[str, DrawnCommand] = {}

    def bind(self, env: EnvCore, terms: Mapping[str, CommandTerm], runner: TermRunner) -> None:
        for name, term in terms.items():
            self._commands[name] = DrawnCommand(env, name, term, runner)

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._commands:
            raise UnknownCommand(*unknown("command", name, self._commands).args)
        return self._commands[name].value

    def __iter__(self) -> Iterator[str]:
        return iter(self._commands)

    def __len__(self) -> int:
        return len(self._commands)

    def hold(self, values: Sequence[float] | None, name: str = "velocity") -> None:
        """Give every env these values from now on. With None, the term's own draws go on."""
        value, held = self[name], self._commands[name].held
        if values is None:
            held.fill_(torch.nan)
        elif len(values) != len(held):
            raise GpusimError(f"the command {name} has {len(held)} values, not {len(values)}.")
        else:
            value.copy_(held.copy_(torch.tensor(values)))

    def update(self, fresh: Tensor) -> None:
        for command in self._commands.values():
            command.update(fresh)
