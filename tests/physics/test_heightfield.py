"""Geoms against height fields: planes and exact distances are the oracles, then C MuJoCo."""

import mujoco
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from random_models import converged, state_of

import gpusim
from gpusim.physics.collision.detection import Collisions
from gpusim.physics.kinematics import kinematics
from gpusim.physics.model import Model
from gpusim.physics.step import step

CELL = 0.1
AXIS = np.linspace(-1, 1, 21)
GEOMS = {
    "sphere": 'type="sphere" size="0.03"',
    "ball": 'type="sphere" size="0.17" margin="0.01"',
    "capsule": 'type="capsule" size="0.03 0.2"',
    "box": 'type="box" size="0.25 0.1 0.05"',
    "cylinder": 'type="cylinder" size="0.08 0.2"',
    "ellipsoid": 'type="ellipsoid" size="0.1 0.06 0.2"',
    "mesh": 'type="mesh" mesh="rock"',
}
STAIRS = np.tile(0.15 * np.floor((AXIS + 1) / 0.3 + 1e-9), (21, 1))
BUMPS = np.random.default_rng(0).uniform(0, 0.08, (21, 21))


def scene(ground, *geoms, heights=None):
    rock = " ".join(map(str, np.random.default_rng(1).normal(0, 0.08, 36)))
    bodies = "".join(f'<body><freejoint/><geom {GEOMS[g]} conaffinity="0"/></body>' for g in geoms)
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <asset>
            <hfield name="map" nrow="21" ncol="21" size="1 1 1 1"/>
            <mesh name="rock" vertex="{rock}"/>
          </asset>
          <worldbody><geom {ground}/>{bodies}</worldbody>
        </mujoco>""")
    if heights is not None:
        model.hfield_data[:] = heights.ravel()
    return model


def on_field(heights, *geoms, placement=""):
    return scene(f'type="hfield" hfield="map" {placement}', *geoms, heights=heights)


def contacts(model, qpos):
    """Rows of dist, pos and normal, deepest first."""
    m = Model(model)
    tree = kinematics(m, list(map(float, qpos)))
    found = list(Collisions(m).find(tree))
    rows = [[c.dist, *(tree.origin[c.side.link] + c.pos), *c.frame.x] for c in found]
    return np.array(sorted(rows)).reshape(-1, 7)


def mujoco_contacts(model, qpos):
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_fwdPosition(model, data)
    return np.array(sorted([c.dist, *c.pos, *c.frame[:3]] for c in data.contact)).reshape(-1, 7)


def lowered(model, rng, depth):
    """A random pose, let down until the geom is about `depth` into the ground."""
    quat = rng.normal(size=4)
    qpos = np.array([*rng.uniform(-0.5, 0.5, 2), 0.0, *quat / np.linalg.norm(quat)])
    low, high = -0.5, 1.5
    for _ in range(14):
        qpos[2] = (low + high) / 2
        low, high = (qpos[2], high) if len(mujoco_contacts(model, qpos)) else (low, qpos[2])
    qpos[2] -= depth
    return qpos


@pytest.mark.parametrize("geom", GEOMS)
@pytest.mark.parametrize("tilt", ["of the samples", "of the geom"])
def test_even_ground_gives_the_contacts_of_a_plane(geom, tilt):
    normal = 'zaxis="-0.3 0.2 1"'
    plane = scene(f'type="plane" size="0 0 1" pos="0 0 0.5" {normal}', geom)
    if tilt == "of the samples":
        field = on_field(0.5 + 0.3 * AXIS - 0.2 * AXIS[:, None], geom)
    else:
        field = on_field(np.zeros((21, 21)), geom, placement=f'pos="0 0 0.5" {normal}')
    rng = np.random.default_rng(0)
    for _ in range(20):
        qpos = lowered(plane, rng, 0.02)
        assert_allclose(contacts(field, qpos), mujoco_contacts(plane, qpos), atol=2e-6)


@pytest.mark.parametrize("geom", ["sphere", "ball"])
@pytest.mark.parametrize("heights", [STAIRS, BUMPS], ids=["stairs", "bumps"])
def test_a_spheres_deepest_contact_is_mujocos(geom, heights):
    model, rng = on_field(heights, geom), np.random.default_rng(0)
    for _ in range(50):
        qpos = lowered(model, rng, 0.005)
        ours, theirs = contacts(model, qpos)[0], mujoco_contacts(model, qpos)[0]
        assert_allclose(ours[:4], theirs[:4], atol=1e-4)
        assert_allclose(ours[4:], theirs[4:], atol=1e-2)


def test_a_foot_in_a_stairs_corner_rests_on_tread_and_riser():
    model = on_field(STAIRS, "sphere")
    found = contacts(model, [-0.812, 0.03, 0.025, 1, 0, 0, 0])
    riser = np.array([-0.15, 0, CELL]) / np.hypot(0.15, CELL)
    assert_allclose(found[:, 4:], [riser, [0, 0, 1]], atol=1e-6)
    assert_allclose(found[:, 0], [riser @ [-0.012, 0, 0.025] - 0.03, -0.005], atol=1e-6)


@pytest.mark.parametrize("y", [0.0, 0.002, 0.05])
def test_a_foot_on_a_stairs_edge_has_one_contact(y):
    found = contacts(on_field(STAIRS, "sphere"), [-0.715, y, 0.17, 1, 0, 0, 0])
    assert_allclose(found[:, [0, 4, 5, 6]], [[-0.005, -0.6, 0, 0.8]], atol=1e-6)


def test_a_buried_foot_is_pushed_up():
    found = contacts(on_field(STAIRS, "sphere"), [-0.6, 0.0, 0.05, 1, 0, 0, 0])
    assert_allclose(found[:, [0, 4, 5, 6]], [[-0.13, 0, 0, 1]], atol=1e-6)


@pytest.mark.parametrize("geom", ["capsule", "box", "cylinder", "ellipsoid", "mesh"])
@pytest.mark.parametrize("heights", [STAIRS, BUMPS], ids=["stairs", "bumps"])
def test_other_geoms_touch_within_half_a_cell_of_where_they_should(geom, heights):
    model, rng = on_field(heights, geom), np.random.default_rng(0)
    for _ in range(20):
        qpos = lowered(model, rng, -0.002)
        assert len(contacts(model, qpos)) == 0
        qpos[2] -= CELL / 2
        assert len(contacts(model, qpos)) > 0


@pytest.mark.parametrize("geom", GEOMS)
def test_there_is_no_contact_off_the_map(geom):
    model = on_field(BUMPS, geom)
    for x, y in [(1.4, 0), (-1.4, 0), (0, 1.4), (0, -1.4), (1e7, -1e7)]:
        assert len(contacts(model, [x, y, 0, 1, 0, 0, 0])) == 0


FEET = {
    "box": 'type="box" size="0.15 0.06 0.02"',
    "cylinder": 'type="cylinder" size="0.1 0.02"',
    "mesh": 'type="mesh" mesh="sole"',
}


@pytest.mark.parametrize("cell, bumps", [(0.02, 0.01), (0.1, 0.04), (0.5, 0.1)])
def test_flat_feet_come_to_rest(cell, bumps):
    sole = " ".join(
        f"{x} {y} {z}" for x in (-0.12, 0.12) for y in (-0.06, 0.06) for z in (-0.02, 0.02)
    )
    feet = [
        f'<body><freejoint/><geom {g} mass="20" conaffinity="0"/></body>' for g in FEET.values()
    ]
    spec = mujoco.MjSpec.from_string(f"""
        <mujoco><option timestep="0.005"/><asset><mesh name="sole" vertex="{sole}"/></asset>
        <worldbody>{"".join(feet)}</worldbody></mujoco>""")
    rng, count = np.random.default_rng(0), round(2 / cell) + 1
    heights = rng.random(count**2)
    spec.add_hfield(name="map", nrow=count, ncol=count, size=[1, 1, bumps, 1], userdata=heights)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="map")
    qpos = np.tile([0, 0, bumps + 0.025, 1, 0, 0, 0], (16, len(feet), 1))
    qpos[..., :2] = rng.uniform(-0.6, 0.6, (16, len(feet), 2))
    sim = gpusim.make_sim(spec, 16, "fused", "cpu", 1)
    sim.reset(qpos.reshape(16, -1))
    sim.step(torch.zeros(16, 0), 600)
    spins = []
    for _ in range(100):
        sim.step(torch.zeros(16, 0))
        spins.append(sim.qvel.view(16, -1, 6)[..., 3:].norm(dim=2))
    rates = (
        torch.stack(spins).square().mean(0).sqrt()
    )  # rad/s; soft friction always creeps a little
    assert rates.median(0).values.max() < 0.01 and (rates > 0.03).float().mean() < 0.07


@pytest.fixture(scope="module")
def heap():
    """Every type of geom on bumpy stairs, and 40 states in which all of them touch."""
    heights, rng = STAIRS + BUMPS / 2, np.random.default_rng(0)
    singles = [on_field(heights, geom) for geom in GEOMS]
    qpos = [np.concatenate([lowered(single, rng, 0.02) for single in singles]) for _ in range(40)]
    return on_field(heights, *GEOMS), np.array(qpos, dtype=np.float32)


def run(model, qpos, substeps):
    sim = gpusim.make_sim(model, len(qpos), "fused", "cpu")
    sim.reset(qpos)
    sim.step(torch.zeros(len(qpos), 0), substeps)
    return sim.qvel


def test_the_kernel_agrees_with_floats(heap):
    model, qpos = heap
    ours, data, errors = run(model, qpos, 1).numpy(), mujoco.MjData(model), []
    m = Model(converged(model.__copy__()))
    for env in range(len(qpos)):
        data.qpos = qpos[env]
        errors.append(np.abs(ours[env] - step(m, state_of(data), []).qvel).max())
    assert np.median(errors) < 1e-4
    assert max(errors) < 1e-2


def test_an_env_is_independent_of_its_neighbours_even_if_they_diverge(heap):
    model, qpos = heap
    together = run(model, qpos, 50)
    broken = np.array([[np.nan], [np.inf], [-1e30], [1e9]], dtype=np.float32) * np.ones_like(
        qpos[0]
    )
    assert torch.equal(run(model, np.concatenate([broken, qpos]), 50)[4:], together)
    for env in (0, 17):
        assert torch.equal(run(model, qpos[env : env + 1], 50)[0], together[env])
