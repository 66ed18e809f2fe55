"""Both renderers against C MuJoCo's rays and each other, and what they refuse."""

from functools import cache

import mujoco
import numpy as np
import pytest
import torch
from backends.oracle import needs
from render.scenes import ALL, FOLLOW, ZOO, assert_matches_mujoco, camera_of, mujoco_rays, scattered

import gpusim
from gpusim import GpusimError
from gpusim.render import fused
from gpusim.render.camera import LUMA
from gpusim.render.view import SKY

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
SMALL_MAP = ["terrain.levels=2", "terrain.columns=5", "terrain.border=1", "reset.spread=3"]
MESH = """
<mujoco>
  <asset>
    <mesh name="wedge" vertex="0 0 0  1 0 0  0 1 0  0 0 1"/>
    <texture name="squares" type="2d" builtin="checker" rgb1="1 0 0" rgb2="0 0 1" width="8"
      height="8"/>
    <material name="floor" texture="squares"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="2 2 1" pos="0 0 -1" material="floor"/>
    <body name="load"><freejoint/><geom name="shell" type="mesh" mesh="wedge" group="2"/></body>
  </worldbody>
</mujoco>
"""


@cache
def stumbling(task):
    """Go1s in the middle of random motions."""
    overrides = SMALL_MAP if "rough" in task else []
    env = gpusim.make(task, 10, backend="mujoco", overrides=overrides, threads=1)
    for actions in torch.randn(8, 10, 12, generator=torch.Generator().manual_seed(0)):
        env.step(actions)
    return env.sim


@cache
def zoo_camera(device="cpu"):
    """Its size is no multiple of a tile's."""
    spec, outputs = mujoco.MjSpec.from_string(ZOO), [*ALL, "grey"]
    return camera_of(spec, 60, "eye", device, 2, width=37, height=30, near=1e-4, outputs=outputs)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("task", ["go1_flat", "go1_rough"])
def test_the_go1_matches_mj_ray(task, device):
    sim = stumbling(task)
    camera = camera_of(sim.spec, 10, device=device, **FOLLOW, outputs=ALL)
    error, geoms = assert_matches_mujoco(camera, sim.qpos)
    assert np.median(error) < 1e-5 and set(geoms.flat) == set(range(-1, sim.model.ngeom))


@pytest.mark.parametrize("device", DEVICES)
def test_every_primitive_at_any_pose_matches_mj_ray(device):
    camera = zoo_camera(device)
    model = camera.view.model
    qpos = scattered(model, 60, seed=0)
    qpos[:, -7:-4] *= 2.5 / np.abs(qpos[:, -7:-4]).max(1, keepdims=True)  # outside the others
    for row in qpos:  # looking roughly at them
        mujoco.mju_quatZ2Vec(row[-4:], row[-7:-4] + row[:3])
    _, geoms = assert_matches_mujoco(camera, qpos, exclude=model.body("head").id)
    assert set(geoms.flat) == {-1, *camera.view.geoms} - {model.geom("housing").id}
    assert len(camera.view.geoms) == model.ngeom - 2


def test_shapes_beside_and_behind_the_lens_are_not_culled():
    camera = zoo_camera()
    model = camera.view.model
    qpos, data = scattered(model, 600, seed=1), mujoco.MjData(model)
    housing = model.geom("housing").id

    def in_the_open(row):
        data.qpos[:] = row
        mujoco.mj_kinematics(model, data)
        solids = set(camera.view.geoms) - {0, housing}
        return all(mujoco.mj_geomDistance(model, data, housing, g, 1, None) > 0 for g in solids)

    qpos = np.array([row for row in qpos if in_the_open(row)][:60])
    assert_matches_mujoco(camera, qpos, exclude=model.body("head").id)


def test_a_tilted_random_height_field_matches_mj_ray_from_all_sides():
    spec, rng = mujoco.MjSpec(), np.random.default_rng(0)
    heights = rng.random((70, 131)) ** 8 + np.linspace(0, 1, 131)
    spec.add_hfield(
        name="map", nrow=70, ncol=131, size=[2, 1.5, 0.6, 0.3], userdata=heights.ravel()
    )
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="map", euler=[5, 9, 40])
    body = spec.worldbody.add_body(mass=1, inertia=[1, 1, 1], ipos=[0, 0, 0], explicitinertial=True)
    body.add_freejoint()
    body.add_camera(name="eye", fovy=50)
    camera = camera_of(spec, 24, "eye", width=17, height=13, outputs=ALL)
    qpos = scattered(camera.view.model, 24, seed=2)
    qpos[:, :3] *= 3 / np.linalg.norm(qpos[:, :3], axis=1, keepdims=True)
    for row in qpos:
        mujoco.mju_quatZ2Vec(row[3:], row[:3])
    _, geoms = assert_matches_mujoco(camera, qpos)
    assert 0.2 < (geoms == 0).mean() < 0.9


