"""Meshes, crowds of fixed shapes, shadows and random looks, against C MuJoCo's rays."""

from functools import cache

import mujoco
import numpy as np
import pytest
import torch
import trimesh
from render.scenes import ALL, assert_matches_mujoco, camera_of, mujoco_rays, scattered

import gpusim
from gpusim.render import fused
from gpusim.runtime import warp_driver

Geom = mujoco.mjtGeom
ENVS = 6
EYE = {"pos": [2.0, -2.5, 2.0], "width": 41, "height": 34, "outputs": ALL, "fov": 50}
SUN = np.array([0.35, -0.35, 0.87])


@cache
def yard():
    """Loose meshes and a ball, over 150 fixed boxes, 20 fixed capsules and a hill."""
    spec, rng = mujoco.MjSpec(), np.random.default_rng(0)
    ring = trimesh.creation.torus(0.4, 0.12, 40, 21).apply_translation([0.3, 0.1, 0])
    ring.vertices += rng.normal(0, 0.003, ring.vertices.shape)
    holed = np.vstack([ring.faces[:-300], ring.faces[-300:-100, ::-1], [0, 0, 1]])
    for name, faces, scale in (("ring", ring.faces, [1, -1, 1.5]), ("torn", holed, [1, 1, 1])):
        mesh = spec.add_mesh(name=name, uservert=ring.vertices.ravel(), userface=faces.ravel())
        mesh.scale, mesh.inertia = scale, mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    spec.add_mesh(name="wedge", uservert=[0, 0, 0, 0.6, 0, 0, 0, 0.5, 0, 0, 0, 0.4])
    for name in ("ring", "ring", "torn", "wedge", ""):
        body = spec.worldbody.add_body()
        body.add_freejoint()
        kind = Geom.mjGEOM_MESH if name else Geom.mjGEOM_SPHERE
        body.add_geom(type=kind, meshname=name, size=[0.2, 0, 0], rgba=[0.8, 0.7, 0.6, 1])
    fixed = spec.worldbody.add_body(pos=[0, 0, -1.3], euler=[3, 0, 20])
    for kind in [Geom.mjGEOM_BOX] * 150 + [Geom.mjGEOM_CAPSULE] * 20:
        pos, size = rng.uniform(-2, 2, 3) * [1, 1, 0.1], rng.uniform(0.03, 0.15, 3)
        fixed.add_geom(type=kind, pos=pos, size=size, quat=rng.normal(size=4))
    heights = np.pad(rng.random((3, 3)), 1).ravel()
    spec.add_hfield(name="hill", nrow=5, ncol=5, size=[1, 1, 1, 0.1], userdata=heights)
    spec.worldbody.add_geom(type=Geom.mjGEOM_HFIELD, hfieldname="hill", pos=[-2, 1, -1.7])
    spec.worldbody.add_geom(type=Geom.mjGEOM_PLANE, size=[4, 4, 1], pos=[0, 0, -1.6])
    return spec, scattered(spec.compile(), ENVS, seed=1)


@cache
def plain():
    return camera_of(yard()[0], ENVS, **EYE)


def test_meshes_and_fixed_crowds_match_mj_ray():
    error, geoms = assert_matches_mujoco(plain(), yard()[1])
    assert np.median(error) < 1e-5 and set(range(7)) < set(geoms.flat)
    assert len(set(geoms.flat)) > 100
    assert plain().buffer.layout.bytes_per_env < 600  # nothing for each of the 170


def test_a_mesh_is_shaded_by_its_faces_normals():
    """The same box, as a mesh and as a primitive."""
    spec, box = mujoco.MjSpec(), trimesh.creation.box([1, 0.6, 0.8])
    box.apply_transform(turn := trimesh.transformations.euler_matrix(0.3, 0.5, 0.7))
    spec.add_mesh(name="box", uservert=box.vertices.ravel(), userface=box.faces.ravel())
    quat = trimesh.transformations.quaternion_from_matrix(turn)
    for shape in ({"meshname": "box"}, {"size": [0.5, 0.3, 0.4], "quat": quat}):
        body = spec.worldbody.add_body()
        body.add_freejoint()
        body.add_geom(type=Geom.mjGEOM_MESH if len(shape) == 1 else Geom.mjGEOM_BOX, **shape)
    here, away = [0, 0, 0, 0.5, 0.5, 0.5, 0.5], [50, 0, 0, 1, 0, 0, 0]
    around_the_lens = [*EYE["pos"], 1, 0, 0, 0]
    poses = [here + away, away + here, around_the_lens + here]
    mesh, primitive, housed = camera_of(spec, 3, **EYE).render(poses).rgb.int()
    assert len(mesh[0].unique()) > 5 and (mesh - primitive).abs().max() <= 1
    assert torch.equal(housed, primitive)  # a camera sees out of a mesh


