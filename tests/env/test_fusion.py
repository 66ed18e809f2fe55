"""The traced kernels against eager PyTorch, which defines what they must do."""

import itertools

import pytest
import torch
from every_option import EVERYTHING
from torch.utils._pytree import tree_leaves

import gpusim
from gpusim.env.fusion.kernel import fuse
from gpusim.env.fusion.value import Untraceable
from gpusim.env.memory import Memory

TABLE = torch.arange(24.0).view(4, 3, 2).sin()
PICKS = torch.tensor([5, 0, -2])


def accumulated(x, y):
    total = torch.zeros(len(x), 3)
    total += x[:, :3]
    total[:, 1] *= 2
    total[:, [2, 0]] = y[:, :2]
    return total


# Functions of two (envs, 6) tensors, as people write them in terms.
TRACED = [
    lambda x, y: (2 - x) / y + x**2 - y**3 + x.abs() ** 0.5 + x.abs() ** 1.5 + 1 / y,
    lambda x, y: x.exp() + y.abs().log() + x.tanh() + y.sigmoid() + x.relu() + y.atan(),
    lambda x, y: (9 * x).sin() + (9 * y).cos() + x.atan2(y) + x.clamp(-1, 1).acos(),
    lambda x, y: x % 0.7 + y.fmod(0.7) + x.floor() + y.ceil() + x.sign() + x // 0.3,
    lambda x, y: (3 * x).long() + (3 * y).int() * (x > y),
    lambda x, y: x.clamp(min=y) + y.clamp(-0.5, torch.inf) + x.maximum(y) + torch.min(x, y),
    lambda x, y: torch.where((x > 0) & ~(y <= 0.3) | (x == y) ^ (x != 0), x, 2.0),
    lambda x, y: x.nan_to_num(7.0, 8.0, 9.0) + x.isfinite() + 2 * x.isnan(),
    lambda x, y: torch.stack([x.sum(1), x.mean(-1), x.prod(1), x.amax(1), y.amin(1)], 1),
    lambda x, y: torch.stack([x.norm(dim=1), x.norm(1, dim=1), y.var(1), y.std(1)], -1),
    lambda x, y: torch.stack([*y.max(1), *y.min(dim=1), (x > 1).any(1), (y < 1).all(1)]).T,
    lambda x, y: x.view(-1, 2, 3).sum(1, keepdim=True).expand(-1, 2, 3).flatten(1),
    lambda x, y: torch.cat([x.roll(2, 1), y.flip(1), x[:, PICKS], y[:, [1, 4]], x[:, 1:5:2]], 1),
    lambda x, y: x[:, :3].cross(y[:, 3:], dim=1) + x[:, :3] @ TABLE[1] @ TABLE[2].T,
    lambda x, y: (x.view(-1, 2, 3) @ y.view(-1, 3, 2)).flatten(1),
    lambda x, y: torch.einsum("ni,ni->n", x, y) + x @ TABLE[3].flatten(),
    lambda x, y: TABLE[(y[:, 0] > 0).long() - 1, (y[:, 1] > 0) + (y[:, 2] > 0).long()],
    lambda x, y: x.take_along_dim(y.abs().clamp(max=5).long(), 1) + TABLE.take((y > 0).long()),
    lambda x, y: torch.lerp(x, y, 0.3).addcmul(x, y, value=2) * torch.linspace(1, 2, 6),
    lambda x, y: torch.full_like(x, 2).masked_fill(y > 0, -1) * torch.tensor([1, 2, 3] * 2),
    accumulated,
]


@pytest.mark.parametrize("envs", [1, 6, 37])
def test_traced_operations_give_pytorchs_values(envs):
    memory = Memory(envs, torch.device("cpu"), 0)
    x, y = memory.scratch(6), memory.scratch(6)
    results = [memory.scratch(*function(x, y).shape[1:]) for function in TRACED]

    def run():
        for result, function in zip(results, TRACED, strict=True):
            result.copy_(function(x, y))

    kernel = fuse(run, memory, [], 1, "a test", trusted=True)
    assert not any(result.any() for result in results)  # tracing changes nothing
    for odd in (0.0, torch.nan, torch.inf):
        x.copy_(memory.uniform(6, -2, 2))
        y.copy_(memory.uniform(6, -2, 2))
        x[0, 2] = odd
        kernel()
        for number, (result, function) in enumerate(zip(results, TRACED, strict=True)):
            rows = slice(1 if odd and number in (3, 4) else 0, None)  # no integer holds those
            torch.testing.assert_close(
                result[rows],
                function(x, y).float()[rows],
                equal_nan=True,
                atol=1e-5,
                rtol=1e-5,
                msg=lambda text, number=number: f"function {number}: {text}",
            )


KEPT, CALLS = [], itertools.count()


