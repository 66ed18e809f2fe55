"""A whole env step of a `System` as one kernel: dynamics, reward, time limit, reset and log."""

from gpusim import codegen
from gpusim.codegen import Flat, Mask, Rows, Scalar, absolute, negate, when, where, write_output
from gpusim.codegen.numbers import number, select
from gpusim.codegen.program import Program
from gpusim.codegen.random import random_words, unit_interval
from gpusim.runtime import Field, Layout
from gpusim.tasks.standard.classic import System, Values
from gpusim.tasks.standard.episodes import TOTALS

_EXPLODED = 1e30


def system_layout(system: System) -> Layout:
    return Layout(
        {
            "state": Field((len(system.start),)),
            "steps": Field(kind="i32"),
            "return": Field(),
            "totals": Field((len(TOTALS),), "f64"),
        }
    )


def observe_program(system: System, layout: Layout) -> Program:
    with codegen.trace() as program:
        _write_observation("obs", system.observe(layout.load("state")))
    return program


def reset_program(system: System, layout: Layout) -> Program:
    with codegen.trace() as program:
        _restart(system, layout, True)
    return program


def step_program(system: System, layout: Layout) -> Program:
    """Takes the actions. Gives final_obs, reward, terminated, truncated, diverged and obs."""
    with codegen.trace() as program:
        kind = ("i64", ()) if system.choices else ("real", (1,))
        action = codegen.plain(codegen.read_input("actions", *kind)[0].to("real"))
        state, reward, fallen = system.advance(layout.load("state"), action)
        sound = sum(map(absolute, state), 0.0) < _EXPLODED  # false for NaN
        if system.choices:
            sound &= (action >= 0.0) & (action < float(system.choices))
        diverged, reward = negate(sound), where(sound, reward, 0.0)
        steps, earned = layout.load("steps") + 1, layout.load("return") + reward
        terminated = fallen | diverged
        truncated = negate(terminated) & (steps >= Flat("episode_steps", "i32").load(0))
        layout.store("state", state)
        layout.store("steps", steps)
        layout.store("return", earned)
        _write_observation("final_obs", [where(sound, x, 0.0) for x in system.observe(state)])
        write_output("reward", "real", (), [reward])
        flags = {"terminated": terminated, "truncated": truncated, "diverged": diverged}
        for name, flag in flags.items():
            write_output(name, "mask", (), [flag])

        done = terminated | truncated
        for _ in when(done):
            counts = zip(
                layout.load("totals"), (1, terminated, diverged, earned, steps), strict=True
            )
            layout.store_where(done, "totals", [total + count for total, count in counts])
            _restart(system, layout, done)
        _write_observation("obs", system.observe(layout.load("state")))
    return program


def _write_observation(name: str, values: Values) -> None:
    write_output(name, "real", (len(values),), values)


def _restart(system: System, layout: Layout, mask: Mask) -> None:
    counter = Rows("drawn", "i64")  # with the key, of a `runtime.random.Generator`
    before = counter.load_number(0)
    words, after = random_words(Flat("key", "i64").load(0), before, len(system.start))
    counter.store(0, select(number(mask, "mask"), after, before))
    state: list[Scalar] = [
        unit_interval(word) * (2 * reach) - reach
        for word, reach in zip(words, system.start, strict=True)
    ]
    layout.store_where(mask, "state", state)
    layout.store_where(mask, "steps", 0)
    layout.store_where(mask, "return", 0.0)
