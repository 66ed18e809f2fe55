"""task=tracking, on clips that the tests make."""

import json
import shutil

import mujoco
import numpy as np
import pytest
import torch
from clips import built_in, sway, write_clip
from small_envs import ARM, go1, idle, random_actions
from small_runs import ITERATION, train

import gpusim
from gpusim import GpusimError
from gpusim.cli import main
from gpusim.config.robot import RobotSpec
from gpusim.config.task import TaskSpec
from gpusim.deploy import run_policy
from gpusim.robots.load import load_robot
from gpusim.tasks.tracking.bodies import tracked_bodies
from gpusim.tasks.tracking.reference import Motions
from gpusim.tasks.tracking.starts import Starts

GO1 = built_in("go1")
EXACT = "events.start_on_clip={first_frame:1,joint_pos:0,base_tilt:0,base_vel:0}"
IN_THE_AIR = "motion_on_ground=false"


@pytest.fixture
def tracking(tmp_path):
    def make(*overrides, seconds=(1.0,), task="tracking", height=0.006, **options):
        for k, length in enumerate(seconds):
            write_clip(tmp_path / f"{k}.csv", GO1, length, height=height)
        return go1("robot=go1", f"motion={tmp_path}", *overrides, task=task, **options)

    return make


def test_the_humanoids_bodies_are_the_usual_fourteen():
    robot = built_in("g1_29dof")
    tracked = tracked_bodies(robot, TaskSpec(name="tracking", kind="tracking"))
    limbs = ["hip_roll", "knee", "ankle_roll", "shoulder_roll", "elbow", "wrist_yaw"]
    expected = {f"{side}_{limb}_link" for side in ("left", "right") for limb in limbs}
    assert {robot.model.body(b).name for b in tracked.bodies} == expected | {"pelvis", "torso_link"}
    assert robot.model.body(tracked.anchor).name == "torso_link" and len(tracked.ends) == 4


def test_an_episode_starts_on_the_clip_and_its_ghost_follows_it(tracking):
    env = tracking(EXACT, IN_THE_AIR, height=0.04)
    assert np.allclose(env.state.qpos, sway(GO1, [0.0], 0.04), atol=1e-6)
    assert np.allclose(env.state.qvel[:, :6], [0.3, 0.1, 0, 0, 0, 0.5], atol=1e-5)
    assert env.metrics()["body_pos_error"].max() < 1e-5
    for _ in range(5):
        env.step(idle(env))
    assert np.allclose(env.commands["reference_qpos"], sway(GO1, [0.1], 0.04), atol=1e-5)
    status = env.terms.commands["reference_qpos"].declared.display.status(env)
    assert status == {"clip": "0", "in the clip": "0.10 of 1.00 s"}


def test_the_body_error_is_mujocos_after_aligning_the_anchor(tracking):
    env, data = tracking(EXACT), mujoco.MjData(GO1.model)
    bodies = env.shared(Motions).tracked.bodies
    clip = sway(GO1, [0.0])[0]
    own = clip.copy()
    own[2] += 0.03
    own[7:] += np.random.default_rng(0).uniform(-0.3, 0.3, 12)
    places = []
    for data.qpos in (clip, own):
        mujoco.mj_kinematics(GO1.model, data)
        places.append(data.xpos[bodies].copy())
    own[:2], own[3:7] = (4, 2), (np.cos(1.3), 0, 0, np.sin(1.3))  # which aligning takes away
    env.set_state(own, np.zeros(18))
    expected = np.linalg.norm(places[0] - places[1], axis=1).mean()
    assert np.allclose(env.metrics()["body_pos_error"], expected, atol=1e-5)
    assert np.allclose(env.metrics()["anchor_pos_error"], np.linalg.norm([3, 4, 0.03]))


def test_the_clips_end_is_a_success_and_a_fall_is_not(tracking):
    env = tracking(EXACT, seconds=[0.2], num_envs=2)
    for step in range(1, 11):
        if step == 10:
            env.write_state(torch.tensor([False, True]), env.state.qpos + torch.eye(19)[2])
        _, _, terminated, truncated, _ = env.step(idle(env))
        assert (terminated | truncated).tolist() == [step == 10] * 2
    assert terminated.tolist() == [False, True] and env.metrics()["success"].tolist() == [1, 0]