def test_rays_along_the_grid_lines_of_a_height_field_hit_it():
    spec = mujoco.MjSpec()
    steps = np.repeat(np.arange(9.0)[None], 9, 0)
    spec.add_hfield(name="map", nrow=9, ncol=9, size=[1, 1, 0.5, 0.1], userdata=steps.ravel())
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="map")
    camera = camera_of(spec, 1, pos=[0, 0, 2], fov=40, width=9, height=9, outputs=["depth"])
    # The ramp is z = (x + 1) / 4, and seen from above, x points up the image.
    slopes = (4 - torch.arange(9.0)[:, None]) * camera.view.pixel_size
    expected = (1.75 / (1 + slopes / 4)).expand(1, 9, 9)
    torch.testing.assert_close(camera.render(torch.zeros(1, 0)).depth, expected)


def test_the_image_holds_every_output():
    camera = zoo_camera()
    frames = camera.render(scattered(camera.view.model, 60, seed=3))
    rgb, depth, labels, grey = frames.image.float().split([3, 1, 1, 1], 1)
    assert frames.image.dtype == torch.uint8 and torch.equal(rgb, frames.rgb.float())
    assert (depth[:, 0] - frames.depth * 255 / 20).abs().max() < 0.501
    assert torch.equal(labels[:, 0].int(), frames.segmentation + 1)
    colours = rgb.movedim(1, -1)
    assert (colours @ torch.tensor(LUMA) - grey[:, 0]).abs().max() <= 1
    assert (colours[frames.segmentation < 0] - 255 * torch.tensor(SKY)).abs().max() <= 0.501
    red, green, _ = colours[frames.segmentation == 1].T
    assert green.max() == 0 and red.min() > 60 and red.max() - red.min() > 100
    assert len(grey[:, 0][frames.segmentation == 0].unique()) > 20


def test_an_env_depends_on_no_other_and_a_mask_keeps_frames():
    camera = zoo_camera()
    first, second = (scattered(camera.view.model, 60, seed) for seed in (4, 5))
    before, after = camera.render(first).image.clone(), camera.render(second).image.clone()
    mask = np.arange(60) % 3 == 0
    first[3], first[6] = np.nan, 1e30
    mixed = camera.render(first, mask).image
    sound = mask & ~np.isin(np.arange(60), [3, 6])
    assert torch.equal(mixed[~mask], after[~mask]) and torch.equal(mixed[sound], before[sound])
    assert (camera.frames.segmentation[3] == -1).all()


@pytest.mark.parametrize("lanes", [1, 8])
def test_other_widths_of_simd_draw_the_same(lanes, monkeypatch):
    """With one lane, this is the text that CUDA compiles."""
    sim = stumbling("go1_rough")
    monkeypatch.setattr(fused, "simd_lanes", lambda device: lanes)
    assert_matches_mujoco(camera_of(sim.spec, 2, **FOLLOW, outputs=ALL), sim.qpos[:2])


def test_memory_is_the_outputs_and_a_few_numbers_per_geom():
    sim = stumbling("go1_flat")
    camera = camera_of(sim.spec, 2048, **FOLLOW, outputs=ALL)
    arrays = [*camera.buffer.arrays.values(), *vars(camera.frames).values()]
    held = sum(storage.nbytes() for storage in {array.untyped_storage() for array in arrays})
    assert held == pytest.approx(2048 * camera.bytes_per_env(camera.view), rel=0.01)
    assert held < 1.03 * 2048 * 64 * 64 * (5 + 4 + 4)


@needs("mjwarp")
@pytest.mark.parametrize("device", DEVICES)
def test_the_renderers_agree(device):
    sim = stumbling("go1_rough")
    ours, theirs = (
        camera_of(sim.spec, 10, device=device, **FOLLOW, outputs=ALL, renderer=name).render(
            sim.qpos
        )
        for name in ("fused", "mjwarp")
    )
    same, robot = ours.segmentation == theirs.segmentation, theirs.segmentation > 0
    assert same.float().mean() > 0.999 and same[robot].float().mean() > 0.99
    assert (ours.depth - theirs.depth)[same].abs().quantile(0.999) < 1e-3
    assert (ours.image[:, 3:].int() - theirs.image[:, 3:]).abs().float().quantile(0.999) <= 1
    assert (ours.rgb.float() - theirs.rgb).abs().mean() < 30


