"""The standard tasks against Gymnasium's own envs, from the same state and action at each step."""

import itertools

import gymnasium
import numpy as np
import pytest
import torch

import gpusim

IDS = {"cartpole": "CartPole-v1", "pendulum": "Pendulum-v1", "ant": "Ant-v5"}
IDS["humanoid"] = "Humanoid-v5"
ENVS = 8


def make(task, num_envs=ENVS, **options):
    return gpusim.make(task, num_envs, device="cpu", threads=1, **options)


def oracles(task):
    envs = [gymnasium.make(IDS[task]).unwrapped for _ in range(ENVS)]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
        env.action_space.seed(seed)
    return envs


def align(env, theirs):
    if not hasattr(theirs[0], "data"):
        return env.set_state(np.array([other.state for other in theirs]))
    qpos, qvel = (np.array([getattr(o.data, name) for o in theirs]) for name in ("qpos", "qvel"))
    env.set_state(qpos, qvel)
    for other, *state in zip(theirs, qpos, qvel, strict=True):
        other.set_state(*state)


def compare(task, steps, every=1, reach=1, **options):
    """Each step's worst observation error, its reward error, and both sides' terminations."""
    env, theirs, rows = make(task, **options), oracles(task), []
    for step in range(steps):
        if step % every == 0:
            align(env, theirs)
        actions = np.array([other.action_space.sample() * reach for other in theirs])
        _, reward, terminated, _, info = env.step(actions)
        for k, other in enumerate(theirs):
            obs, paid, ended, *_ = other.step(actions[k])
            error = np.abs(info["final_obs"]["policy"][k].numpy() - obs) / np.maximum(1, abs(obs))
            rows.append((error.max(), abs(reward[k].item() - paid), terminated[k].item(), ended))
            if ended:
                other.reset()
    return np.array(rows).T


@pytest.mark.parametrize(("task", "reach"), [("cartpole", 1), ("pendulum", 1.5)])
def test_a_classic_task_is_gymnasiums(task, reach):
    obs, reward, ours, theirs = compare(task, 150, reach=reach)
    assert obs.max() < 1e-5 and reward.max() < 1e-4
    assert (ours == theirs).all() and theirs.any() == (task == "cartpole")


@pytest.mark.parametrize("backend", ["fused", "mujoco"])
@pytest.mark.parametrize("task", ["ant", "humanoid"])
def test_a_walker_is_gymnasiums(task, backend):
    obs, reward, ours, theirs = compare(task, 60, reach=1.2, backend=backend)
    assert np.median(obs) < 1e-4 and np.median(reward) < 1e-4
    assert np.percentile(obs, 99) < 1e-2 and np.percentile(reward, 99) < 1e-3
    assert theirs.any() and (ours != theirs).sum() <= 1


@pytest.mark.parametrize("task", ["ant", "humanoid"])
def test_the_reward_follows_the_lagging_position_from_step_to_step(task):
    _, reward, _, _ = compare(task, 12, every=3)
    assert np.median(reward.reshape(-1, 3, ENVS)[:, 1:]) < 1e-3


@pytest.mark.parametrize("task", IDS)
def test_episodes_start_as_gymnasiums_do(task):
    other = gymnasium.make(IDS[task])
    theirs = np.array([other.reset(seed=seed)[0] for seed in range(600)])
    env = make(task, 600)
    ours = env.reset()[0]["policy"].double().numpy()
    spread = theirs.std(0) + 1e-5
    assert (abs(ours.mean(0) - theirs.mean(0)) < 0.25 * spread).all()
    assert (abs(ours.std(0) - theirs.std(0)) < 0.2 * spread).all()
    assert env.max_episode_steps == other.spec.max_episode_steps
    if not env.discrete:
        np.testing.assert_allclose(
            env.action_range, [other.action_space.low, other.action_space.high]
        )


def random_actions(env, steps):
    generator = torch.Generator().manual_seed(0)
    if env.discrete:
        return torch.randint(env.num_actions, (steps, env.num_envs), generator=generator)
    low, high = env.action_range
    return low + (high - low) * torch.rand(steps, env.num_envs, len(low), generator=generator)


def rollout(env, actions):
    """Each field over time. It is stacked at the end, so a tensor that was reused would show."""
    steps = [env.step(action) for action in actions]
    fields = [(o["policy"], r, t, u, i["final_obs"]["policy"]) for o, r, t, u, i in steps]
    return [torch.stack(field) for field in zip(*fields, strict=True)]