def test_starts_cover_all_clips_and_move_to_just_before_failures(tracking):
    env = tracking("events.start_on_clip.first_frame=0", seconds=(1.0, 2.0), num_envs=256)
    start, starts = env.shared(Motions).start, env.shared(Starts)
    assert (start < 50).float().mean() == pytest.approx(1 / 3, abs=0.1)
    assert not {50, 151} & set(start.tolist())  # the last frames
    start.fill_(51 + 60)
    env.set_state(env.state.qpos + torch.eye(19)[2], env.state.qvel)
    assert env.step(idle(env))[2].all()
    env.pop_log()
    shares = starts.slots.bincount() / len(starts.slots)
    assert shares.tolist() == pytest.approx([1 / 12] * 3 + [7 / 12] + [1 / 12] * 2, abs=0.01)


def test_the_hardware_policy_sees_no_position_velocity_or_absolute_heading(tracking):
    quiet = [f"observations.policy.{name}.noise=0" for name in ("clip_joint_error", "clip_turn")]
    quiet += [f"observations.policy.{n}.noise=0" for n in ("base_ang_vel", "gravity", "joint_pos")]
    quiet += ["observations.policy.joint_vel.noise=0", "randomize.encoder_offset=null"]
    env = tracking(EXACT, *quiet, task="tracking_hardware")
    before, qpos, qvel = env.observe(), env.state.qpos.clone(), env.state.qvel.clone()
    qpos[:, :3] += 0.1
    qvel[:, :3] += 0.5
    env.set_state(qpos, qvel)
    assert torch.allclose(env.observe()["policy"], before["policy"], atol=1e-6)
    assert not torch.allclose(env.observe()["critic"], before["critic"], atol=0.05)
    qpos[:, 3:7] = torch.tensor([0.6, 0, 0, -0.8])
    env.set_state(qpos, qvel)
    env.commands.update(torch.ones(4, dtype=torch.bool))  # as when an episode starts
    env.set_state(qpos, qvel)
    assert torch.allclose(env.observe()["policy"], before["policy"], atol=1e-5)


def test_the_mirror_image_of_a_clip_gives_the_mirrored_observation(tracking, tmp_path):
    env = tracking(EXACT, IN_THE_AIR, height=0.04)
    mirror, qpos = env.mirror(), sway(GO1, np.arange(31) / 30, 0.04)
    joints = mirror.actions.on(env.device)
    image = np.c_[qpos[:, :7] * [1, -1, 1, 1, -1, 1, -1], joints(torch.tensor(qpos[:, 7:]))]
    np.savetxt(tmp_path / "0.csv", image, delimiter=",")
    twin, actions = tracking(EXACT, IN_THE_AIR, seconds=()), random_actions(env)
    for _ in range(3):
        obs, seen = env.step(actions)[0]["policy"], twin.step(joints(actions))[0]["policy"]
    assert torch.allclose(mirror.observations["policy"].on(env.device)(obs), seen, atol=0.02)


def test_all_terms_are_fused_and_agree_with_pytorch(tracking):
    fused, plain = (
        tracking(f"fuse={fuse}", seconds=(0.2, 0.3), backend="fused") for fuse in (True, False)
    )
    assert all(fused.fused.values())
    for step in range(12):
        plain.load_state_dict(fused.state_dict())
        found, expected = (env.step(random_actions(env, step)) for env in (fused, plain))
        assert torch.allclose(found[0]["policy"], expected[0]["policy"], atol=2e-3)
        assert torch.allclose(found[1], expected[1], atol=1e-4)
        assert torch.equal(found[3], expected[3])


def test_an_envs_memory_does_not_depend_on_the_clips_length(tracking):
    short, long = (tracking(seconds=[length]).memory.per_env for length in (0.2, 20.0))
    assert [x.shape for x in short] == [x.shape for x in long]


