"""What PyTorch raises an error for, and a kernel can only flag: a bad index or divisor."""

from collections.abc import Callable
from contextvars import ContextVar

import torch

from gpusim.codegen import Number
from gpusim.errors import GpusimError


class IndexFault(GpusimError, IndexError):
    problem = "used an index that is out of range"


class DivisionFault(GpusimError, ZeroDivisionError):
    problem = "divided an integer by zero"


Fault = type[IndexFault] | type[DivisionFault]

listener: ContextVar[Callable[[Number, Fault], None]] = ContextVar("faults")


def fail_where(mask: Number, fault: Fault) -> None:
    """The kernel goes on with some harmless value, and the error is raised after it."""
    listener.get()(mask, fault)


class Flag:
    """One word on the device, into which a stage's kernels write the number of a fault."""

    def __init__(self, device: torch.device) -> None:
        self.word = torch.zeros(1, dtype=torch.int32, device=device)
        self.faults: list[tuple[str, Fault]] = []
        self._quick = self.word.numpy() if device.type == "cpu" else self.word

    def code(self, culprit: str, fault: Fault) -> int:
        if (culprit, fault) not in self.faults:
            self.faults.append((culprit, fault))
        return self.faults.index((culprit, fault)) + 1

    def check(self) -> None:
        """On a GPU this waits for the device."""
        if code := int(self._quick.item()):
            self.word.zero_()
            culprit, fault = self.faults[code - 1]
            raise fault(f"{culprit} {fault.problem}. With task.fuse=false PyTorch shows the line.")
