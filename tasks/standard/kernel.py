"""A whole env step of a `System` as one kernel: dynamics, reward, time limit, reset and log."""

from collections.abc import Sequence
from enum import IntEnum

from gpusim import codegen
from gpusim.codegen import Mask, Scalar, absolute, floor, negate, to_real, when, where
from gpusim.tasks.standard.classic import System, Values
from gpusim.tasks.standard.episodes import TOTALS

# Wichmann and Hill's generator (1982). Its products stay below 2^24, so float32 holds them exactly.
MULTIPLIERS = (171, 172, 170)
MODULI = (30269, 30307, 30323)
_EXPLODED = 1e30


class Mode(IntEnum):
    """What a launch does."""

    OBSERVE = 0
    RESET = 1
    STEP = 2


class Layout:
    """Each field's rows in the (rows, envs) buffer."""

    def __init__(self, system: System) -> None:
        observed = len(system.observe(system.start))
        sizes = {
            "state": len(system.start),
            "random": len(MODULI),
            "steps": 1,
            "return": 1,
            "totals": len(TOTALS),
            "action": 1,
            "obs": observed,
            "final_obs": observed,
            "reward": 1,
            "flags": 3,  # terminated, truncated, diverged
        }
        self.rows: dict[str, slice] = {}
        self.size = 0
        for name, size in sizes.items():
            self.rows[name] = slice(self.size, self.size + size)
            self.size += size

    def load(self, name: str) -> list[Scalar]:
        return [codegen.load_row(row) for row in range(self.size)[self.rows[name]]]

    def store(self, name: str, values: Values) -> None:
        for row, value in zip(range(self.size)[self.rows[name]], values, strict=True):
            codegen.store_row(row, value)


def generate(system: System, layout: Layout, episode_steps: int, lanes: int) -> codegen.Source:
    with codegen.trace() as program:
        mode = to_real(codegen.argument("substeps"))  # the one argument that launchers pass
        for _ in when(mode >= float(Mode.STEP)):
            _step(system, layout, episode_steps)
        for _ in when(absolute(mode - float(Mode.RESET)) <= 0.0):
            _restart(system, layout, True)
        layout.store("obs", system.observe(layout.load("state")))
    return codegen.render(program, lanes)


def _step(system: System, layout: Layout, episode_steps: int) -> None:
    (action,), (steps,), (earned,) = map(layout.load, ("action", "steps", "return"))
    state, reward, fallen = system.advance(layout.load("state"), action)
    sound = sum(map(absolute, state), 0.0) < _EXPLODED  # false for NaN
    if system.choices:
        sound &= (action >= 0.0) & (action < float(system.choices))
    diverged = negate(sound)
    reward = where(sound, reward, 0.0)
    steps, earned = steps + 1.0, earned + reward
    terminated = fallen | diverged
    truncated = (steps >= float(episode_steps)) & negate(terminated)
    layout.store("state", state)
    layout.store("steps", [steps])
    layout.store("return", [earned])
    layout.store("final_obs", [where(sound, value, 0.0) for value in system.observe(state)])
    layout.store("reward", [reward])
    layout.store("flags", [_number(flag) for flag in (terminated, truncated, diverged)])

    done = terminated | truncated
    for _ in when(done):
        counts = (1.0, _number(terminated), _number(diverged), earned, steps)
        totals = zip(layout.load("totals"), counts, strict=True)
        _update(layout, "totals", done, [total + count for total, count in totals])
        _restart(system, layout, done)


def _restart(system: System, layout: Layout, mask: Mask) -> None:
    random, state = layout.load("random"), []
    for reach in system.start:
        random, uniform = draw(random)
        state.append(uniform * (2 * reach) - reach)
    fresh: dict[str, Values] = {"state": state, "random": random, "steps": [0.0], "return": [0.0]}
    for name, values in fresh.items():
        _update(layout, name, mask, values)


def draw(seeds: Sequence[Scalar]) -> tuple[list[Scalar], Scalar]:
    """The generator's next seeds, and a number in [0, 1)."""
    products = [seed * float(factor) for seed, factor in zip(seeds, MULTIPLIERS, strict=True)]
    following = [p - floor(p / m) * float(m) for p, m in zip(products, MODULI, strict=True)]
    total = codegen.dot(following, [1 / modulus for modulus in MODULI])
    return following, total - floor(total)


def _update(layout: Layout, name: str, mask: Mask, values: Values) -> None:
    pairs = zip(values, layout.load(name), strict=True)
    layout.store(name, [where(mask, new, old) for new, old in pairs])


def _number(flag: Mask) -> Scalar:
    return where(flag, 1.0, 0.0)