@pytest.mark.parametrize(
    "function, reason",
    [
        (lambda x: x - x.mean(0), "across envs"),
        (lambda x: x - x.mean(), "across envs"),
        (lambda x: x - x[0], "across envs"),
        (lambda x: x + x.T, "across envs"),
        (lambda x: x.roll(1, 0), "across envs"),
        (lambda x: x[torch.tensor([1, 0, 2, 3])], "across envs"),
        (lambda x: x + torch.arange(4)[:, None], "across envs"),
        (lambda x: x.flatten().view(4, 4), "failed when traced"),
        (lambda x: x * x[:, 0].tolist()[0], "reads a tensor's values"),
        (lambda x: torch.from_numpy(x.numpy() + 1), "reads a tensor's values"),
        (lambda x: x if TABLE.sum() > 0 else -x, "reads a tensor's values"),
        (lambda x: x[x > 0].sum() + x, "indexes with a mask"),
        (lambda x: x.double() * 2, "float64"),
        (lambda x: x.sort(1).values, "aten.sort"),
        (lambda x: x + torch.rand_like(x), "aten.rand_like"),
        (lambda x: x + TABLE.add_(1).sum(), "changes a tensor"),
        (lambda x: KEPT.append(2 * x) or x, "keeps a tensor"),
        (lambda x: x + next(CALLS), "changes from call to call"),
    ],
)
def test_what_a_kernel_cannot_do_is_refused(function, reason):
    memory = Memory(4, torch.device("cpu"), 0)  # square, so that shapes can't tell the axes apart
    x = memory.scratch(4)
    with pytest.raises(Untraceable, match=reason):
        fuse(lambda: x.copy_(function(x)), memory, [], 1, "a test")
    assert TABLE.max() <= 1


@pytest.mark.parametrize("task, overrides", [("go1_flat", []), ("go1_rough", EVERYTHING)])
def test_the_fused_step_is_the_eager_step(task, overrides, caplog):
    overrides = [*overrides, "episode_seconds=0.2", "commands.seconds=0.06"]
    fused, eager = (
        gpusim.make(task, 21, device="cpu", overrides=[*overrides, f"fuse={on}"])
        for on in (True, False)
    )
    assert "can't be traced" not in caplog.text
    fused.stagger()
    generator, falls = torch.Generator().manual_seed(0), 0
    for step in range(25):
        fused.sim.qpos[step % 21, 3:7] = torch.tensor([0.0, 1.0, 0.0, 0.0])
        fused.sim.qvel[(step + 5) % 21, 8] = torch.nan
        eager.load_state_dict(fused.state_dict())
        action = 2 * torch.rand(21, 12, generator=generator) - 1
        ours, theirs = fused.step(action), eager.step(action)
        torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-5)
        torch.testing.assert_close(fused.state_dict(), eager.state_dict(), atol=2e-5, rtol=1e-5)
        falls += int(ours[2].sum())
    assert falls >= 50
    assert fused.pop_log() == pytest.approx(eager.pop_log(), rel=1e-4)


def ranked(env):
    return env.state.base_height.argsort()


def test_a_term_that_cannot_be_traced_is_named_and_still_runs(caplog):
    overrides = [f"rewards.rank={{func:{__name__}.ranked,weight:1}}"]
    env = gpusim.make("go1_flat", 5, device="cpu", overrides=overrides)
    assert "task.rewards.rank can't be traced into a kernel: it uses aten.sort" in caplog.text
    eager = gpusim.make("go1_flat", 5, device="cpu", overrides=[*overrides, "fuse=false"])
    for _ in range(3):
        ours, theirs = (tree_leaves(e.step(torch.zeros(5, 12))) for e in (env, eager))
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    assert env.pop_log()["reward/rank"] == 2


def test_a_held_command_reaches_the_kernel():
    env = gpusim.make("go1_flat", 3, device="cpu", overrides=["commands.seconds=0.02"])
    env.commands.hold((0.5, 0.0, -0.25))
    obs, *_ = env.step(torch.zeros(3, 12))
    assert obs["policy"][:, 9:12].tolist() == [[0.5, 0.0, -0.25]] * 3


def lift(env):
    """Each foot's rise in the last step."""
    before = env.memory.zeros("last_foot_height", 4)
    rise = torch.where(env.steps[:, None] > 1, env.state.foot_height - before, 0.0)
    before.copy_(env.state.foot_height)
    return rise.sum(1)


def test_a_users_term_with_memory_is_traced_and_saved(caplog):
    overrides = [f"rewards.lift={{func:{__name__}.lift,weight:1}}"]
    env, other = (gpusim.make("go1_flat", 4, device="cpu", overrides=overrides) for _ in range(2))
    assert "can't be traced" not in caplog.text
    action = torch.full((4, 12), 0.5)
    env.step(action)
    first = env.sim.bodies.pos[:, env.robot.feet, 2].sum().item()
    other.load_state_dict(env.state_dict())
    assert torch.equal(env.step(action)[1], other.step(action)[1])
    rise = env.sim.bodies.pos[:, env.robot.feet, 2].sum().item() - first
    assert abs(rise) > 0.01 and env.pop_log()["reward/lift"] == pytest.approx(rise / 8, rel=1e-3)


def test_kernels_on_several_threads_give_the_same_bits():
    def rollout(threads):
        env = gpusim.make("go1_flat", 2001, device="cpu", threads=threads)
        env.stagger()
        return tree_leaves([env.step(torch.ones(2001, 12)) for _ in range(3)])

    assert all(map(torch.equal, rollout(1), rollout(3)))
