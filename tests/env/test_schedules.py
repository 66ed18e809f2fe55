"""Schedules, `env.set` and curricula."""

import math

import numpy as np
import pytest
import torch
from small_envs import go1, idle, random_actions, term
from torch.utils._pytree import tree_leaves

from gpusim import GpusimError


def echo(env, value: float = 1):
    return torch.zeros(env.num_envs) + value


def test_a_weight_and_a_parameter_follow_their_schedules():
    env = go1(
        term("rewards.ramp", echo, "weight:{steps:[8,16,24],values:[0,-4,2]}"),
        term("observations.policy.ramp", echo, "value:{steps:[0,1e1],values:[1,2]}"),
    )
    for step in range(1, 9):
        obs, total = env.step(idle(env))[0], 4 * step
        weight = np.interp(total, [8, 16, 24], [0, -4, 2])
        assert env.total_steps == total
        assert env.get("rewards.ramp.weight") == pytest.approx(weight)
        assert env.reward_terms()["ramp"][0] == pytest.approx(weight * env.dt, abs=1e-7)
        assert obs["policy"][0, -1] == pytest.approx(min(1 + total / 10, 2))
    log = env.pop_log()
    assert log["schedule/rewards.ramp.weight"] == 2
    assert log["reward/ramp"] == pytest.approx((0 + 0 - 2 - 4 - 1 + 2 + 2 + 2) / 8)


def test_the_steps_of_all_ranks_count():
    env = go1()
    env.set_ranks(3)
    env.step(idle(env))
    assert env.total_steps == 12


def test_ranges_follow_their_schedules():
    def ramp(first, last):
        return f"{{steps:[0,8],values:[[{first},{first}],[{last},{last}]]}}"

    ranges = {"commands.forward": (0, 1), "randomize.friction": (1, 2)}
    ranges["randomize.link_mass"] = (1, 3)
    env = go1(*(f"{key}={ramp(*ends)}" for key, ends in ranges.items()))
    for share in (0, 0.5, 1, 1):
        env.pop_log()
        env.reset()
        found = [env.command[:, 0], env.sim.params["geom_friction"][:, 3, 0]]
        found.append(env.sim.params["body_mass"][:, 1] / env.robot.model.body_mass[1])
        for values, (first, last) in zip(found, ranges.values(), strict=True):
            np.testing.assert_allclose(values, first + share * (last - first), atol=1e-6)
        env.step(idle(env))


@pytest.mark.parametrize("clock", ["steps", "seconds"])
def test_a_schedule_replaces_a_range_and_a_range_replaces_it(tmp_path, clock):
    schedule = f"{{{clock}: [0, 1e6], values: [[0, 2], [0, 3]]}}"
    (tmp_path / "ramp.yaml").write_text(f"defaults: [go1_flat]\ncommands:\n  forward: {schedule}")
    assert go1(f"commands.forward={schedule}").get("commands.forward") == (0, 2)
    assert go1(task=tmp_path / "ramp.yaml").get("commands.forward") == (0, 2)
    assert (
        go1("commands.forward=[4,5]", task=tmp_path / "ramp.yaml").get("commands.forward")[0] == 4
    )


def test_a_range_replaces_a_built_in_schedule():
    env = go1("robot=g1", "randomize.friction=[0.5,0.6]", task="sim2real_biped", num_envs=1)
    assert env.get("randomize.friction") == (0.5, 0.6)


def test_a_number_that_is_set_replaces_the_config_and_its_schedule():
    env = go1(
        term("rewards.off", echo, "weight:0"),
        "rewards.tilt.weight={steps:[0,9],values:[0,1]}",
        "randomize.base_mass=[0,4]",
    )
    assert "reward/off" not in env.pop_log()
    added = env.sim.params["body_mass"][:, 1] - env.robot.model.body_mass[1]
    env.set("rewards.off.weight", 3)
    env.set("task.rewards.off.value", torch.tensor(2.0))
    env.set("rewards.tilt.weight", np.float32(-7))
    env.set("commands.forward", (5, 5))
    env.set("randomize.base_mass", [0, 8])
    env.reset()
    env.step(idle(env))
    assert env.pop_log()["reward/off"] == 6 and (env.command[:, 0] == 5).all()
    tilt = env.state.gravity[:, :2].square().sum(1)
    torch.testing.assert_close(env.reward_terms()["tilt"], -7 * env.dt * tilt)
    mass = env.sim.params["body_mass"][:, 1]
    torch.testing.assert_close(mass - env.robot.model.body_mass[1], 2 * added, atol=1e-5, rtol=0)


def cosine(env, angle: float, gain: float = 1.0):
    return echo(env, math.cos(angle)) * gain


def branch(env, angle: float):
    return echo(env, 1.0 if angle > 0 else -1.0)


def doubled(env, angle: float):
    angle *= 2
    return echo(env, angle)


def in_numpy(env, angle: float):
    return echo(env, float(np.exp(angle)))


def filled(env, angle: float):
    return torch.full((env.num_envs,), angle)


