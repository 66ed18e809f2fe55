"""Run a program on rows of floats."""

import torch

from gpusim import codegen
from gpusim.runtime import Kernel
from gpusim.runtime.buffer import zero_rows

ROWS, CPU = codegen.Rows("rows"), torch.device("cpu")


def run(program, values, lanes, **arrays):
    """`values` is (rows, envs). Returns those rows as the program leaves them."""
    height, envs = values.shape
    rows = zero_rows((height,), envs, torch.float32, CPU)
    rows[:, :envs] = values
    Kernel("a test", codegen.render(program, lanes), {"rows": rows, **arrays}, envs, CPU)()
    return rows[:, :envs]
