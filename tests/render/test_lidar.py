"""Lidars in a task, against C MuJoCo's `mj_ray`."""

import mujoco
import numpy as np
import pytest
import torch
from small_envs import go1, random_actions

from gpusim.config import build
from gpusim.config.lidar import LidarConfig
from gpusim.errors import GpusimError
from gpusim.runtime import warp_driver

SCENE = [
    "terrain={levels:1,columns:2,tile_size:4,platform:1,border:1,difficulty:[0.5,0.5]}",
    "terrain.shares={slopes:0,stairs_up:0,stairs_down:0,obstacles:0,box_stairs_up:0.1}",
    "observations.policy.height_scan=null",
    "objects.object={size:0.25,pos:[0.6,0,0.6]}",
    "objects.can={shape:cylinder,size:0.3,pos:[0,0.7,0.5]}",
    "randomize.object_size=[0.7,1.3]",
    "reset.spread=0",  # or a lidar may start in an object, which it sees out of, unlike mj_ray
    "episode_seconds=0.2",
    "lidars.top={pattern:dome,rays:[31,9],elevation:[-75,10],pos:[0.1,0,0.2],far:4}",
    "lidars.map={pattern:grid,rays:[3,2],spacing:0.4,level:true,pos:[0,0,1]}",
    "lidars.map.ignore=[trunk,'[FR].*']",
    "observations.policy.lidar={name:top}",
]


@pytest.fixture(scope="module")
def env():
    return go1(*SCENE, task="go1_rough", num_envs=3)


def mujoco_scan(env, name, qpos, nudge=0.0):
    """(envs, rays) distances, and the bodies that they end on."""
    config, model = env.lidars[name].config, env.scene.spec.compile()
    data, geom, found = mujoco.MjData(model), np.zeros(1, np.int32), []
    if config.ignore:
        model.geom_group[model.body_rootid[model.geom_bodyid] == env.robot.base] = 5
    groups = np.isin(range(6), config.groups).astype(np.uint8)
    for data.qpos, sizes in zip(qpos, env.sim.params["geom_size"].numpy(), strict=True):
        own = model.geom("object/shape")
        own.size, own.rbound = sizes[own.id], 1.0
        if config.level:
            data.qpos[4:6] = 0
        mujoco.mj_kinematics(model, data)
        pos, axes = data.body("trunk").xpos, data.body("trunk").xmat.reshape(3, 3)
        for ray in config.table():
            start, along = pos + axes @ (ray[:3] + config.pos) + nudge, axes @ ray[3:]
            distance = mujoco.mj_ray(model, data, start, along, groups, True, -1, geom)
            hit = 0 <= distance < config.far
            found.append((distance, model.geom_bodyid[geom[0]]) if hit else (config.far, -1))
    return np.reshape(found, (len(qpos), -1, 2)).transpose(2, 0, 1)


def assert_matches(env, name, measured, qpos):
    """To 1 mm, except where moving the ray by 0.02 mm takes it over an edge."""
    expected, bodies = mujoco_scan(env, name, qpos)
    wrong = np.abs(measured.numpy() - expected) > 1e-3
    assert wrong.mean() < 2e-3
    for nudge in 2e-5 * np.r_[np.eye(3), -np.eye(3)] if wrong.any() else ():
        wrong &= np.abs(mujoco_scan(env, name, qpos, nudge)[0] - expected) < 1e-3
    assert not wrong.any()
    return bodies


def test_it_sees_terrain_robot_and_moving_objects_as_mujoco_does(env):
    env.reset(0)
    model, seen, places = env.sim.model, set(), []
    for step in range(12):  # across a reset
        obs = env.step(random_actions(env, step))[0]["policy"]
        qpos = env.sim.qpos.numpy()
        seen |= set(assert_matches(env, "top", obs[:, -279:], qpos).flat)
        assert_matches(env, "map", env.lidars["map"].distances, qpos)
        places.append(env.state.body("object").pos[:, 2].clone())
    named = {model.body(int(body)).name for body in seen - {-1}}
    assert named >= {"world", "object", "can", "trunk"} and -1 in seen
    assert (places[0] - places[8]).min() > 0.1


def test_the_last_observation_is_of_the_old_episode_and_a_written_state_is_scanned(env):
    env.reset(1)
    for step in range(10):
        before = env.lidars["top"].distances.clone()
        obs, _, _, truncated, info = env.step(0 * random_actions(env, step))
    final, fresh = info["final_obs"]["policy"][:, -279:], obs["policy"][:, -279:]
    assert truncated.all() and 3 * (final - before).abs().mean() < (fresh - before).abs().mean()
    qpos = env.sim.qpos.clone()
    qpos[:, 2] += 0.3
    env.write_state(torch.ones_like(truncated), qpos)
    assert_matches(env, "top", env.observe()["policy"][:, -279:], qpos.numpy())


def test_it_compiles_for_cuda(env, monkeypatch):
    monkeypatch.setattr("gpusim.render.lidar.simd_lanes", lambda device: 1)
    lidar = env.lidars["top"]
    alone = type(lidar)(env.sim, "top", lidar.config, env.memory.scratch(279), 1)
    alone.scan()
    torch.testing.assert_close(alone.distances, lidar.distances, atol=1e-3, rtol=0)
    assert warp_driver.compile_cuda(alone.kernels[1].source, 90).startswith(b"\x7fELF")


def test_patterns():
    ring = LidarConfig(rays=(4, 1)).table()
    np.testing.assert_allclose(
        ring[:, 3:], [[-1, 0, 0], [0, -1, 0], [1, 0, 0], [0, 1, 0]], atol=1e-9
    )
    fan = LidarConfig(pattern="fan", rays=(2, 2), azimuth=(0, 90), elevation=(0, 90)).table()
    np.testing.assert_allclose(fan[:, 3:], [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]], atol=1e-9)
    grid = LidarConfig(pattern="grid", rays=(2, 1), spacing=1).table()
    np.testing.assert_allclose(grid, [[-0.5, 0, 0, 0, 0, -1], [0.5, 0, 0, 0, 0, -1]], atol=1e-9)
    own = LidarConfig(directions=[(0, 3, 4), (1, 2, 3, 2, 0, 0)]).table()
    np.testing.assert_allclose(own, [[0, 0, 0, 0, 0.6, 0.8], [1, 2, 3, 1, 0, 0]])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rays": [10**6, 10**6]}, "1 to 4,096 rays"),
        ({"directions": []}, "not 0"),
        ({"directions": [[0, 0, 0]]}, r"can't include \[0, 0, 0\]"),
        ({"near": 20}, "less than its far"),
    ],
)
def test_bad_settings(keys, message):
    with pytest.raises(GpusimError, match=message):
        build(LidarConfig, keys)


def test_bad_names():
    with pytest.raises(GpusimError, match="Did you mean trunk"):
        go1("lidars.top.frame=trnk")
    with pytest.raises(GpusimError, match="has no lidar"):
        go1("observations.policy.lidar={}")