def test_an_arm_follows_its_clip_with_no_action(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    write_clip(tmp_path / "a.csv", load_robot(RobotSpec(source=str(tmp_path / "arm.xml")), None))
    keys = [f"robot={tmp_path / 'arm.xml'}", f"motion={tmp_path / 'a.csv'}"]
    env = go1(*keys, EXACT, task="tracking")
    for _ in range(50):
        assert env.metrics()["body_pos_error"].max() < 0.005
        env.step(idle(env))
    assert env.metrics()["success"].all()


def test_a_run_keeps_its_clips_and_is_judged_from_their_first_frames(tmp_path):
    (tmp_path / "clips").mkdir()
    for name, seconds in (("a", 0.2), ("b", 0.3)):
        write_clip(tmp_path / f"clips/{name}.csv", GO1, seconds)
    keys = ["task=tracking", "robot=go1", f"task.motion={tmp_path / 'clips'}", "backend=mujoco"]
    train(tmp_path / "run", *keys, iterations=1)
    shutil.rmtree(tmp_path / "clips")
    run = (tmp_path / "run").rename(tmp_path / "moved")
    assert main(["train", f"resume={run}", f"total_steps={2 * ITERATION}"]) == 0
    env, _ = gpusim.load(run, 32, "mujoco", threads=1)
    assert set(env.shared(Motions).start.tolist()) == {0, 11}
    with pytest.raises(gpusim.GpusimError, match="holds a converted copy"):
        gpusim.load(run, 1, "mujoco", overrides=["motion_jumps=split"])
    slower, _ = gpusim.load(run, 1, "mujoco", threads=1, overrides=["motion_fps=15"])
    assert [clip.seconds for clip in slower.shared(Motions).clips] == [0.4, 0.6]

    keys = ["backend=mujoco", "episodes=4", "task.events.start_on_clip.clip=1", "record=true"]
    assert main(["eval", f"run={run}", *keys, f"out={tmp_path / 'eval'}"]) == 0
    figures = json.loads((tmp_path / "eval/summary.json").read_text())
    assert figures["success"] == 1 and 0 < figures["body_pos_error"] < 0.1
    recorded = tmp_path / "eval/trajectory.npz"
    [clip] = go1("robot=go1", f"motion={recorded}", task="tracking").shared(Motions).clips
    assert clip.fps == 50 and np.array_equal(clip.qpos, np.load(recorded)["qpos"][:15, 0])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("motion=null", "set task.motion"),
        ("motion=nowhere.csv", "no clip or folder nowhere.csv"),
        ("anchor=trunc", "task.anchor .*Did you mean trunk"),
        ("bodies=[]", "task.bodies is empty"),
        ("events.start_on_clip.clip=1", "from 0 to 0, not 1"),
        ("terrain.levels=1", "flat ground"),
    ],
)
def test_bad_settings(tracking, override, message):
    with pytest.raises(GpusimError, match=message):
        tracking(override)


@pytest.mark.parametrize("task", ["tracking", "tracking_hardware"])
def test_an_export_plays_the_chosen_clip_at_any_heading(tmp_path, task):
    (tmp_path / "clips").mkdir()
    for name, seconds in (("a", 0.2), ("b", 0.4)):
        write_clip(tmp_path / f"clips/{name}.csv", GO1, seconds)
    keys = [f"task={task}", "robot=go1", f"task.motion={tmp_path / 'clips'}", "backend=mujoco"]
    run, out = train(tmp_path / "run", *keys, iterations=1), tmp_path / "export"
    keys = [f"run={run.folder}", f"out={out}", "clip=1"]
    assert main(["export", *keys]) == 0
    summary = json.loads((out / "summary.json").read_text())
    assert summary["seconds"] == 0.4 and not summary["fell"] and summary["joint_pos_error"] < 0.2
    assert set(summary["unmeasured"]) == (
        {"clip_offset", "base_lin_vel"} if task == "tracking" else set()
    )
    clip = np.load(out / "motion.npz")["qpos"][:, 0]
    assert np.allclose(clip, sway(GO1, np.arange(21) / 50), atol=2e-4)

    here = run_policy.drive(out, None, None, None)
    start = json.loads((out / "deploy.json").read_text())["start"]
    turn, quat = np.array([0.0, 0, 0, 1]), np.zeros(4)  # by half a circle
    mujoco.mju_mulQuat(quat, turn, np.array(start["qpos"][3:7]))
    start["qpos"][:7] = [5, 3, start["qpos"][2], *quat]
    start["qvel"][:2] = [-speed for speed in start["qvel"][:2]]
    deploy = json.loads((out / "deploy.json").read_text()) | {"start": start}
    (out / "deploy.json").write_text(json.dumps(deploy))
    there = run_policy.drive(out, None, None, None)
    assert np.allclose(here["joint_pos"], there["joint_pos"], atol=1e-4)


def test_play_films_the_whole_clip_with_its_ghost(tmp_path, monkeypatch):
    write_clip(tmp_path / "a.csv", GO1, 0.2)
    filmed = []
    monkeypatch.setattr("gpusim.verbs.play.write_video", lambda *given: filmed.extend(given))
    keys = ["task=tracking", "robot=go1", f"task.motion={tmp_path / 'a.csv'}", f"task.{EXACT}"]
    keys += ["policy=zero", "backend=mujoco", "threads=3"]
    assert main(["play", *keys, f"out={tmp_path / 'out'}"]) == 0 and filmed[6] == 3
    beside = filmed[5] - sway(GO1, np.arange(5) / 25)
    assert np.allclose(beside[:, 2:], 0, atol=2e-4) and np.allclose(beside, beside[0], atol=2e-4)
