"""Philox4x32-10 (Salmon et al., 2011): random words that are a function of a key and a counter."""

from collections.abc import Sequence
from typing import Any

from gpusim.codegen.expr import Index
from gpusim.codegen.flow import loop
from gpusim.codegen.memory import Array
from gpusim.codegen.numbers import Number, env_index, number

WORDS_PER_BLOCK = 4
_LOW = 0xFFFFFFFF
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)


def philox(counter: Sequence[Any], key: Sequence[Any]) -> list[Any]:
    """Four words from four and two. Each has 32 bits, in a Python int or a "u64" `Number`."""
    a, b, c, d = counter
    for _ in range(10):
        first, second = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, c = (second >> 32) ^ b ^ key[0], (first >> 32) ^ d ^ key[1]
        b, d = second & _LOW, first & _LOW
        key = [(word + step) & _LOW for word, step in zip(key, _KEY_STEPS, strict=True)]
    return [a, b, c, d]


def random_block(seed: Number, drawn: Number, block: Index) -> list[Number]:
    """Block `drawn + block` of this lane's env, as four "i32"."""
    key, place = seed.to("u64"), drawn.to("u64") + number(block, "u64")
    env = env_index().to("u32").to("u64")
    counter = (place & _LOW, place >> 32, env, number(0, "u64"))
    return [word.to("i32") for word in philox(counter, (key & _LOW, key >> 32))]


def random_words(seed: Number, drawn: Number, count: int) -> tuple[list[Number], Number]:
    """The env's next `count` words, and the blocks that it has then `drawn` in all."""
    blocks = -(-count // WORDS_PER_BLOCK)
    results = Array.empty([number(0, "i32")] * WORDS_PER_BLOCK, max(blocks, 1))
    for block in loop(blocks):
        results[block] = random_block(seed, drawn, block)
    words = [word for block in range(blocks) for word in results[block]]
    return [number(word, "i32") for word in words[:count]], drawn + blocks


def unit_interval(word: Number) -> Number:
    """A real in [0, 1), on a grid of 2^24 values."""
    return (word >> 8).to("real") * 2.0**-24 + 0.5