@pytest.mark.parametrize("lanes", [1, 8])
def test_shadows_fall_where_mj_ray_finds_something_before_the_sun(lanes, monkeypatch):
    """With one lane, this is the text that CUDA compiles."""
    spec, qpos = yard()
    monkeypatch.setattr(fused, "simd_lanes", lambda device: lanes)
    shaded = camera_of(spec, ENVS, **EYE, shadows=True).render(qpos)
    monkeypatch.undo()
    lit = plain().render(qpos)
    torch.testing.assert_close(shaded.depth, lit.depth)
    darker = (lit.rgb.int() - shaded.rgb).sum(1).numpy()
    blocked = mujoco_rays(plain(), qpos, sun=SUN)[1] >= 0
    assert darker.min() >= -3 and (darker > 30).mean() > 0.05
    assert ((darker > 3) & ~blocked).mean() < 1e-3
    # The sides that face away from the sun are dark already, so only the plane is sure to change.
    on_the_plane = (lit.segmentation == 1).numpy()
    assert on_the_plane.any() and ((darker > 3) != blocked)[on_the_plane].mean() < 3e-3


def test_nvrtc_compiles_meshes_crowds_shadows_and_random_looks():
    looks = {"shadows": True, "random_colours": 0.5, "random_light": 0.5}
    camera = camera_of(yard()[0], ENVS, device="meta", **EYE, **looks)
    for kernel in (camera._place, camera._cast):
        assert warp_driver.compile_cuda(kernel.source, 90).startswith(b"\x7fELF")


def test_random_colours_are_uniform_and_differ_by_env_and_geom():
    spec = mujoco.MjSpec()
    for y in (-0.3, 0.3):
        spec.worldbody.add_geom(type=Geom.mjGEOM_BOX, size=[0.3, 0.3, 0.1], pos=[0, y, 0])
    camera = camera_of(spec, 2000, pos=[0, 0, 1], width=4, height=4, random_colours=1)
    rgb = camera.render(torch.zeros(2000, 0)).rgb[:, :, 1, 1:3].flatten(1).float()
    assert (rgb.mean(0) - 132).abs().max() < 6 and rgb.min() == 0 and rgb.max() == 255
    assert (torch.corrcoef(rgb.T) - torch.eye(6)).abs().max() < 0.1


def test_a_task_draws_a_look_for_each_episode_and_a_resume_keeps_it():
    looks = ["cameras.policy.random_colours=0.5", "cameras.policy.random_light=1"]
    env = gpusim.make("cartpole_pixels", 8, overrides=[*looks, "episode_steps=3"], threads=1)
    camera, push = env.cameras["policy"], torch.zeros(8, dtype=torch.long)
    first, sky = camera.appearance.clone(), env.observe()["policy"][:, -1, 0, 0]
    assert len(sky.unique()) > 4
    env.step(push), env.step(push)
    saved = env.state_dict()
    assert torch.equal(camera.appearance, first)
    obs, *_, info = env.step(push)
    assert torch.equal(info["final_obs"]["policy"][:, -1, 0, 0], sky)
    assert (camera.appearance != first).all() and (obs["policy"][:, -1, 0, 0] != sky).any()
    env.load_state_dict(saved)
    again, *_, info_again = env.step(push)
    torch.testing.assert_close((again, info_again["final_obs"]), (obs, info["final_obs"]))

    camera.appearance[:] = first[0]
    camera.appearance[1, 6:] = 1 - first[0, 6:]  # the light alone
    image = camera.render(torch.zeros(8, 2)).image
    assert torch.equal(image[0], image[2]) and not torch.equal(image[0], image[1])
