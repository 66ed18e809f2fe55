"""The box colliders, and fields of boxes, against C MuJoCo."""

import mujoco
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import gpusim
from gpusim.physics.collision.detection import Collisions
from gpusim.physics.kinematics import kinematics
from gpusim.physics.model import Model

SIZES = {"sphere": "0.06", "capsule": "0.04 0.2", "box": "0.15 0.1 0.04", "cylinder": "0.08 0.05"}


def model_of(world, *geoms):
    bodies = "".join(f"<body><freejoint/><geom {geom}/></body>" for geom in geoms)
    return mujoco.MjModel.from_xml_string(
        f"<mujoco><worldbody>{world}{bodies}</worldbody></mujoco>"
    )


def both_contacts(m, qpos):
    """Ours and MuJoCo's: rows of dist, pos, and the normal into the last geom, deepest first."""
    tree, data = kinematics(m, qpos.tolist()), mujoco.MjData(m.mj)
    found = list(Collisions(m).find(tree))
    ours = [[c.dist, *(tree.origin[c.side.link] + c.pos), *c.frame.x] for c in found]
    data.qpos = qpos
    mujoco.mj_fwdPosition(m.mj, data)
    theirs = [[c.dist, *c.pos, *c.frame[:3] * np.sign(c.geom2 - c.geom1)] for c in data.contact]
    return (np.array(sorted(np.round(rows, 9).tolist())).reshape(-1, 7) for rows in (ours, theirs))


def pose(rng, spread, tilt):
    quat = np.r_[rng.normal(), rng.normal(0, tilt, 2), rng.normal()]
    return np.r_[rng.uniform(-1, 1, 3) * spread, quat / np.linalg.norm(quat)]


@pytest.mark.parametrize("kind", ["sphere", "capsule", "box"])
@pytest.mark.parametrize("tilt", [0.02, 1.0])
def test_a_geom_against_a_box(kind, tilt):
    geom = f'type="{kind}" size="{SIZES[kind]}" euler="90 0 0" margin="0.01"'
    m = Model(model_of('<geom type="box" size="0.2 0.12 0.08"/>', geom))
    rng, touching = np.random.default_rng(0), 0
    for _ in range(300):
        ours, theirs = both_contacts(m, pose(rng, [0.3, 0.2, 0.17], tilt))
        assert_allclose(ours, theirs, atol=1e-7)
        touching += len(ours) > 0
    assert touching > 100


def rubble():
    rng = np.random.default_rng(1)
    places = [
        (0.3 * i, 0.3 * j, rng.uniform(-0.05, 0.05)) for i in range(-2, 3) for j in range(-2, 3)
    ]
    return "".join(
        f'<geom type="box" size="0.15 0.12 0.1" pos="{x} {y} {z - 0.1}" euler="0 {100 * z} 20"/>'
        for x, y, z in places
    )


@pytest.mark.parametrize("kind", ["sphere", "capsule", "box"])
def test_a_field_of_boxes_gives_mujocos_deepest_contacts(kind):
    m = Model(model_of(rubble(), f'type="{kind}" size="{SIZES[kind]}"'))
    most = Collisions(m).most_contacts.total()
    assert most <= 8
    rng, touching = np.random.default_rng(0), 0
    for _ in range(60):
        ours, theirs = both_contacts(m, pose(rng, [0.9, 0.9, 0.1], 1.0))
        assert_allclose(ours, theirs[:most], atol=1e-7)
        touching += len(ours) > 0
    assert touching > 20


def test_a_cylinder_touches_a_field_of_boxes_where_it_should():
    m = Model(model_of(rubble(), f'type="cylinder" size="{SIZES["cylinder"]}"'))
    rng, depths = np.random.default_rng(0), []
    for _ in range(100):
        qpos = pose(rng, [0.6, 0.6, 0.04], 1.0) + np.eye(7)[2] * 0.09
        depths.append([-rows[:, 0].min(initial=0.0) for rows in both_contacts(m, qpos)])
    ours, theirs = np.transpose(depths)
    assert (ours <= theirs + 2.1e-3).all()
    assert (theirs > 0.02).sum() > 20 and ours[theirs > 0.02].min() > 0  # half the skin's spacing


def test_on_a_field_of_boxes_an_env_is_independent_of_its_neighbours():
    model, rng = (
        model_of(rubble(), f'type="capsule" size="{SIZES["capsule"]}"'),
        np.random.default_rng(0),
    )
    qpos = np.array([pose(rng, [0.7, 0.7, 0.05], 1.0) for _ in range(20)]) + np.eye(7)[2] * 0.15

    def ends(qpos):
        sim = gpusim.make_sim(model, len(qpos), "fused", "cpu", 1)
        sim.reset(qpos)
        sim.step(torch.zeros(len(qpos), 0), 200)
        return sim.qpos

    broken = np.outer([np.nan, np.inf, -1e30], np.ones(7))
    assert torch.equal(ends(np.vstack([broken, qpos[::-1]]))[3:].flip(0), ends(qpos))


def test_a_stack_of_three_boxes_rests_as_in_mujoco():
    sizes = ("0.2 0.2 0.05", "0.2 0.2 0.05", "0.1 0.15 0.05")
    model = model_of(
        '<geom type="plane" size="0 0 1"/>', *(f'type="box" size="{s}"' for s in sizes)
    )
    rng = np.random.default_rng(0)
    qpos = np.array([[pose(rng, [0.03, 0.03, 0], 0.0) for _ in sizes] for _ in range(8)])
    qpos[0] = [0, 0, 0, 1, 0, 0, 0]  # with edges exactly in line
    qpos[..., 2] = [0.051, 0.153, 0.256]
    sims = [gpusim.make_sim(model, 8, backend, "cpu", 1) for backend in ("fused", "mujoco")]
    for sim in sims:
        sim.reset(qpos.reshape(8, -1))
        sim.step(torch.zeros(8, 0), 1000)
    assert sims[0].qvel.abs().max() < 1e-3
    assert_allclose(sims[0].qpos, sims[1].qpos, atol=1e-4)
