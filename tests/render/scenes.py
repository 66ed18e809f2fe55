"""Scenes to draw, and C MuJoCo's rays as the oracle."""

import mujoco
import numpy as np
import torch

from gpusim.config import build
from gpusim.config.camera import CameraConfig
from gpusim.render.factory import camera_class
from gpusim.render.view import resolve_view

ALL = ["rgb", "depth", "segmentation"]
FOLLOW = {"body": "trunk", "follow": True, "pos": [0.5, -0.9, 0.4], "look_at": [0, 0, -0.1]}

# Every primitive, loose, with a camera on a loose body that starts inside its own housing.
ZOO = """
<mujoco>
  <worldbody>
    <geom type="plane" size="1.5 0 1" pos="0 0 -1" euler="10 5 30"/>
    <body><freejoint/><geom type="sphere" size=".3" rgba="1 0 0 1"/></body>
    <body><freejoint/><geom type="capsule" size=".15 .5"/><geom size=".1" pos=".4 0 0"/></body>
    <body><freejoint/><geom type="ellipsoid" size=".15 .3 .5"/></body>
    <body><freejoint/><geom type="cylinder" size=".3 .2" euler="20 0 0"/></body>
    <body>
      <freejoint/><geom type="box" size=".2 .3 .4"/><geom size=".6" group="3"/>
      <geom size=".7" rgba="1 1 1 0"/>
      <body pos=".5 0 0"><joint type="ball"/><geom type="box" size=".4 .05 .1"/></body>
    </body>
    <body name="head">
      <freejoint/><geom name="housing" size=".03"/>
      <camera name="eye" pos="0 0 .01" euler="5 0 20" fovy="80"/>
    </body>
  </worldbody>
</mujoco>
"""


def camera_of(spec, num_envs, name="camera", device="cpu", threads=1, **settings):
    """A camera with no simulator behind it."""
    view = resolve_view(spec.compile(), spec, name, build(CameraConfig, settings))
    return camera_class(view)(view, num_envs, torch.device(device), threads)


def scattered(model, count, seed):
    """Loose bodies anywhere in a 2 m cube, at any attitude."""
    qpos = np.random.default_rng(seed).uniform(-1, 1, (count, model.nq))
    for row in qpos:
        mujoco.mj_normalizeQuat(model, row)
    return qpos


def mujoco_rays(camera, qpos, shift=(0.0, 0.0), exclude=-1, sun=None):
    """Depth and geom by `mj_ray` at each pixel's centre, moved by `shift` pixels.

    With the direction of a `sun`, the geom is the one that keeps it from that point.
    """
    view, config = camera.view, camera.config
    spec = view.spec.copy()
    if config.pos is None:
        name = view.name
    else:
        name = "oracle"
        back = np.subtract(config.pos, config.look_at)
        right = np.cross([0, 0, 1], back)
        body = spec.worldbody if config.body is None else spec.body(config.body)
        axes = [*right, *np.cross(back, right)]
        body.add_camera(name=name, pos=config.pos, xyaxes=axes, fovy=config.fov or 60)
    model = spec.compile()
    data, own = mujoco.MjData(model), model.camera(name)
    focal = config.height / 2 / np.tan(np.radians(own.fovy[0]) / 2)
    rows, columns = np.mgrid[: config.height, : config.width] + 0.5
    local = np.stack(
        [
            (columns + shift[0] - config.width / 2) / focal,
            (config.height / 2 - rows - shift[1]) / focal,
            -np.ones_like(rows),
        ],
        -1,
    )
    groups = np.isin(range(6), config.groups).astype(np.uint8)
    depth = np.zeros((len(qpos), *rows.shape))
    geoms, geom = np.zeros(depth.shape, int), np.zeros(1, np.int32)
    for env, pose in enumerate(np.asarray(qpos, float)):
        data.qpos[:] = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        if config.follow:
            data.xmat[own.bodyid], data.xquat[own.bodyid] = np.eye(3).ravel(), [1, 0, 0, 0]
        mujoco.mj_camlight(model, data)
        eye, rays = data.cam_xpos[own.id].copy(), local @ data.cam_xmat[own.id].reshape(3, 3).T
        mujoco.mj_kinematics(model, data)
        for at in np.ndindex(rows.shape):
            depth[env][at] = mujoco.mj_ray(model, data, eye, rays[at], groups, True, exclude, geom)
            if sun is not None and geom[0] >= 0:
                point = eye + rays[at] * (depth[env][at] - 1e-6)
                mujoco.mj_ray(model, data, point, sun, groups, True, exclude, geom)
            geoms[env][at] = geom[0]
    missed = (geoms < 0) | (depth > config.far)
    return np.where(missed, config.far, depth), np.where(missed, -1, geoms)


def assert_matches_mujoco(camera, qpos, exclude=-1):
    """To 1 mm, except at silhouettes: where a hundredth of a pixel changes what MuJoCo sees."""
    frames = camera.render(qpos)
    depth, geom = mujoco_rays(camera, qpos, exclude=exclude)
    error = np.abs(frames.depth.cpu().numpy() - depth)
    wrong = (error > 1e-3) | (frames.segmentation.cpu().numpy() != geom)
    assert wrong.mean() < 1e-3
    for shift in [(0.01, 0), (-0.01, 0), (0, 0.01), (0, -0.01)] if wrong.any() else []:
        envs = wrong.any((1, 2))
        moved, other = mujoco_rays(camera, np.asarray(qpos)[envs], shift, exclude)
        wrong[envs] &= (np.abs(moved - depth[envs]) < 0.01) & (other == geom[envs])
    assert not wrong.any()
    return error, geom