@needs("mjwarp")
def test_mujoco_warp_draws_meshes_and_textures():
    sim = gpusim.make_sim(mujoco.MjSpec.from_string(MESH), 3, "mujoco")
    sim.reset(scattered(sim.model, 3, seed=0) * [0.2, 0.2, 0.2, 1, 1, 1, 1])
    camera = gpusim.make_camera(sim, pos=[2, 1, 2], outputs=ALL, renderer="mjwarp")
    _, geoms = assert_matches_mujoco(camera, sim.qpos)
    assert set(geoms.flat) == {-1, 0, 1}
    red, _, blue = camera.frames.rgb.movedim(1, -1)[camera.frames.segmentation == 0].int().T
    assert (red > blue + 50).any() and (blue > red + 50).any()

    qpos = sim.qpos.flip(0)
    qpos[2] = torch.nan
    labels = camera.render(qpos, [True, False, True]).segmentation
    assert (labels[:2].numpy() == geoms[[2, 1]]).mean() > 0.999


def test_what_the_fused_renderer_leaves_out_is_named(caplog):
    sim = gpusim.make_sim(mujoco.MjSpec.from_string(MESH), 1, "mujoco")
    camera = gpusim.make_camera(sim, pos=[2, 1, 2], groups=[0], outputs=ALL)
    assert "floor (plane on world) in plain colour" in caplog.text
    assert set(assert_matches_mujoco(camera, sim.qpos)[1].flat) == {-1, 0}
    large = '<mujoco><asset><hfield name="map" nrow="4100" ncol="4100" size="1 1 1 1"/></asset>'
    large += '<worldbody><geom name="land" type="hfield" hfield="map"/></worldbody></mujoco>'
    with pytest.raises(GpusimError, match=r"geom land \(hfield on world\).*16 million"):
        camera_of(mujoco.MjSpec.from_string(large), 1, pos=[1, 1, 1])
    cloth = '<mujoco><worldbody><flexcomp name="cloth" type="grid" count="3 3 1" dim="2">'
    cloth += '<edge equality="true"/></flexcomp></worldbody></mujoco>'
    with pytest.raises(GpusimError, match="can't draw flex cloth"):
        camera_of(mujoco.MjSpec.from_string(cloth), 1, pos=[1, 1, 1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "eyes"}, "unknown camera 'eyes'. Did you mean eye.*Valid: eye"),
        ({"pos": [1, 0, 0], "body": "haed"}, "body for camera main: 'haed'.*Valid: head, world"),
        ({"pos": [0, 0, 0]}, "look_at must differ from pos"),
        ({"name": "eye", "near": 3, "far": 2}, "near must be less than far"),
        ({"name": "eye", "outputs": []}, "at least one"),
        ({"name": "eye", "outputs": ["gray"]}, "Did you mean grey"),
        ({"name": "eye", "renderer": "opengl"}, "Valid: fused, mjwarp"),
        ({"name": "eye", "fov": 180}, "fov must be at most 179"),
        ({"name": "eye", "renderer": "mjwarp", "random_light": 1}, "need renderer=fused"),
        ({"name": "eye", "body": "head"}, "needs `pos`"),
        (
            {"name": "eye", "width": 10**6, "height": 10**6},
            "1000000x1000000 needs about 6,000.0 GB",
        ),
    ],
)
def test_bad_settings_are_refused(settings, message):
    sim = gpusim.make_sim(mujoco.MjSpec.from_string(ZOO), 2, "mujoco")
    with pytest.raises(GpusimError, match=message):
        gpusim.make_camera(sim, **settings)


def test_a_wrong_qpos_or_mask_is_refused():
    camera = zoo_camera()
    with pytest.raises(GpusimError, match=r"qpos has shape \(3, 2\)"):
        camera.render(np.zeros((3, 2)))
    with pytest.raises(GpusimError, match="60 booleans"):
        camera.render(scattered(camera.view.model, 60, seed=0), [0, 1])


def test_the_oracle_sees_a_plane_where_it_is():
    sim = stumbling("go1_flat")
    camera = camera_of(sim.spec, 1, device="meta", pos=[9, 0, 1], look_at=[10, 0, 0], height=65)
    assert mujoco_rays(camera, sim.qpos[:1])[0][0, 32] == pytest.approx(2**0.5)
