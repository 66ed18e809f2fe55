"""Soles, the clock, practice commands, the gait trials and the tasks for hardware."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import torch
from small_envs import go1, idle, random_actions
from small_runs import SMALL_TERRAIN, refused, train

from gpusim.cli import main
from gpusim.robots.geometry import solid_geoms
from gpusim.tasks.locomotion import gait_report, robustness
from gpusim.tasks.locomotion.clock import follow_clock, gait_clock


@pytest.mark.parametrize(
    "task, robot",
    [("go1_flat", []), ("g1_flat", []), ("go1_flat", ["robot.feet=[.*_calf]"])],
    ids=["round", "flat", "a capsule from the knee"],
)
def test_a_soles_height_is_mujocos_distance_from_the_floor(task, robot):
    env = go1(*robot, "terminations={body_contact:null}", task=task)
    model, data = env.sim.model, mujoco.MjData(env.sim.model)
    for step in range(6):
        env.step(random_actions(env, step // 3))
    for i in range(env.num_envs):
        data.qpos = env.sim.qpos[i]
        mujoco.mj_kinematics(model, data)
        floor = model.geom("ground").id
        gaps = [
            min(mujoco.mj_geomDistance(model, data, floor, g, 1, None) for g in geoms)
            for geoms in (solid_geoms(model, [foot]) for foot in env.robot.feet)
        ]
        np.testing.assert_allclose(env.state.sole_height[i], gaps, atol=1e-5)


@pytest.mark.parametrize(
    "gait, down",  # FL, FR, RL and RR, in each quarter of the cycle
    [
        ("trot", ["0110", "0110", "1001", "1001"]),
        ("pace", ["0101", "0101", "1010", "1010"]),
        ("bound", ["1100", "1100", "0011", "0011"]),
        ("walk", ["1101", "0111", "1110", "1011"]),
    ],
)
def test_the_named_gaits(gait, down):
    env = go1(
        f"observations.policy.gait_clock={{period:0.8,gait:{gait}}}", "commands.forward=[1,1]"
    )
    env.steps.copy_(torch.tensor([5, 15, 25, 35]))
    env.state.foot_contact = torch.tensor([[float(foot) for foot in row] for row in down])
    assert follow_clock(env, 0.8, gait).tolist() == [1] * 4
    clock, half_a_cycle_on = gait_clock(env, 0.8), gait_clock(env, 0.8).roll(2, 0)
    torch.testing.assert_close(clock[0], torch.tensor([0.5, 0.5]).sqrt())
    mirrored = clock * torch.tensor(env.mirror().observations["policy"].signs[-2:])
    torch.testing.assert_close(mirrored, clock if gait == "bound" else half_a_cycle_on)


def test_training_practises_slow_and_zero_commands_within_the_ranges():
    def sizes(*overrides):
        return go1(*overrides, num_envs=1000).command.norm(dim=1)

    practised, uniform = sizes(), sizes("curriculum.enabled=false")
    assert (practised == 0).float().mean() == pytest.approx(0.15, abs=0.04)
    assert ((practised > 0.1) & (practised < 0.35)).float().mean() == pytest.approx(0.265, abs=0.04)
    assert uniform.min() > 0 and (uniform < 0.35).float().mean() < 0.04
    assert go1("commands.forward=[0.5,1]", num_envs=100).command[:, 0].min() == 0.5


def test_a_task_with_no_velocity_command_gets_nothing_from_the_gait_terms():
    unused = "track_lin_vel:null,track_yaw_vel:null,stand_still:{weight:1},short_swing:{weight:1}"
    env = go1(
        "commands=null",
        "observations.policy.command=null",
        "metrics={lin_vel_error:null,yaw_vel_error:null}",
        f"rewards={{{unused}}}",
    )
    env.step(idle(env))
    for name in ("stride", "rhythm", "short_swing", "stand_still"):
        assert not env.reward_terms()[name].any()


def made_up_gait(rate=2.0, apex=0.06, leads=(0, 0.5, 0.5, 0), sliding=0.02, speed=0.5):
    """Half sines for 40% of each cycle."""
    phase = (rate * (np.arange(250) + 0.5)[:, None, None] * 0.02 + np.array(leads)) % 1
    height = apex * np.sin(np.pi * (phase / 0.4).clip(max=1))
    steady, action = np.ones((250, 1)), np.arange(250.0)[:, None, None] ** 2
    trial = gait_report.Trial(
        0.5, 0, speed * steady, height, np.full_like(height, sliding), 30 * steady, action, None
    )
    gait = SimpleNamespace(stepping=[0, 1, 2, 3], alternating=[1, 0, 0, 1], weight=120)
    return gait_report.measure(SimpleNamespace(dt=0.02, gait=gait), trial)


def test_the_figures_of_a_known_trot():
    found = made_up_gait()
    expected = {"max_step_rate": 2, "clearance": 0.06, "duty_factor": 0.62, "slip": 0.02}
    expected |= {"rhythm": 1, "cost_of_transport": 0.5, "action_jitter": 2}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.04)
    assert gait_report.verdict({"survival": 0.95, "lin_vel_error": 0.2}, [found])["walks_well"]
    assert not gait_report.verdict({"survival": 0.94}, [found])["walks"]


@pytest.mark.parametrize(
    "change, fault",
    [
        ({"rate": 4}, "max_step_rate"),
        ({"rate": 0.6}, "min_step_rate"),
        ({"apex": 0.02}, "clearance"),
        ({"leads": (0, 0.5, 0, 0.5)}, "rhythm"),
        ({"sliding": 0.2}, "slip"),
        ({"speed": 0.35}, "speed"),
    ],
)
def test_each_fault_of_a_gait_is_named(change, fault):
    [found] = gait_report.gait_faults(made_up_gait(**change))
    assert found.startswith(fault)


def test_eval_judges_the_gait_and_the_robustness(tmp_path, capsys):
    keys = ["task=sim2real", "robot=go2", "backend=mujoco", "task.episode_seconds=0.12"]
    run = train(tmp_path / "run", *keys, iterations=1).folder
    assert (
        main(
            [
                "eval",
                f"run={run}",
                "backend=mujoco",
                "episodes=2",
                "robustness=true",
                f"out={tmp_path / 'eval'}",
            ]
        )
        == 0
    )
    summary = json.loads((tmp_path / "eval/summary.json").read_text())
    assert [found["command"] for found in summary["gait"]] == [0, 0.2, 0.5, 1]
    assert not summary["walks_well"] and summary["verdict"] in capsys.readouterr().out
    rows = {(row["disturbance"], row["value"]): row for row in summary["robustness"]}
    assert rows["latency (ms)", 20]["trained"] and not rows["latency (ms)", 40]["trained"]
    assert rows["payload (kg)", 3]["trained"] and not rows["payload (kg)", 6]["trained"]
    assert len(rows) == 25 and all(row["survival"] == 1 for row in rows.values())
    assert all((tmp_path / f"eval/{name}.png").exists() for name in ("footfalls", "robustness"))


def test_each_disturbance_reaches_the_physics():
    def changed(changes):
        keys = changes["randomize"].items()
        return nullcontext(go1(*(f"randomize.{key}={value}" for key, value in keys), num_envs=40))

    def evaluate(env):
        env.reset(0)
        for step in range(10):
            env.step(random_actions(env, step))
        return {"lin_vel_error": env.sim.qvel.abs().sum().item()}

    rows = robustness.measure(go1(), changed, evaluate)
    assert len({(row["disturbance"], row["lin_vel_error"]) for row in rows}) == 25


def test_robustness_is_for_legged_tasks(tmp_path, capsys):
    run = train(tmp_path, "task=cartpole", iterations=1).folder
    assert "for legged tasks" in refused(capsys, "eval", f"run={run}", "robustness=true")


@pytest.mark.parametrize("defaults", ["sim2real_rough", "sim2real, rough"])
def test_a_policy_for_hardware_stays_blind_on_rough_ground(tmp_path, defaults):
    (tmp_path / "mine.yaml").write_text(f"defaults: [{defaults}]\nrobot: go2\n")
    env = go1(*SMALL_TERRAIN, task=tmp_path / "mine.yaml")
    felt = {"base_ang_vel", "gravity", "command", "joint_pos", "joint_vel", "last_action"}
    assert set(env.terms.observations["policy"]) == felt
    assert {"height_scan", "base_lin_vel"} < set(env.terms.observations["critic"])


@pytest.mark.parametrize("added, keys", [("rough", SMALL_TERRAIN), ("hardware", [])])
def test_a_schedule_that_goes_on_top_of_the_bipeds_replaces_it_whole(tmp_path, added, keys):
    (tmp_path / "mine.yaml").write_text(f"defaults: [biped, {added}]\nrobot: g1\n")
    env = go1(*keys, task=tmp_path / "mine.yaml", num_envs=1)
    assert env.get("rewards.short_swing.weight") == 0


def test_a_payload_is_a_share_of_the_mass_unless_it_is_given_in_kg():
    for key, added in [("com=null", 0.2 * 12.743), ("base_mass=[1,1]", 1)]:
        env = go1("randomize.payload=[0.2,0.2]", f"randomize.{key}")
        np.testing.assert_allclose(env.sim.params["body_mass"].sum(1), 12.743 + added, atol=2e-3)


def test_the_policy_sees_commands_amplified(tmp_path):
    state = train(tmp_path, "backend=mujoco", "task.history.policy=2").load()["policy"]
    gains = state["obs_normalizer._var"].sqrt() / state["obs_normalizer._std"]
    torch.testing.assert_close(gains[0], torch.tensor(2 * ([1.0] * 9 + [10.0] * 3 + [1.0] * 36)))
