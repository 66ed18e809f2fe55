"""Terms' memory, events and commands, and the errors of terms that are written wrongly."""

from unittest.mock import Mock

import pytest
import torch
from small_envs import go1, idle, random_actions, term

from gpusim import GpusimError
from gpusim.env.sensors import Sensor
from gpusim.learn.evaluate import evaluate


def speed_change(env):
    before = env.memory.zeros("before", 12)
    change = env.state.joint_vel - before
    before.copy_(env.state.joint_vel)
    return change


def count(env, clear: bool = False):
    return env.memory.zeros("steps", clear=clear).add_(1)


def test_an_observation_with_memory_sees_one_step_at_a_time():
    env = go1(term("observations.policy.change", speed_change), "episode_seconds=0.06")
    env.step(idle(env))
    before = env.state.joint_vel.clone()
    obs = env.step(random_actions(env))[0]["policy"]
    torch.testing.assert_close(obs[:, -12:], env.state.joint_vel - before)
    before = env.state.joint_vel.clone()
    assert torch.equal(env.memory.of("task.observations.policy.change")["before"], before)
    *_, truncated, info = env.step(idle(env))
    final = info["final_obs"]["policy"]
    assert truncated.all()
    torch.testing.assert_close(final[:, -12:], final[:, 24:36] * 10 - before)


def test_each_term_has_its_own_memory_and_may_have_it_cleared():
    env = go1(
        "episode_seconds=0.06",
        term("observations.policy.kept", count),
        term("observations.policy.cleared", count, "clear:true"),
        term("rewards.count", count, "weight:1"),
        term("metrics.count", count),
    )
    seen, final = [env.observe()["policy"][0, -2:].tolist()], []
    for step in range(1, 6):
        obs, _, _, truncated, info = env.step(idle(env))
        assert truncated.all() == (step == 3)
        seen.append(obs["policy"][0, -2:].tolist())
        final.append(info["final_obs"]["policy"][0, -2:].tolist())
        assert env.reward_terms()["count"][0] == pytest.approx(step * env.dt)
        assert env.metrics()["count"][0] == env.metrics()["count"][0] == step + 1
    assert seen == [[1, 1], [2, 2], [3, 3], [4, 1], [5, 2], [6, 3]]
    assert final == [[2, 2], [3, 3], [4, 4], [5, 2], [6, 3]]


def running_sum(env):
    return env.memory.zeros("sum").add_(env.state.joint_vel[:, 0])


def test_a_diverged_episode_leaves_no_nan_in_a_terms_memory():
    env = go1(term("rewards.sum", running_sum, "weight:1"))
    env.sim.qvel[1, 7] = torch.nan
    assert env.step(idle(env))[4]["diverged"][1]
    assert env.step(idle(env))[1].isfinite().all()


def test_steps_count_from_the_real_start_when_time_outs_are_staggered():
    env = go1("episode_seconds=0.2", num_envs=64)
    env.stagger()
    age, lengths = torch.zeros(64, dtype=torch.int32), []
    for _ in range(20):
        assert torch.equal(env.steps, age)
        done = env.step(idle(env))[3]
        lengths += (age[done] + 1).tolist()
        age = (age + 1).masked_fill(done, 0)
    assert set(lengths) == set(range(1, 11)) and lengths[-50:] == [10] * 50
    assert env.pop_log()["episode/seconds"] == pytest.approx(0.02 * sum(lengths) / len(lengths))


def lift(env, mask, height: float = 1.0):
    qpos = env.state.qpos.clone()
    qpos[:, 2] += height
    env.write_state(mask, qpos=qpos)


def test_a_reset_event_follows_the_built_in_reset_in_the_envs_that_ended():
    env = go1(term("events.lift", lift, "when:reset"))
    start = env.robot.qpos[2] + 0.02 + 1.0
    torch.testing.assert_close(env.state.body("trunk").pos[:, 2], torch.full((4,), start))
    env.sim.qpos[2, 3:7] = torch.tensor([0.0, 1.0, 0.0, 0.0])
    assert env.step(idle(env))[2].tolist() == [False, False, True, False]
    heights = env.state.body("trunk").pos[:, 2]
    assert heights[2] == pytest.approx(start) and (heights[[0, 1, 3]] < start + 0.01).all()
    assert (heights[[0, 1, 3]] != heights[2]).all()