@pytest.mark.parametrize("function", [cosine, branch, doubled, in_numpy, filled])
def test_a_function_that_needs_a_python_float_gets_one(function):
    env = go1(term("observations.policy.mine", function, "angle:0.5"))
    for _ in range(2):
        assert torch.equal(env.step(idle(env))[0]["policy"][:, -1], function(env, 0.5))
    with pytest.raises(GpusimError, match="needs it as a Python number"):
        env.set("observations.policy.mine.angle", 1)
    if function is cosine:
        env.set("observations.policy.mine.gain", 0)
        assert not env.step(idle(env))[0]["policy"][:, -1].any()


def shove(env, mask, speed: float):
    env.write_state(mask, qvel=env.state.qvel + speed * torch.randn_like(env.state.qvel))


def harder(env, log, by: float):
    rounds = env.memory.shared("rounds", 0.0).add_(1)
    step = by * float(rounds) + log["reward/tilt"] + float(torch.rand(env.num_envs)[0]) / 100
    env.set("events.shove.speed", env.get("events.shove.speed") + step)


def test_events_schedules_and_curricula_resume_bit_for_bit():
    settings = [
        term("events.shove", shove, "when:{every:0.04}", "speed:0.1"),
        term("events.start", shove, "when:reset", "speed:{steps:[0,99],values:[0,1]}"),
        term("curriculum.harder", harder, "by:0.1"),
        "rewards.tilt.weight={steps:[0,99],values:[0,-5]}",
        "randomize.link_mass={steps:[0,99],values:[[1,1],[0.5,2]]}",
        "episode_seconds=0.1",
    ]

    def iterate(env):
        return [env.step(random_actions(env, k)) for k in range(3)], env.pop_log()

    env, resumed = go1(*settings), go1(*settings, seed=1)
    env.stagger()
    iterate(env)
    resumed.load_state_dict(env.state_dict())
    for _ in range(3):
        (ours, our_log), (theirs, their_log) = iterate(env), iterate(resumed)
        assert all(map(torch.equal, tree_leaves(ours), tree_leaves(theirs)))
        assert our_log == their_log
    assert env.get("events.shove.speed") == pytest.approx(0.1 + 1.0, abs=0.1)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("rewards.tilt.weight={steps:[5,5],values:[0,1]}", "tilt.weight.steps must rise"),
        ("commands.forward={steps:[5,1],values:[[0,1],[0,2]]}", "forward.steps must rise"),
        ("rewards.tilt.weight={steps:[0,5],values:[0]}", "2 steps and 1 values"),
        ("rewards.tilt.weight={steps:[0,5],value:[0,1]}", "mean task.rewards.tilt.weight.values"),
        ("randomize.friction={steps:[0,5],values:[[1,1],[2,1]]}", "friction.values is reversed"),
        ("randomize.friction={low:1,high:2}", "task.randomize.friction has too few values"),
        ("rewards.idle_feet.longest={steps:[0,5],values:[1,0]}", "longest.values must be above 0"),
        ("commands.heading={steps:[0],values:[true]}", "only floats and ranges"),
    ],
)
def test_a_bad_schedule_is_refused(override, message):
    with pytest.raises(GpusimError, match=message):
        go1(override)


def test_a_bad_value_is_not_set():
    env = go1("randomize.latency=[0,2]")
    for key, value, message in [
        ("rewards.tlit.weight", 1, "Did you mean rewards.tilt.weight"),
        ("rewards.tilt.weight", math.nan, "must be a finite number"),
        ("rewards.track_lin_vel.sigma", 0, "must be above 0"),
        ("commands.forward", 1, "has too few values"),
        ("commands.forward", [1, 0], "is reversed"),
        ("randomize.latency", [0, 3], "at most the config's 2"),
    ]:
        with pytest.raises(GpusimError, match=message):
            env.set(key, value)
    assert env.get("commands.forward") == (-1, 1) and not env.state_dict()["numbers"]


RAMP = "rewards.tilt.weight={seconds:[0,0.2],values:[0,-10]}"


@pytest.mark.parametrize(("num_envs", "ranks"), [(1, 1), (8, 1), (2, 3)])
def test_a_schedule_in_seconds_is_the_same_at_any_number_of_envs(num_envs, ranks):
    env = go1(RAMP, num_envs=num_envs)
    env.set_ranks(ranks)
    for _ in range(4):
        env.step(idle(env))
    assert env.get("rewards.tilt.weight") == pytest.approx(-4)
    tilt = env.state.gravity[:, :2].square().sum(1)
    torch.testing.assert_close(env.reward_terms()["tilt"], -4 * tilt * env.dt)

    other = go1(RAMP, num_envs=5)
    other.load_progress(env.state_dict(), lambda key: True)
    other.step(idle(other))
    assert other.get("rewards.tilt.weight") == pytest.approx(-5)


def test_steps_override_a_tasks_own_schedule_in_seconds():
    env = go1("rewards.stand_still.weight={steps:[0,8],values:[0,1]}")
    env.step(idle(env))
    assert env.get("rewards.stand_still.weight") == 0.5
