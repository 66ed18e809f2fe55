"""`gpusim play` without a browser: videos, the drivers, the commands and what it refuses."""

import os
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import imageio_ffmpeg
import numpy as np
import pytest
import torch
from small_envs import ARM
from small_runs import ITERATION, SMALL_TERRAIN, refused, train

import gpusim
from gpusim.cli import main
from gpusim.env.declaration import Channel
from gpusim.learn.runs.run import Run
from gpusim.viewer import drivers
from gpusim.viewer.commands import SteeredCommand, by_name, steerable
from gpusim.viewer.playback import Playback
from gpusim.viewer.scene import BrowserScene

RELEASED = Path(__file__).parents[1] / "data/released"
QUICK = ["backend=mujoco", "task.fuse=false"]
TERMS = """
import torch
from gpusim.env.declaration import Display, term

def spin(env):
    return 2 + torch.rand(env.num_envs, 2) * env.constant([1, 10])

@term("command", display=Display(ghost=lambda env: env.commands["clip"]))
def clip(env, mask):
    return env.state.qpos * 0 + env.constant(env.scene.qpos)
"""


@pytest.fixture
def own_terms(tmp_path, monkeypatch):
    (tmp_path / "shown_terms.py").write_text(TERMS)
    monkeypatch.syspath_prepend(tmp_path)
    return [f"task.commands.{name}={{func:shown_terms.{name}}}" for name in ("spin", "clip")]


def go1(*overrides):
    return gpusim.make("go1_flat", 1, backend="mujoco", overrides=["fuse=false", *overrides])


def frames_of(folder):
    # Or it starts ffmpeg by a full fork, in which the gRPC threads of earlier tests may abort.
    with patch.dict(os.environ, IMAGEIO_FFMPEG_NO_PREVENT_SIGINT="1"):
        meta, *frames = imageio_ffmpeg.read_frames(str(folder / "play.mp4"))
    assert meta["fps"] == 25
    return np.frombuffer(b"".join(frames), np.uint8).reshape(-1, *meta["size"], 3).astype(int)


def test_a_video_of_a_run_moves(tmp_path, capsys, caplog):
    run = train(tmp_path / "run", *QUICK, "task=go1_rough", *SMALL_TERRAIN, iterations=1)
    command = ["play", f"run={run.folder}", "backend=mujoco", "seconds=0.4", "pixels=64"]
    assert "level=0 to 2" in refused(capsys, *command, "level=3")
    assert main([*command, "level=2", "command=[5,0,0]", f"out={tmp_path}"]) == 0
    assert "forward 5 is outside the task's range" in caplog.text
    frames = frames_of(tmp_path)
    assert frames.shape == (10, 64, 64, 3) and (frames[0] != frames[-1]).any() and frames.std() > 10
    assert main([*command, "live=true", "port=0"]) == 0
    assert "Open http://127.0.0.1:" in capsys.readouterr().out


def test_a_task_plays_before_training_with_its_ghost_beside_it_for_an_episode(tmp_path, own_terms):
    keys = [*QUICK, *own_terms, "task.episode_seconds=0.2", "pixels=96", f"out={tmp_path}"]
    assert main(["play", "task=go1_flat", "policy=random", *keys]) == 0
    frames = frames_of(tmp_path)
    ghost = (frames[..., 1] > frames[..., 0] + 40).mean(axis=(0, 1))
    robot = (frames.max(axis=3) < 70).mean(axis=(0, 1))
    assert len(frames) == 5 and ghost[:48].mean() > 0.03 and robot[48:].any()
    assert frames[:, -1].mean() > 180  # the ground is paler than an obstacle
    assert not ghost[56:].any() and not robot[:40].any()


def test_controls_come_from_any_command_term(own_terms):
    height = "commands.height={func:uniform,range:[0.2,0.3],unit:m,measured:base_height}"
    env = go1(height, *own_terms, "commands.forward=[0,2]")
    assert steerable(env) == ["velocity", "height", "spin"]
    velocity, height, spin = (SteeredCommand(env, name) for name in steerable(env))
    assert velocity.channels()[0] == Channel("forward", "m/s", (0, 2))
    env.set("commands.forward", [-3, 3])
    assert velocity.channels()[0].range == (-3, 3)
    assert height.channels() == [Channel("value", "m", (0.2, 0.3))]
    assert height.measured() == pytest.approx([env.sim.qpos[0, 2].item()]) and not spin.measured()
    np.testing.assert_allclose([c.range for c in spin.channels()], [(2, 3), (2, 12)], atol=0.3)
    assert by_name(env, {"height": 0.25}) == {"height": [0.25]}
    with pytest.raises(gpusim.GpusimError, match="Did you mean base_height"):
        SteeredCommand(go1("commands.h={func:uniform,range:[0,1],measured:base_hieght}"), "h")


def test_falls_are_counted_and_time_outs_are_not():
    env = go1("episode_seconds=0.6")
    playback = Playback(env, drivers.Zero(env), seed=0)
    for _ in range(30):
        playback.step()
    assert (playback.falls, playback.time_outs) == (0, 1)
    before = env.sim.qvel.clone()
    playback.push(10.0)
    assert (env.sim.qvel - before).norm().item() == pytest.approx(10.0)
    for _ in range(29):
        playback.step()
    assert playback.falls == 1 and playback.last_fall.startswith("at 0.")


