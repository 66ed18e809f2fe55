"""One stream of random numbers per env, which kernels and PyTorch draw from alike."""

import hashlib
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from gpusim import codegen
from gpusim.codegen.expr import pure
from gpusim.codegen.random import WORDS_PER_BLOCK, random_block
from gpusim.runtime.buffer import by_env, row_length, zero_rows
from gpusim.runtime.kernel import Kernel
from gpusim.runtime.occupancy import simd_lanes


class Generator:
    """A draw depends on the seed, the env's number and how much that env has drawn before.

    So it is the same on every device, and whatever the number of envs or threads.
    """

    def __init__(self, num_envs: int, device: torch.device, seed: int) -> None:
        self.num_envs, self.device = num_envs, device
        self.key = torch.zeros(1, dtype=torch.int64, device=device)
        self._drawn_rows = zero_rows((), num_envs, torch.int64, device)
        self.drawn = by_env(self._drawn_rows, num_envs)  # in blocks of Philox
        self.traced_words: Callable[[int], Tensor] | None = None  # a tracer's stand-in for `words`
        self.seed(seed)

    @property
    def arrays(self) -> dict[str, Tensor]:
        """For a kernel that draws: a flat `key`, and the row `drawn`."""
        return {"key": self.key, "drawn": self._drawn_rows}

    def seed(self, seed: int) -> None:
        self.key.fill_((int(seed) + 2**63) % 2**64 - 2**63)
        self.drawn.zero_()

    def words(self, columns: int) -> Tensor:
        """(envs, columns) of int32, with every bit random."""
        if self.traced_words:
            return self.traced_words(columns)
        blocks = -(-columns // WORDS_PER_BLOCK)
        shape = (blocks * WORDS_PER_BLOCK, row_length(self.num_envs))
        rows = torch.empty(shape, dtype=torch.int32, device=self.device)
        self._kernel.bind("words", rows)
        self._kernel(blocks)
        return by_env(rows[:columns], self.num_envs)

    def uniform(self, columns: int) -> Tensor:
        """(envs, columns) in [0, 1), on a grid of 2^24 values."""
        return (self.words(columns) >> 8).float().mul_(2.0**-24).add_(0.5)

    def normal(self, columns: int) -> Tensor:
        """(envs, columns), by Box and Muller's transform."""
        pairs = -(-columns // 2)
        unit = self.uniform(2 * pairs)
        radius = (1.0 - unit[:, :pairs]).log_().mul_(-2.0).sqrt_()
        angle = unit[:, pairs:] * (2 * torch.pi)
        return torch.cat([radius * angle.cos(), radius * angle.sin()], 1)[:, :columns]

    def get_state(self) -> Tensor:
        return torch.cat([self.key, self.drawn])

    def set_state(self, state: Tensor) -> None:
        """Takes `get_state`, or the bytes of a `torch.Generator`'s state, which give a new seed."""
        if state.dtype == torch.uint8:
            self.seed(int.from_bytes(hashlib.sha256(state.cpu().numpy().tobytes()).digest()[:8]))
        else:
            self.key.copy_(state[:1])
            self.drawn.copy_(state[1:])

    @cached_property
    def _kernel(self) -> Kernel:
        with codegen.trace() as program:
            blocks, rows = codegen.argument("blocks"), codegen.Rows("words", "i32")
            key, counter = codegen.Flat("key", "i64").load(0), codegen.Rows("drawn", "i64")
            drawn = counter.load_number(0)
            for block in codegen.loop(blocks):
                first = pure("mul", block, WORDS_PER_BLOCK, kind="int")
                for k, word in enumerate(random_block(key, drawn, block)):
                    rows.store(pure("add", first, k, kind="int"), word)
            counter.store(0, drawn + blocks)
        source = codegen.render(program, simd_lanes(self.device))
        arrays = self.arrays | {"words": zero_rows((), self.num_envs, torch.int32, self.device)}
        return Kernel("random numbers", source, arrays, self.num_envs, self.device)
