"""Stages around untraceable terms, masks, faults, random draws, and terms with Python state."""

import itertools
from types import SimpleNamespace

import pytest
import torch

from gpusim import GpusimError
from gpusim.env.state.memory import Memory
from gpusim.runtime import Field, count_launches
from gpusim.tracing import Fuser

ENVS = 11


def both(build, envs=ENVS):
    """`build(memory, fuser)`, fused and in PyTorch."""
    memories = [Memory(envs, torch.device("cpu"), 5) for _ in range(2)]
    fusers = [
        Fuser(memory, None, enabled=on) for memory, on in zip(memories, (True, False), strict=True)
    ]
    return [
        SimpleNamespace(memory=memory, fuser=fuser, stage=build(memory, fuser))
        for memory, fuser in zip(memories, fusers, strict=True)
    ]


def test_an_untraceable_term_runs_alone_between_two_kernels():
    def build(memory, fuser):
        total = memory.zeros("total", 3)
        before = fuser.term("before", lambda: total.add_(torch.rand_like(total)) * 2)
        ranked = fuser.term("ranked", lambda: total.add_(torch.rand_like(total)).argsort(1))
        after = fuser.term("after", lambda: memory.zeros("late", 3).add_(total) + 1)

        def stage(actions):
            early, flag = before() + actions, actions[:, 0] > 0
            return {"parts": (ranked(), after() * early, flag), "given": actions}

        return fuser.stage("test", stage, inputs=[Field((3,))])

    ours, theirs = both(build)
    assert ours.fuser.fused == {"before": True, "ranked": False, "after": True}
    assert not ours.fuser.complete and not ours.memory.zeros("total", 3).any()
    assert not any(theirs.fuser.fused.values())
    for _ in range(3):
        actions = torch.randn(6, ENVS).T[:, ::2]
        with count_launches() as launches, torch.inference_mode():
            result = ours.stage(actions)
        torch.testing.assert_close(result, theirs.stage(actions), atol=0, rtol=0)
        assert all(x.is_contiguous() and not x.is_inference() for x in result["parts"])
    assert [launch.name for launch in launches].count("test") == 2


@pytest.mark.parametrize("untraceable", [False, True])
def test_a_masked_stage_leaves_the_other_envs_and_their_draws(untraceable):
    def build(memory, fuser):
        mask, value = memory.zeros("mask", dtype=torch.bool), memory.zeros("value", 2)
        draw = fuser.term(
            "draw",
            lambda: torch.rand_like(value).sort(1)[0] if untraceable else torch.rand_like(value),
        )

        def stage():
            value.copy_(torch.where(mask[:, None], draw(), value))

        return fuser.stage("test", stage, where=mask)

    ours, theirs = both(build)
    for chosen in ([], [9], [0, 9]):
        for side in (ours, theirs):
            side.memory.zeros("mask").zero_()[chosen] = True
            side.stage()
    torch.testing.assert_close(ours.memory.state_dict(), theirs.memory.state_dict(), atol=0, rtol=0)
    assert ours.memory.random.drawn.tolist() == [1, *[0] * 8, 2, 0]