def test_the_newest_checkpoint_is_followed_and_a_chosen_one_is_kept(tmp_path, caplog):
    keys = [*QUICK, "checkpoint_seconds=0", "keep_checkpoints=null"]
    first, second = train(tmp_path / "whole", *keys).checkpoints()
    run = Run(tmp_path / "training")
    shutil.copytree(tmp_path / "whole", run.folder, ignore=shutil.ignore_patterns("step_*"))
    env = go1()
    obs, driver = env.observe(), drivers.Trained(env, run)
    assert not driver(obs).any() and not driver.refresh()
    for steps, path in ((ITERATION, first), (2 * ITERATION, second)):
        shutil.copy(path, run.folder / "checkpoints")
        assert driver.refresh() and not driver.refresh() and f"{steps} steps" in driver.label
        _, policy = gpusim.load(run.folder, 1, "mujoco", checkpoint=steps)
        assert torch.equal(driver(obs), policy(obs)) and env.total_steps == steps
    chosen = drivers.Trained(env, Run(run.folder, ITERATION))
    assert not chosen.refresh() and not torch.equal(chosen(obs), driver(obs))

    (run.folder / "checkpoints/step_000000009999.pt").write_bytes(b"cut short")
    assert not driver.refresh() and "it is damaged" in caplog.text
    for survivor in (driver, drivers.Trained(env, run)):
        assert torch.equal(survivor(obs), policy(obs))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([], "give either run=FOLDER, or task=NAME"),
        (["task=go1_flat", f"run={RELEASED / 'ppo_flat'}"], "give either"),
        (["task=go1_flat", "checkpoint=3"], "checkpoint= needs run="),
        (["task=go1_falt"], "Did you mean go1_flat"),
        (["task=go1_flat", "policy=zeros"], "Did you mean zero"),
        (["task=gymnasium", "task.id=Acrobot-v1"], "has no MuJoCo model to show"),
        (["task=go1_flat", *QUICK, "command=[1,0]"], "velocity has 3 values, not 2"),
        (["task=go1_flat", *QUICK, "command={height:1}"], "unknown command 'height'"),
        (["task=ant", *QUICK, "command=[1,0,0]"], "ant has no command"),
    ],
)
def test_bad_input_gets_a_short_error(keys, message, capsys, tmp_path):
    assert message in refused(capsys, "play", *keys, f"out={tmp_path / 'out'}")
    assert not (tmp_path / "out").exists()


def test_a_port_in_use_gets_a_short_error(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = refused(capsys, "play", "task=go1_flat", "live=true", f"port={port}")
    assert f"port {port} is in use" in message


def orange_and_green(frames):
    red, green, blue = np.moveaxis(frames, -1, 0)
    return (red > green + 50) & (red > blue + 50), (green > red + 50) & (green > blue + 30)


def test_a_video_shows_an_object_at_its_drawn_size_and_the_target(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    keys = ["task=reach", f"robot={tmp_path / 'arm.xml'}", *QUICK, "pixels=128", "seconds=0.04"]
    keys += ["task.objects.object={size:0.1,pos:[0.3,-0.3,0]}", "threads=1"]
    areas = []
    for scale in (1.01, 2):
        size, out = f"task.randomize.object_size=[{scale},{scale}]", tmp_path / str(scale)
        assert main(["play", *keys, size, f"out={out}"]) == 0
        cube, target = orange_and_green(frames_of(out))
        assert 2 < target.sum() < 40
        areas.append(cube.sum())
    assert areas[0] > 30 and 3 < areas[1] / areas[0] < 5.5


def test_the_viewer_shows_sizes_mocap_bodies_and_targets(tmp_path):
    marker = '<body name="mark" mocap="true"><geom size=".02" contype="0" conaffinity="0"/></body>'
    (tmp_path / "arm.xml").write_text(ARM.replace("</worldbody>", f"{marker}</worldbody>"))
    keys = [f"robot={tmp_path / 'arm.xml'}", "objects.object={size:0.1,pos:[1,0,0]}"]
    env = gpusim.make(
        "reach", 1, backend="mujoco", overrides=[*keys, "randomize.object_size=[2,2]"]
    )
    playback, server, nodes = Playback(env, drivers.Zero(env), seed=0), MagicMock(), {}

    def add(name, *mesh, **_):
        nodes[name] = SimpleNamespace(mesh=mesh)
        return nodes[name]

    server.scene.add_frame = server.scene.add_mesh_simple = server.scene.add_icosphere = add
    scene, model = BrowserScene(server, playback), env.sim.model
    env.write_state(torch.ones_like(env.terminated), mocap_pos=[[0.5, 0.2, 0.3]])
    scene.show(playback.qpos, None, playback.extras)
    cube = nodes[f"/world/robot{model.body('object').id}/{model.geom('object/shape').id}"]
    np.testing.assert_allclose(np.ptp(cube.mesh[0], axis=0), 0.2, atol=1e-6)
    np.testing.assert_allclose(
        nodes[f"/world/robot{model.body('mark').id}"].position, [0.5, 0.2, 0.3]
    )
    np.testing.assert_allclose(nodes["/world/target0"].position, env.commands["target"][0])
