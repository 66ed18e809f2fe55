"""Random programs give the same results on floats as when simplified, printed and compiled."""

import math
import operator
import random

import numpy as np
import pytest
import torch
from codegen.compiled import ROWS, run
from numpy.testing import assert_allclose

from gpusim import codegen as cg

ENVS, INPUTS = 48, 4


def run_compiled(program, inputs, lanes):
    """`program` maps a list of scalars to another. `inputs` is (count, envs)."""
    with cg.trace() as traced:
        outputs = program([ROWS.load(row) for row in range(len(inputs))])
        for row, value in enumerate(outputs, len(inputs)):
            ROWS.store(row, value)
    buffer = torch.full((len(inputs) + len(outputs), inputs.shape[1]), math.inf)
    buffer[: len(inputs)] = torch.from_numpy(inputs)
    return run(traced, buffer, lanes)[len(inputs) :].numpy()


def run_on_floats(program, inputs):
    return np.array([program(env) for env in inputs.T.tolist()], dtype=float).T


def random_mask(rng, pool, depth=2):
    if depth == 0 or rng.random() < 0.4:
        compare = rng.choice([operator.lt, operator.le, operator.gt, operator.ge])
        return compare(rng.choice(pool), rng.choice(pool))
    a, b = (random_mask(rng, pool, depth - 1) for _ in range(2))
    return rng.choice([a & b, a | b, cg.negate(a), a & True, False | a, a & False, True | a])


def random_value(rng, pool):
    """Small multiples of 1/8 in, and out. Nothing is rounded, so comparisons can't disagree."""
    a, b, c = (rng.choice(pool) for _ in range(3))
    value = rng.choice(
        [
            *(a + b, a - b, a * b, -a * b + c, -a - b, a - a, -a * -b, c - a * -2.0, a / -4.0),
            *(cg.absolute(a), cg.minimum(a, b), cg.maximum(a, b), cg.dot([a, b], [c, a], b)),
            *(cg.power(a, 2), cg.where(random_mask(rng, pool), a, b)),
        ]
    )
    return cg.clamp(cg.floor(value * 8.0) / 8.0, -6.0, 6.0)


def arithmetic(rng, pool):
    for _ in range(25):
        pool = [*pool, random_value(rng, pool)]
    return pool[-12:]


def containers(rng, pool):
    """Filter a table into a stack, then scatter the stack into an array."""
    rows = [
        (rng.randrange(3), rng.choice(pool), random_mask(rng, pool), 2.0, rng.randint(-4, 4) / 2)
        for _ in range(rng.randint(1, 6))
    ]
    stack, unused = cg.Stack(), cg.Stack()
    stack.reserve(len(rows))
    for slot, value, keep, same, constant in cg.Table(rows):
        for _ in cg.when(keep):
            stack.push((slot, cg.where(keep, value * same + constant, 0.0), 0.5))
    sums = cg.Array({slot: (pool[slot], 0.0) for slot in range(3)})
    for source in (stack, unused):
        for _, (slot, value, half) in source.enumerate():
            total, squares = sums[slot]
            sums[slot] = total + value * half, squares + value * value
    return [value for slot in range(3) for value in sums[slot]]


def lookups(rng, pool):
    entries = [(rng.randint(-9, 9) / 4, 1.5) for _ in range(7)]
    sparse = cg.Table({key: rng.choice(pool) for key in (1, 4, 5)})
    total = cg.Cell(0.0)
    for key in cg.Table([rng.choice((1, 4, 5)) for _ in range(3)]):
        total.value += sparse[key]
    return [*cg.Table(entries).gather(cg.floor(cg.absolute(rng.choice(pool)))), total.value]


def iteration(rng, pool):
    """A loop that each lane leaves at its own time."""
    value, steps, running = cg.Cell(rng.choice(pool)), cg.Cell(0.0), cg.Cell(True)
    limit = rng.choice(pool)
    for index in cg.loop(rng.randint(0, 6), start=rng.randint(0, 2)):
        running.value = active = running.value & (value.value < limit)
        if cg.break_unless(active):
            break
        value.value += cg.where(active, cg.to_real(index), 0.0)
        steps.value += cg.where(active, 1.0, 0.0)
    return [value.value, steps.value]


def random_programs(inputs):
    pool = [*inputs, 0.0, 1.0, -1.0, 0.5]
    parts = (arithmetic, containers, lookups, iteration)
    return [x for seed in range(25) for part in parts for x in part(random.Random(seed), pool)]


@pytest.mark.parametrize("lanes", [1, 8, 16])
def test_random_programs(lanes):
    inputs = np.random.default_rng(0).integers(-24, 25, (INPUTS, ENVS)) / 8
    expected = run_on_floats(random_programs, inputs)
    np.testing.assert_array_equal(run_compiled(random_programs, inputs, lanes), expected)


def test_elementary_functions():
    def program(inputs):
        x, y = inputs
        powers = cg.power(cg.absolute(y), 2.5), cg.power(1.5, y), cg.power(cg.absolute(x), y / 4)
        return [*cg.sincos(x), cg.sqrt(cg.absolute(x)), cg.atan2(y, x), x / y, 2.0 / x, *powers]

    inputs = np.random.default_rng(0).uniform([-200, -3], [200, 3], (256, 2)).T.astype(np.float32)
    assert_allclose(run_compiled(program, inputs, 8), run_on_floats(program, inputs), 1e-6, 1e-6)


def test_a_clamp_passes_nan_and_a_gather_survives_it():
    def program(inputs):
        return [cg.clamp(inputs[0], -1.0, 1.0), cg.Table([1.0, 2.0, 3.0]).gather(inputs[0])]

    inputs = np.array([[np.nan, np.inf, -np.inf, 1e20, -5, 3, 1, 0]])
    clamped, gathered = run_compiled(program, inputs, 8)
    np.testing.assert_array_equal(clamped, [np.nan, 1, -1, 1, -1, 1, 1, 0])
    np.testing.assert_array_equal(gathered, [1, 3, 1, 3, 1, 3, 2, 1])
