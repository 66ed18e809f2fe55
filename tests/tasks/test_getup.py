"""task=getup."""

import mujoco
import numpy as np
import pytest
import torch
from small_envs import go1, idle, random_actions
from small_runs import train

import gpusim
from gpusim.cli import main
from gpusim.robots.geometry import lowest, solid_geoms
from gpusim.tasks.getup.falls import reachable
from gpusim.tasks.getup.verdict import verdict

FEW_DROPS = "events.fallen.drops=24"
ALONE = "events.harness.lift=0"


def getup(*overrides, **options):
    return go1("robot=go1", FEW_DROPS, *overrides, task="getup", **options)


@pytest.mark.parametrize(
    ("task", "robot", "back"), [("getup", "go1", [0, 0, 1]), ("getup_biped", "g1", [-1, 0, 0])]
)
def test_an_evaluation_starts_on_the_ground_and_has_no_harness(tmp_path, task, robot, back):
    keys = [f"task={task}", f"robot={robot}", f"task.{FEW_DROPS}", "backend=mujoco"]
    env, _ = gpusim.load(train(tmp_path, *keys, iterations=1).folder, 400, "mujoco", threads=1)
    on_back = env.state.gravity @ torch.tensor(back).float() > 0.7
    assert on_back.float().mean() == pytest.approx(0.25, abs=0.06)
    level = env.state.gravity[:, 2] < -0.71
    assert not (level & (env.state.base_height > env.robot.min_height)).any()
    model, data = env.robot.model, mujoco.MjData(env.robot.model)
    for data.qpos in env.state.qpos.unique(dim=0).numpy():
        mujoco.mj_kinematics(model, data)
        assert abs(lowest(model, data, solid_geoms(model))) < 0.01
    env.step(idle(env))
    assert not env.sim.params["xfrc_applied"].any()


@pytest.mark.parametrize("turn", [1.0, 3.0, -3.0])
def test_a_limb_stops_at_the_trunk_and_the_others_go_on(turn):
    limb = '<body pos="0 0 {}"><joint/><geom pos="1 0 0" size="0.1"/></body>'
    model = mujoco.MjModel.from_xml_string(
        '<mujoco><option><flag filterparent="disable"/></option><worldbody><body><freejoint/>'
        f'<geom pos="0 1 0" size="0.1"/>{limb.format(0)}{limb.format(1)}'
        "</body></worldbody></mujoco>"
    )
    goal = np.array([*model.qpos0[:7], turn, turn])
    *base, hindered, free = reachable(model, mujoco.MjData(model), model.qpos0, goal)
    meets = np.pi / 2 - 2 * np.arcsin(0.1)
    assert base == model.qpos0[:7].tolist() and free == pytest.approx(turn)
    assert meets - 0.15 <= hindered <= meets if turn > meets else hindered == pytest.approx(turn)


def test_no_reachable_pose_has_limbs_in_one_another():
    robot, random = getup(num_envs=1).robot, np.random.default_rng(0)
    model, data = robot.model, mujoco.MjData(robot.model)

    def overlaps(qpos):
        data.qpos = qpos
        data.qpos[2] = 5
        mujoco.mj_forward(model, data)
        return (data.contact.dist < 0).any()

    goals = [np.array([*robot.qpos[:7], *random.uniform(-3, 3, 12)]) for _ in range(40)]
    assert sum(map(overlaps, goals)) > 10
    assert not any(overlaps(reachable(model, data, robot.qpos, goal)) for goal in goals)


def test_a_biped_is_told_of_its_own_task(caplog):
    go1("robot=g1", FEW_DROPS, task="getup", num_envs=1)
    assert "Try task=getup_biped" in caplog.text


def test_the_harness_pulls_upwards_at_a_point_above_the_back():
    env = getup("events.fallen.standing=0", "events.harness={lift:0.5,lever:0.3}")
    model, data, base = env.robot.model, mujoco.MjData(env.robot.model), env.robot.base
    before = env.state.qpos.numpy().copy()
    env.step(idle(env))
    pull = np.array([0, 0, 0.5 * 9.81 * model.body_mass.sum()])
    for data.qpos, load in zip(before, env.sim.params["xfrc_applied"].numpy(), strict=True):
        mujoco.mj_kinematics(model, data)
        lever = data.xmat[base].reshape(3, 3) @ [0, 0, 0.3 * env.robot.qpos[2]]
        assert load[base] == pytest.approx([*pull, *np.cross(lever, pull)], abs=1e-3)
        assert not np.delete(load, base, 0).any()


def test_the_harness_eases_after_a_success_and_tightens_after_a_failure():
    env = getup("episode_seconds=0.04", "events.harness={ease:0.5,setback:0.75}")
    env.set("events.fallen.on_back", 1)
    found = []
    for standing in (1, 1, 1, 0, 0, 0, 0):
        env.set("events.fallen.standing", standing)
        env.reset()
        env.step(idle(env))
        found.append(env.metrics()["assistance"].mean().item())
    assert found == pytest.approx([0.8, 0.4, 0.0, 0.0, 0.6, 0.8, 0.8])


@pytest.mark.parametrize("share", [0, 1])
def test_only_a_failed_start_is_tried_again(share):
    keys = ["episode_seconds=0.04", f"events.try_again.share={share}"]
    env = getup(*keys, "events.fallen={standing:0.5,on_back:1,drops:200}", num_envs=16)
    start, down = env.state.qpos.clone(), env.state.gravity[:, 2] > 0
    for _ in range(2):
        env.step(idle(env))
    same = (env.state.qpos == start).all(1)
    assert 0 < down.sum() < 16 and not env.steps.any() and not same[~down].any()
    assert same[down].float().mean() == pytest.approx(share, abs=0.15)