@pytest.mark.parametrize("task", IDS)
def test_episodes_end_restart_and_are_logged(task):
    env = make(task, overrides=["episode_steps=25"])
    obs, reward, terminated, truncated, final = rollout(env, random_actions(env, 60))
    done = terminated | truncated
    assert torch.equal((obs != final).any(2), done) and not (terminated & truncated).any()
    returns = []
    for k in range(ENVS):
        edges = [0, *(done[:, k].nonzero()[:, 0] + 1).tolist()]
        for start, stop in itertools.pairwise(edges):
            assert stop - start == 25 if truncated[stop - 1, k] else stop - start <= 25
            returns.append(reward[start:stop, k].sum())
    log = env.pop_log()
    assert log["episode/return"] == pytest.approx(np.mean(returns), rel=1e-4)
    assert log["episode/survival"] == pytest.approx((truncated.sum() / done.sum()).item())
    assert "episode/return" not in env.pop_log()


@pytest.mark.parametrize("task", IDS)
def test_a_seed_or_a_saved_state_repeats_what_follows(task):
    env, twin = (make(task, seed=seed, overrides=["episode_steps=7"]) for seed in (1, 2))
    actions = random_actions(env, 16)
    assert not torch.equal(env.observe()["policy"], twin.observe()["policy"])
    twin.reset(seed=1)
    assert all(map(torch.equal, rollout(env, actions), rollout(twin, actions)))
    env.stagger()
    twin.reset(seed=3)
    twin.load_state_dict(env.state_dict())
    assert all(map(torch.equal, rollout(env, actions), rollout(twin, actions)))


@pytest.mark.parametrize("task", ["pendulum", "ant", "humanoid"])
def test_an_action_of_nan_ends_only_its_own_episode(task):
    env, twin = make(task), make(task)
    [actions] = random_actions(env, 1)
    expected = twin.step(actions)[0]["policy"]
    actions[3] = torch.nan
    obs, reward, terminated, _, info = env.step(actions)
    assert info["diverged"].nonzero().tolist() == terminated.nonzero().tolist() == [[3]]
    assert reward[3] == 0 and not info["final_obs"]["policy"][3].any()
    assert obs["policy"].isfinite().all() and torch.equal(obs["policy"][4:], expected[4:])
    assert env.pop_log()["episode/diverged"] == 1


@pytest.mark.parametrize(("task", "height"), [("ant", 0.5), ("humanoid", 1.28)])
def test_each_reward_term_is_gymnasiums(task, height):
    env, theirs = make(task), oracles(task)
    for other in theirs:
        other.data.qvel[0], other.data.qpos[2] = 1.5, height
    align(env, theirs)
    [actions] = random_actions(env, 1).numpy()
    ended = env.step(actions)[2]
    infos = [other.step(action)[-1] for other, action in zip(theirs, actions, strict=True)]
    names = {"forward_speed": "forward", "alive": "survive", "action_size": "ctrl"}
    for ours, name in (names | {"contact_cost": "contact"}).items():
        expected = [info[f"reward_{name}"] for info in infos]
        np.testing.assert_allclose(env.reward_terms()[ours], expected, rtol=5e-3, atol=1e-6)
        assert any(expected)
    speeds = np.where(ended, 0, [info["x_velocity"] for info in infos])
    np.testing.assert_allclose(env.metrics()["forward_speed"], speeds, atol=1e-3)


@pytest.mark.parametrize("task", IDS)
def test_a_step_reads_nothing_back_from_the_device(task):
    env, real = gpusim.make(task, ENVS, device="meta"), make(task)
    obs, reward, *_ = env.step(random_actions(real, 1)[0].to("meta"))
    assert obs["policy"].shape == real.observe()["policy"].shape and reward.is_meta


@pytest.mark.parametrize(
    ("actions", "message"),
    [([0, 2], "env 1 got action 2"), ([-1, 0], "0 to 1"), ([0.0, 1.0], "integers"), ([0], "shape")],
)
def test_a_bad_choice_is_refused_and_changes_nothing(actions, message):
    env = make("cartpole", 2)
    before = env.observe()["policy"]
    with pytest.raises(gpusim.GpusimError, match=message):
        env.step(actions)
    assert torch.equal(env.observe()["policy"], before)