@pytest.mark.parametrize(
    ("function", "error", "good", "bad"),
    [
        (lambda x, k: x[torch.arange(ENVS), k], IndexError, -3, [3, -4, 2**32]),
        (lambda x, k: x.gather(1, k[:, None]), IndexError, 2, [-1]),
        (lambda x, k: torch.arange(3.0)[(k / 1).long()], IndexError, 2, [2**32, 3]),
        (lambda x, k: 6 // (k - 1) + 6 % k, ZeroDivisionError, -1, [0, 1]),
    ],
)
def test_a_bad_index_or_divisor_is_an_error_that_names_the_term(function, error, good, bad):
    memory = Memory(ENVS, torch.device("cpu"), 0)
    x, k, fuser = memory.scratch(3), memory.scratch(dtype=torch.long), Fuser(memory, None)
    stage = fuser.stage("test", fuser.term("task.rewards.mine", lambda: function(x, k)))
    assert fuser.complete
    for value in bad:
        k.fill_(good)
        assert torch.equal(stage(), function(x, k))
        k[-1] = value
        with pytest.raises(error, match=r"task\.rewards\.mine") as caught:
            stage()
        assert isinstance(caught.value, GpusimError)


def test_draws_follow_the_seed_fused_or_not_and_have_the_right_moments():
    def build(memory, fuser):
        x = memory.scratch(5)
        draws = [
            lambda: torch.rand(len(x), 5),
            lambda: torch.empty_like(x).uniform_(-1, 3),
            lambda: torch.randn_like(x),
            lambda: torch.normal(x + 2, 3.0),
            lambda: torch.randint(-2, 3, (len(x), 5)),
            lambda: torch.randint_like(x, 2),
            lambda: torch.bernoulli(x + 0.2),
            lambda: torch.empty_like(x).exponential_(2),
        ]
        terms = [fuser.term(str(k), draw) for k, draw in enumerate(draws)]
        return fuser.stage("test", lambda: [term() for term in terms])

    (ours, theirs), state = both(build, 4000), torch.get_rng_state()
    drawn = ours.stage()
    torch.testing.assert_close(drawn, theirs.stage(), atol=1e-5, rtol=1e-5)
    assert ours.fuser.complete and torch.equal(state, torch.get_rng_state())
    moments = [
        (0.5, 1 / 12),
        (1, 4 / 3),
        (0, 1),
        (2, 9),
        (0, 2),
        (0.5, 0.25),
        (0.2, 0.16),
        (0.5, 0.25),
    ]
    for values, (mean, variance) in zip(drawn, moments, strict=True):
        assert abs(values.double().mean() - mean) < 0.03 * variance**0.5
        assert values.double().var().item() == pytest.approx(variance, rel=0.06)
    columns = torch.cat([*drawn, *ours.stage()], 1).T
    assert (columns.corrcoef() - torch.eye(len(columns))).abs().max() < 0.08


def test_a_draw_that_is_not_per_env_follows_the_seed_too():
    memory, state = Memory(3, torch.device("cpu"), 0), torch.get_rng_state()
    shuffles = []
    for seed in (1, 1, 2):
        memory.seed(seed)
        with Fuser(memory, None).drawing():
            shuffles.append([torch.randperm(20).tolist() for _ in range(2)])
    assert shuffles[0] == shuffles[1] != shuffles[2] and shuffles[0][0] != shuffles[0][1]
    assert torch.equal(state, torch.get_rng_state())


CALLS, COUNT, SETTINGS = 0, itertools.count(), SimpleNamespace(stage=1.0, table=torch.ones(()))


def global_counter(x):
    global CALLS
    CALLS += 1
    return x + (CALLS > 1000)


def attribute_counter(x):
    SETTINGS.calls = getattr(SETTINGS, "calls", 0) + 1
    return x + (SETTINGS.calls > 1000)


def list_counter(x, calls=[]):  # noqa: B006
    calls.append(None)
    return x + (len(calls) > 1000)


@pytest.mark.parametrize(
    "function",
    [global_counter, attribute_counter, list_counter, lambda x: x + (next(COUNT) > 1000)],
)
def test_a_term_that_counts_its_calls_is_untraceable_at_once(function):
    memory = Memory(ENVS, torch.device("cpu"), 0)
    x, fuser = memory.scratch(), Fuser(memory, None)
    stage = fuser.stage("test", fuser.term("counter", lambda: function(x)))
    assert "changes from call to call" in fuser.untraceable["counter"]
    assert [stage()[0].item() for _ in range(1001)][::1000] == [0, 1]


@pytest.mark.parametrize("change", [{"stage": 3.0}, {"table": torch.tensor(3.0)}])
def test_a_python_value_that_changes_later_is_reported_by_the_check(change, monkeypatch, caplog):
    memory = Memory(ENVS, torch.device("cpu"), 0)
    x, fuser = memory.scratch().fill_(1), Fuser(memory, None)
    staged = fuser.term("staged", lambda: x * SETTINGS.stage * SETTINGS.table)
    steady = fuser.term("steady", lambda: x + 1)
    stage = fuser.stage("test", lambda: staged() + steady())
    fuser.check()
    assert fuser.complete and stage()[0] == 3
    monkeypatch.setattr(SETTINGS, *next(iter(change.items())))
    fuser.check()
    assert "staged depends on a Python value that has changed" in caplog.text
    assert fuser.fused == {"staged": False, "steady": True} and stage()[0] == 5
