"""What `@term` declares, and what is found out about a function that declares nothing."""

import functools

import pytest
import torch
from small_envs import go1, idle
from small_envs import term as entry

import gpusim
from gpusim.config import PositiveRange
from gpusim.env.declaration import declaration_of
from gpusim.env.mirror import mirrored, per_joint
from gpusim.env.sensors import Sensor
from gpusim.tasks.common import observations


@gpusim.term("randomizer", per_env=["dof_damping"])
def damping(env, mask, range: PositiveRange):
    drawn, current = env.memory.uniform(1, *range), env.sim.params["dof_damping"][:, 6:]
    current.copy_(torch.where(mask[:, None], drawn, current))


def test_a_randomiser_is_one_function():
    env = go1(entry("randomize.damping", damping, "range:[0.5,0.7]"))
    drawn = env.sim.params["dof_damping"][:, 6]
    assert drawn.min() >= 0.5 and drawn.max() <= 0.7 and len(drawn.unique()) == 4
    env.set("randomize.damping.range", [2, 2])
    env.reset()
    assert (drawn == 2).all() and env.mirror().asymmetry is None


def test_only_the_fields_of_the_given_keys_are_per_env():
    assert list(go1("randomize.com=[-0.01,0.01]").scene.per_env) == ["body_ipos"]
    with pytest.raises(gpusim.GpusimError, match=r"Did you mean task\.randomize\.friction"):
        go1("randomize.frition=[1,2]")


def doubled(function):
    @functools.wraps(function)
    def wrapper(env):
        return 2 * function(env)

    return wrapper


def test_a_wrapper_loses_what_is_said_of_the_inner_value():
    declared = declaration_of(doubled(observations.joint_pos))
    assert declared.kinds == ("observation",)
    assert (declared.columns, declared.measured, declared.mirror) == (None, None, None)
    own = mirrored(per_joint)(lambda env: env.state.torque)
    assert declaration_of(doubled(own)).mirror is per_joint


def test_a_wrong_declaration_names_the_choices():
    with pytest.raises(gpusim.GpusimError, match="Did you mean observation"):
        gpusim.term("observations")
    with pytest.raises(gpusim.GpusimError, match=r"Valid: .*joints"):
        gpusim.term("observation", columns="legs")


wrapped_velocity = doubled(observations.base_lin_vel)
wrapped_accelerometer = doubled(observations.accelerometer)


def clipped(env):
    return env.state.base_lin_vel.clamp(-3, 3)


def is_fast(env):
    return env.state.qvel[:, :3].norm(dim=1) > 2


def late(env):
    kept = env.memory.zeros("kept", 3)
    before = kept.clone()
    kept.copy_(env.state.base.lin_vel)
    return before


class Odometer(Sensor):
    def __init__(self, env):
        super().__init__(env)
        self.place, self.travel = env.memory.zeros("place", 3), env.memory.zeros("travel", 3)

    def after_step(self):
        self.travel.copy_(self.env.state.base_pos - self.place)
        self.place.copy_(self.env.state.base_pos)


def travel(env):
    return env.shared(Odometer).travel


def foot_place(env):
    return observations.body_pos(env, "FL_foot")


@gpusim.term("observation", measured=True)
def estimate(env):
    return env.state.base_lin_vel


def mixed(env):
    return torch.cat([env.state.base_lin_vel, env.state.joint_vel], 1)


def gated(env):
    return env.state.base_lin_vel * env.state.foot_contact[:, :1] * (env.steps[:, None] > 500)


def blind(*names):
    terms = [f"observations.policy.{name}={{func:{__name__}.{name}}}" for name in names]
    return go1("blind=true", *terms)


def test_blind_goes_by_what_a_term_reads(caplog):
    hidden = ["wrapped_velocity", "clipped", "is_fast", "late", "travel"]
    seen = ["wrapped_accelerometer", "foot_place", "estimate"]
    env, plain = blind(*hidden, *seen), blind()
    assert list(env.terms.observations["policy"]) == [*plain.terms.observations["policy"], *seen]
    assert all(f"policy.{name} out" in caplog.text for name in hidden)
    ours, theirs = (each.step(idle(each))[0]["policy"] for each in (env, plain))
    assert ours.shape[1] == 45 + 9 and torch.equal(ours[:, :45], theirs)


@pytest.mark.parametrize("name", ["mixed", "gated"])
def test_blind_refuses_a_term_that_it_cannot_judge(name):
    with pytest.raises(gpusim.GpusimError, match=rf"policy\.{name}.*measured=True"):
        blind(name)
