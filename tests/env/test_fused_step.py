"""The traced kernels against eager PyTorch, which defines what they must do."""

import pytest
import torch
from every_option import EVERYTHING
from torch.utils._pytree import tree_leaves

import gpusim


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
        action = 2 * torch.rand(21, fused.num_actions, generator=generator) - 1
        ours, theirs = fused.step(action), eager.step(action)
        torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-5)
        torch.testing.assert_close(fused.state_dict(), eager.state_dict(), atol=2e-5, rtol=1e-5)
        falls += int(ours[2].sum())
    assert falls >= 50
    assert fused.pop_log() == pytest.approx(eager.pop_log(), rel=1e-4)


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


STAGE = {"bonus": 1.0}


def staged(env):
    return env.state.base_height * 0 + STAGE["bonus"] + getattr(env, "extra", 0.0)


@pytest.mark.parametrize("place", ["a global", "the env"])
def test_a_python_value_that_changes_is_found_at_the_next_log(place, monkeypatch, caplog):
    overrides = [f"rewards.staged={{func:{__name__}.staged,weight:1}}"]
    env = gpusim.make("go1_flat", 4, device="cpu", overrides=overrides)
    env.pop_log()
    assert env.fused["task.rewards.staged"]
    if place == "a global":
        monkeypatch.setitem(STAGE, "bonus", 3.0)
    else:
        env.extra = 2.0
    env.pop_log()
    env.step(torch.zeros(4, 12))
    assert "task.rewards.staged depends on a Python value that has changed" in caplog.text
    assert env.pop_log()["reward/staged"] == 3