def test_the_pull_to_the_default_pose_is_limited():
    env = getup("events.fallen.standing=0", num_envs=16)
    position, offset = env.state.joint_pos.clone(), env.state.joint_offset.clone()
    actions = random_actions(env)
    env.step(actions)
    assert offset.abs().max() > 1
    expected = position - 0.25 * offset.clamp(-0.8, 0.8) + 0.25 * actions
    assert torch.allclose(env.sim.ctrl.float(), expected, atol=1e-5)


def test_the_falls_follow_the_seed():
    first, again, other = (getup("events.fallen.standing=0", seed=seed) for seed in (0, 0, 1))
    assert torch.equal(first.state.qpos, again.state.qpos)
    assert not np.isin(first.state.qpos[:, 2], other.state.qpos[:, 2]).any()


def test_success_is_ending_on_its_feet():
    hold = "actions={legs:null,hold:{func:joint_position}}"
    env = getup(hold, ALONE, "events.fallen.standing=1", "reset.joint_pos=0", "episode_seconds=1")
    qpos = env.state.qpos.clone()
    qpos[1, 2:7] = torch.tensor([0.1, 0, 1, 0, 0])  # on its back
    env.set_state(qpos, torch.zeros(18))
    actions = idle(env)
    actions[2, 2::3] = -4.0  # crouching
    actions[3, 2] = -4.0  # with a foot up
    for _ in range(50):
        env.step(actions)
    assert env.metrics()["success"].tolist() == [1, 0, 0, 0]
    assert env.metrics()["seconds_down"][1] == pytest.approx(1.0)
    assert env.metrics()["peak_torque"].max() <= 35.55 + 1e-4


def test_all_terms_are_fused_and_agree_with_pytorch():
    fused, plain = (
        getup(FEW_DROPS, f"fuse={fuse}", "episode_seconds=0.1", backend="fused")
        for fuse in (True, False)
    )
    assert all(fused.fused.values())
    for step in range(6):
        plain.load_state_dict(fused.state_dict())
        found, expected = (env.step(random_actions(env, step)) for env in (fused, plain))
        assert torch.allclose(found[0]["policy"], expected[0]["policy"], atol=2e-3)
        assert torch.allclose(found[1], expected[1], atol=1e-4)


@pytest.mark.parametrize(("num_envs", "steps_per_log"), [(2, 1), (8, 2), (2, 4)])
def test_the_costs_rise_with_the_time_for_which_it_gets_up(num_envs, steps_per_log):
    keys = ["episode_seconds=0.04", "curriculum.raise_costs.seconds=0.16", "rewards.effort=null"]
    keys += [ALONE, "rewards.action_rate.weight=-0.002"]
    for standing, expected in ((0, [-0.002] * 3), (1, [-0.052, -0.1, -0.1])):
        falls = f"events.fallen={{standing:{standing},on_back:1,drops:32}}"
        env = getup(*keys, falls, num_envs=num_envs)
        assert env.log_interval == 16
        env.pop_log()
        for weight in expected:
            for step in range(1, 5):
                env.step(idle(env))
                if step % steps_per_log == 0:
                    env.pop_log()
            assert env.get("rewards.action_rate.weight") == pytest.approx(weight)


def test_the_costs_start_again_and_rise_half_as_far_once_it_gives_up():
    keys = ["episode_seconds=0.04", "curriculum.raise_costs.seconds=0.16", ALONE]
    env = getup(*keys, "rewards.action_rate.weight=-0.002", "events.fallen.on_back=1", num_envs=2)
    env.pop_log()
    for standing, weight in ((1, -0.052), (1, -0.1), (0, -0.002), (1, -0.052), (1, -0.052)):
        env.set("events.fallen.standing", standing)
        env.reset()
        for _ in range(4):
            env.step(idle(env))
        env.pop_log()
        assert env.get("rewards.action_rate.weight") == pytest.approx(weight)


def test_a_weak_robot_ends_with_a_verdict_that_says_so(tmp_path, capsys):
    keys = ["task=getup", "robot=go1", f"task.{FEW_DROPS}", "backend=mujoco", "eval_episodes=4"]
    weak = [
        "task.robot.effort=1",
        "task.robot.drop_test=false",
        "task.evaluation.episode_seconds=1",
    ]
    run = train(tmp_path / "run", *keys, *weak, iterations=1)
    sentence = run.summary["verdict"]
    assert run.summary["gets_up"] is False and sentence in capsys.readouterr().out
    assert "0% of the episodes" in sentence and "A motor is at its torque limit" in sentence
    assert main(["eval", f"run={run.folder}", "episodes=4", "backend=mujoco", "threads=1"]) == 0
    assert "A motor is at its torque limit" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("figures", "gets_up", "words"),
    [
        ({"success": 0.9, "at_torque_limit": 0.5, "assistance": 0.0}, True, "gets up: 90%"),
        ({"success": 0.899}, False, "89% of the episodes end standing. Raise total_steps"),
        ({"success": 1.0, "assistance": 0.3}, False, "the harness carried 30%"),
    ],
)
def test_the_verdict(figures, gets_up, words):
    found = verdict(figures)
    assert found["gets_up"] is gets_up and words in found["verdict"]