class Tally:
    def __init__(self, env, name):
        self.calls = env.memory.zeros("calls")


def tally(env, mask, name: str):
    env.shared(Tally, name).calls.add_(mask)


def test_events_run_when_they_are_due():
    whens = {"startup": "startup", "reset": "reset", "step": "step", "timed": "{every:0.06}"}
    events = [term(f"events.{k}", tally, f"when:{when}", f"name:{k}") for k, when in whens.items()]
    env = go1("episode_seconds=0.16", *events)
    timed = []
    for _ in range(16):
        env.step(idle(env))
        timed.append(int(env.shared(Tally, "timed").calls[0]))
    assert timed == [0, 0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4]
    assert [env.shared(Tally, name).calls[0] for name in whens] == [1, 3, 16, 4]


def heavy(env, mask):
    mass = env.constant(env.sim.model.body_mass) * (1 + torch.rand(env.num_envs, 1))
    env.sim.set_params(mask, body_mass=mass)


def test_a_startup_event_may_change_the_model_with_draws_that_follow_the_seed():
    settings = [term("events.heavy", heavy, "when:startup"), "per_env=[body_mass]"]
    first, again, other = (go1(*settings, seed=s).sim.params["body_mass"] for s in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert first[:, 1].unique().numel() == 4


class Odometer(Sensor):
    def __init__(self, env):
        super().__init__(env)
        self.before, self.total = env.memory.zeros("before"), env.memory.zeros("total").fill_(5)

    def before_step(self):
        self.before.copy_(self.env.state.base_pos[:, 0])

    def after_step(self):
        self.total += self.env.state.base_pos[:, 0] - self.before


def odometer(env):
    return env.shared(Odometer).total


def test_a_sensor_follows_every_step():
    env = go1(term("observations.policy.odometer", odometer))
    for step in range(3):
        obs = env.step(random_actions(env, step))[0]
    torch.testing.assert_close(obs["policy"][:, -1], 5 + env.state.base_pos[:, 0])
    with pytest.raises(GpusimError, match="a term must use it"):
        go1().shared(Odometer)


def test_the_state_can_be_written_between_steps():
    env = go1()
    before, qvel = env.observe()["policy"], torch.arange(18.0)
    env.write_state(torch.tensor([False, True, False, False]), qvel=qvel)
    after = env.observe()["policy"]
    assert torch.equal(after[[0, 2, 3]], before[[0, 2, 3]])
    torch.testing.assert_close(after[1, 24:36], 0.1 * qvel[6:])
    torch.testing.assert_close(env.state.body("trunk").lin_vel[1], qvel[:3])
    with pytest.raises(GpusimError, match="not indices"):
        env.write_state(torch.arange(4), qvel=qvel)


def late(env):
    return env.steps >= 2


def test_a_termination_may_be_a_time_out():
    env = go1(term("terminations.late", late, "time_out:true"))
    env.step(idle(env))
    _, reward, terminated, truncated, _ = env.step(idle(env))
    assert truncated.all() and not terminated.any() and (reward >= 0).all()


def age(env):
    return env.steps


def test_a_metric_may_judge_the_ends_of_episodes():
    env = go1(term("metrics.age", age, "when:end"), "episode_seconds=0.06")
    env.step(idle(env))
    assert env.final_metrics == ["age"] and "metric/age" not in env.pop_log()
    env.sim.qpos[2, 3:7] = torch.tensor([0.0, 1.0, 0.0, 0.0])
    for _ in range(3):
        env.step(idle(env))
    assert env.metrics()["age"].tolist() == [3, 3, 2, 3] and env.pop_log()["metric/age"] == 2.75


def test_evaluation_averages_such_a_metric_over_episodes_and_others_over_steps():
    ages = term("metrics.last", age, "when:end"), term("metrics.mean", age)
    env = go1(*ages, "episode_seconds=0.06")
    still = Mock(return_value=idle(env))
    found = evaluate(env, still, episodes=6)
    assert (found["last"], found["mean"]) == (3, 1)


def test_each_command_is_redrawn_on_its_own_clock_and_can_be_held():
    env = go1(
        "commands.height={func:uniform,range:[0.2,0.35],seconds:0.04}",
        "commands.goal={func:uniform,range:[[0,1],[5,6]]}",
        "observations.policy.height={func:command,name:height}",
        "curriculum.enabled=false",
        num_envs=200,
    )
    first = {name: value.clone() for name, value in env.commands.items()}
    assert {name: x.shape[1] for name, x in first.items()} == {
        "velocity": 3,
        "height": 1,
        "goal": 2,
    }
    assert 0.2 <= first["height"].min() < 0.21 and 0.34 < first["height"].max() <= 0.35
    assert (first["goal"].floor() == torch.tensor([0, 5])).all()
    for step in range(2):
        obs = env.step(idle(env))[0]
        changed = [name for name in first if not torch.equal(env.commands[name], first[name])]
        assert changed == ["height"] * step
    assert torch.equal(obs["policy"][:, -1:], env.commands["height"])
    env.commands.hold([0.25], "height")
    for _ in range(3):
        assert (env.step(idle(env))[0]["policy"][:, -1] == 0.25).all()


def test_the_reward_terms_add_up_to_the_reward():
    env = go1("clip_reward=false")
    reward, parts = env.step(random_actions(env))[1], env.reward_terms()
    assert list(parts) == list(env.terms.rewards)
    torch.testing.assert_close(sum(parts.values()), reward)


def wrong_shape(env, mask):
    env.write_state(mask, qpos=env.state.qpos[:, :7])


def no_mask(env):
    env.write_state(env.terminated, qvel=env.state.qvel)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("events.pusch={when:reset}", r"'pusch'. Did you mean push\?"),
        ("events.xyz={when:reset}", "'xyz'. Valid: default_pose, disturb"),
        ("events.push={when:rest,speed:1}", r"events.push.when 'rest'.*reset, startup, step, {eve"),
        ("events.push={speed:1}", "events.push.when must be set. It is startup, reset"),
        ("events.push={when:{every:0},speed:1}", "when.every must be above 0"),
        ("events.push={when:{evry:1},speed:1}", "Did you mean task.events.push.when.every"),
        (term("events.bad", wrong_shape, "when:reset"), r"events.bad: .*\(4, 7\).*\(4, 19\)"),
        (term("events.bad", wrong_shape, "when:{every:9}"), r"events.bad: .*\(4, 7\).*\(4, 19\)"),
        (term("events.bad", no_mask, "when:reset"), r"must start with the parameters \(env, mask"),
        (term("rewards.bad", no_mask, "weight:1"), "rewards.bad: only an event may call"),
        (term("curriculum.bad", no_mask), r"must start with the parameters \(env, log"),
        ("curriculum.enable=false", "Did you mean task.curriculum.enabled"),
        ("commands.foward=[0,1]", "Did you mean task.commands.forward"),
        (
            "commands.height={func:gauss}",
            "'gauss'. Valid: point_in_workspace, reachable_point, reference_qpos, uniform,"
            " velocity",
        ),
        ("commands.velocity={func:uniform,range:[0,1]}", "Rename your term"),
        ("observations.policy.command.name=speed", "unknown command 'speed'. Valid: velocity"),
        ("observations.policy.imu={site:head}", "policy.imu: unknown site 'head'"),
        ("episode_steps=5", "set one of task.episode_seconds and task.episode_steps"),
        ("history.policy=1000000000", r"for 4 envs .* GB is free.*Use task.history.policy=\d+"),
        ("contacts=false", "task.contacts is false"),
    ],
)
def test_a_mistake_is_refused_at_start_up(override, message):
    with pytest.raises(GpusimError, match=message):
        go1(override)
