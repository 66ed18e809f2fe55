"""Every pair of convex shapes, the broad phase and the room for contacts, against C MuJoCo."""

from functools import cache
from itertools import product

import mujoco
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import gpusim
from gpusim import codegen
from gpusim.backends.fused.kernel import ModelLayout, step_program
from gpusim.benchmarks.gpu_check.checks import convex_contacts
from gpusim.benchmarks.gpu_check.pile import pile
from gpusim.benchmarks.tally import add_tally
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.contact import BOX
from gpusim.physics.collision.convex.support_map import cell_of, support_map
from gpusim.physics.collision.detection import Collisions
from gpusim.physics.kinematics import kinematics
from gpusim.physics.model import Model
from gpusim.runtime import Buffer, Field, Kernel, Layout

CPU = torch.device("cpu")


def on_sphere(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def prism(sides, radii, half_height):
    turns = 2 * np.pi * np.arange(sides) / sides
    rim = np.column_stack([np.cos(turns), np.sin(turns)]) * radii
    return [[*point, z] for point in rim for z in (-half_height, half_height)]


MESHES = {
    "prism": prism(7, (0.08, 0.06), 0.03),
    "coin": prism(100, 0.05, 0.01),
    "foil": prism(5, 0.05, 1e-5),
    "rock": np.random.default_rng(0).normal(0, 0.04, (14, 3)),
    "egg": on_sphere(3000) * [0.04, 0.05, 0.07],
}
ASSETS = "".join(
    f'<mesh name="{name}" vertex="{" ".join(map(str, np.ravel(points)))}"/>'
    for name, points in MESHES.items()
)
SHAPES = {
    "sphere": 'size="0.04"',
    "capsule": 'type="capsule" size="0.02 0.06"',
    "ellipsoid": 'type="ellipsoid" size="0.03 0.05 0.07"',
    "cylinder": 'type="cylinder" size="0.04 0.05"',
    "box": 'type="box" size="0.03 0.05 0.07"',
    **{name: f'type="mesh" mesh="{name}"' for name in MESHES},
}
DEPTHS = [(2e-5, 1e-3), (1e-3, 1e-2), (1e-2, 0.1)]


def model_of(world, assets=ASSETS, rest=""):
    option = '<option ccd_iterations="200" ccd_tolerance="1e-9"/>'
    return mujoco.MjModel.from_xml_string(
        f"<mujoco>{option}<asset>{assets}</asset><worldbody>{world}</worldbody>{rest}</mujoco>"
    )


@cache
def zoo(several):
    """Each shape twice, fixed and free, and a kernel that gives rows of (dist, pos, normal)."""
    fixed = [f'<geom {shape} pos="{k} 0 0"/>' for k, shape in enumerate(SHAPES.values())]
    free = [f"<body><freejoint/><geom {shape}/></body>" for shape in SHAPES.values()]
    model = model_of("".join(fixed + free))
    model.opt.disableflags = 0 if several else mujoco.mjtDisableBit.mjDSBL_MULTICCD
    layout = Layout({"qpos": Field((model.nq,)), "contacts": Field((8, 7))})
    with codegen.trace() as program:
        m, found = Model(model), codegen.Cell([[1.0] * 7] * 8)
        tree = kinematics(m, layout.load("qpos"))
        origins = codegen.Table(dict(tree.origin))
        for c in Collisions(m).find(tree):
            new = [c.dist, *(origins[c.side.link] + c.pos), *c.frame.x]
            found.value = codegen.where(c.touching, [new, *found.value[:-1]], found.value)
        layout.store("contacts", found.value)
    source = codegen.render(program, 8)

    def collide(qpos):
        buffer = Buffer(layout, len(qpos), CPU)
        buffer["qpos"].copy_(torch.tensor(np.array(qpos)))
        Kernel("collisions", source, buffer.arrays, len(qpos), CPU)()
        return buffer["contacts"].numpy()

    return model, collide


def parked():
    """Poses of the free shapes, far from all others."""
    return np.array([[k, 0, 1, 1, 0, 0, 0] for k in range(len(SHAPES))], float)


def overlaps(model, depths):
    """For every pair of shapes, random poses that are pushed together by a depth in that range."""
    data, rng, count, between = (
        mujoco.MjData(model),
        np.random.default_rng(0),
        len(SHAPES),
        np.zeros(6),
    )
    for first, second, _ in product(range(count), range(count), range(15)):
        data.qpos, quat, geoms = parked().ravel(), rng.normal(size=4), (first, count + second)
        own = data.qpos[7 * second :][:7]
        own[:] = (
            *(model.geom_pos[first] + 0.25 * on_sphere(1, rng)[0]),
            *quat / np.linalg.norm(quat),
        )
        mujoco.mj_kinematics(model, data)
        gap = mujoco.mj_geomDistance(model, data, *geoms, 1.0, between)
        own[:3] += (between[:3] - between[3:]) * (1 + rng.uniform(*depths) / gap)
        data.qpos = np.float32(data.qpos)
        mujoco.mj_fwdPosition(model, data)
        yield data, geoms


@pytest.mark.parametrize("depths", DEPTHS)
def test_the_deepest_point_is_as_deep_as_mj_geom_distance_says(depths):
    (model, collide), poses, expected = zoo(several=False), [], []
    for data, geoms in overlaps(model, depths):
        expected.append(mujoco.mj_geomDistance(model, data, *geoms, 1.0, None))
        if depths[0] >= 1e-3 and (model.geom_type[list(geoms)] == BOX).all():
            expected[-1] = data.contact.dist.min(initial=0)  # which prefer a face to two edges
        poses.append(data.qpos.copy())
    dist = collide(poses)[..., 0].min(axis=1)
    assert np.median(expected) < -0.25 * depths[1]
    assert_allclose(np.minimum(dist, 0), np.minimum(expected, 0), rtol=0, atol=1e-4)


@pytest.mark.parametrize("depths", DEPTHS)
def test_the_contacts_are_mujocos_whatever_the_other_lanes_hold(depths):
    (model, collide), poses, expected = zoo(several=True), [], []
    for data, _ in overlaps(model, depths):
        poses.append(data.qpos.copy())
        found = data.contact
        normals = found.frame[:, :3] * np.where(found.geom[:, :1] < len(SHAPES), 1, -1)
        expected.append(np.column_stack([found.dist, found.pos, normals]))
    contacts, same, limits = collide(poses), [], [5e-5, 1e-3, 1e-3, 1e-3, 0.02, 0.02, 0.02]
    for ours, theirs in zip(contacts, expected, strict=True):
        ours = ours[ours[:, 0] < 0]
        alike = (np.abs(ours[:, None] - theirs) < limits).all(axis=2)
        same.append(len(ours) == len(theirs) and alike.any(axis=0).all())
    # Between finely curved shapes, several normals may be as good to within the tolerance.
    assert np.mean(same) > 0.93
    order = np.random.default_rng(0).permutation(len(poses))
    assert_array_equal(collide(np.array(poses)[order]), contacts[order])


def test_coincident_and_deeply_overlapping_shapes_are_pushed_apart():
    (model, collide), rng, poses = zoo(several=True), np.random.default_rng(0), []
    for first, second, jitter in product(range(len(SHAPES)), range(len(SHAPES)), (0, 1e-7, 1)):
        qpos = parked()
        qpos[second, :3] = first, 0, 0
        qpos[second, 3:] += jitter * rng.normal(size=4)
        poses.append(qpos.ravel())
    contacts = collide([np.full(model.nq, np.nan), np.full(model.nq, 1e30), *poses])[2:]
    dist = contacts[..., 0].min(axis=1)
    assert np.isfinite(contacts).all() and (dist < 0).all() and (dist > -0.3).all()


@pytest.mark.parametrize("first", ["box", "prism"])
@pytest.mark.parametrize("second", ["capsule", "cylinder", "prism"])
@pytest.mark.parametrize("margin", [0, 0.004])
def test_a_shape_that_lies_on_a_face_has_mujocos_contacts(first, second, margin):
    turned = 'euler="90 0 0"' if second != "prism" else ""
    body = f'<body><freejoint/><geom {SHAPES[second]} {turned} margin="{margin}"/></body>'
    model = model_of(f"<geom {SHAPES[first]}/>{body}", ASSETS[: ASSETS.index("/>") + 2])
    m, data, rng, same = Model(model), mujoco.MjData(model), np.random.default_rng(0), []
    for _ in range(20):
        quat = rng.normal(size=4) * [1, 0.003, 0.003, 1]
        data.qpos = *rng.uniform(-0.015, 0.015, 2), 0.2, *quat / np.linalg.norm(quat)
        mujoco.mj_kinematics(model, data)
        data.qpos[2] -= mujoco.mj_geomDistance(model, data, 0, 1, 1.0, None) + 1e-3 - margin / 2
        mujoco.mj_fwdPosition(model, data)
        tree = kinematics(m, data.qpos.tolist())
        ours = [[c.dist, *(tree.origin[1] + c.pos)] for c in Collisions(m).find(tree)]
        theirs = np.column_stack([data.contact.dist, data.contact.pos])
        assert len(ours) == len(theirs)
        same.append(np.abs(np.array(ours)[:, None] - theirs).max(axis=2).min(axis=1).max() < 1e-5)
    assert all(same)


@pytest.mark.parametrize("name", MESHES)
def test_the_support_map_lists_the_furthest_vertex(name):
    vertices = np.array(MESHES[name])
    resolution, counts, listed = support_map(vertices)
    lists = np.split(listed, np.cumsum(counts)[:-1])
    for direction in [*on_sphere(300, 1), *np.eye(3), *-np.eye(3)]:
        heights = vertices @ direction
        own = lists[int(cell_of(Vec3(*direction.tolist()), float(resolution)))]
        assert heights[own].max() > heights.max() - 1e-12
    assert np.median(counts) <= 6


def test_a_cylinder_on_a_box_and_a_stack_of_meshes_rest_as_in_mujoco():
    assert convex_contacts(None, CPU, 1)["height_error"] < 1e-4


def test_sorting_envs_by_their_contacts_changes_no_bit():
    model, qpos = pile(150, 0)
    qpos[::3, 16] += 0.05  # these have fewer contacts for a while

    def ends(rows, threads):
        sim = gpusim.make_sim(model, len(rows), "fused", "cpu", threads)
        assert sim.source.sorting
        sim.reset(qpos[rows])
        for _ in range(6):
            sim.step(sim.ctrl, 10)
        return torch.cat([sim.qpos, sim.qvel, sim.contact_force.flatten(1)], dim=1)

    some = [149, 3, 77, 0, 5]
    assert torch.equal(ends(np.arange(150), 1)[some], ends(some, 1))
    assert torch.equal(ends(np.arange(150), 1), ends(np.arange(150), 3))


def test_the_solver_ends_early_between_links_that_are_jammed_together():
    """A slider 19 cm deep in its column has forces whose rounding alone exceeds the tolerance."""
    slider = '<joint type="slide" axis="0 0 1"/><geom type="box" size=".1 .2 .3" mass="20"/>'
    column = f'<geom type="box" size=".1 .3 .6"/><body pos=".01 0 0">{slider}</body>'
    model = model_of(f'<body euler="5 10 15">{column}</body>', "")
    model.opt.tolerance, layout = 1e-12, ModelLayout(model)
    add_tally(program := step_program(model, layout))
    buffer = Buffer(layout, 8, CPU)
    tally = torch.zeros(2, buffer.arrays["real_rows"].shape[1])
    buffer["qvel"][:, 0] = torch.linspace(-1, 1, 8)
    Kernel("tally", codegen.render(program, 8), buffer.arrays | {"tally": tally}, 8, CPU)(10)
    assert buffer["qvel"].abs().max() < 0.5
    assert tally[0, 0] / 10 < 6000  # operations per step, where chasing the rounding takes 87,000


GRIPPER = """
<geom type="plane" size="0 0 1" pos="0 0 -0.5"/>
<body gravcomp="1">
  <joint name="x" type="slide" axis="1 0 0"/><joint name="z" type="slide" axis="0 0 1"/>
  <geom size="0.02" pos="0 0 0.1" mass="1"/>
  <body pos="0 0.03 0"><joint name="left" type="slide" axis="0 -1 0" armature="0.1" damping="10"/>
    <geom type="mesh" mesh="pad" euler="90 0 0"/></body>
  <body pos="0 -0.03 0"><joint name="right" type="slide" axis="0 1 0" armature="0.1" damping="10"/>
    <geom type="box" size="0.012 0.01 0.012"/></body>
</body>
<body pos="1 0 -0.47"><freejoint/><geom type="box" size="0.02 0.02 0.03" mass="0.1"/></body>
<body pos="2 0 -0.47"><freejoint/><geom type="cylinder" size="0.02 0.03" mass="0.1"/></body>
<body pos="3 0 -0.47"><freejoint/><geom type="mesh" mesh="nut" mass="0.1"/></body>"""
SERVOS = """<actuator>
  <position joint="x" kp="2000" kv="100"/><position joint="z" kp="2000" kv="100"/>
  <position joint="left" kp="200"/><position joint="right" kp="200"/></actuator>"""


def test_grasps_of_a_box_a_cylinder_and_a_mesh_survive_shaking_as_in_mujoco():
    meshes = {"pad": prism(6, 0.015, 0.01), "nut": prism(6, 0.023, 0.03)}
    assets = [
        f'<mesh name="{k}" vertex="{" ".join(map(str, np.ravel(v)))}"/>' for k, v in meshes.items()
    ]
    model = model_of(GRIPPER, "".join(assets), SERVOS)
    model.opt.cone, model.opt.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    qpos, held = np.tile(model.qpos0, (3, 1)), 4 + 7 * np.arange(3)[:, None] + np.arange(3)
    np.put_along_axis(qpos, held, 0.0, axis=1)
    slips = []
    for backend in ("fused", "mujoco"):
        sim = gpusim.make_sim(model, 3, backend, "cpu", 1)
        sim.reset(qpos)
        for t in np.arange(500) * 0.02:
            sim.step([[0.02 * np.sin(19 * t), 0.02 * np.sin(23 * t), 0.05, 0.05]] * 3, 10)
        ends = sim.qpos.numpy()
        slips.append(np.take_along_axis(ends, held, axis=1)[:, ::2] - ends[:, :2])
    assert np.abs(slips).max() < 0.01
    assert_allclose(*slips, atol=1e-3)


def test_an_env_with_too_many_contacts_is_counted_and_spares_the_others():
    comb = "".join(f'<geom size="0.01" pos="{0.03 * k} 0 {-0.01 * (k < 2)}"/>' for k in range(6))
    world = '<geom type="plane" size="0 0 1"/><geom type="box" size="1 1 1" pos="5 0 -1" />'
    slides = '<joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/>'
    model = model_of(f"{world}<body>{slides}{comb}</body>", "")
    sim, data = gpusim.make_sim(model, 5, "fused", "cpu", 1, nconmax=4), mujoco.MjData(model)
    sim.reset([[0, 0.005], [5, 0.005], [5, 0.019], [0, 0.019], [0, 1]])
    with pytest.raises(
        gpusim.GpusimError, match=r"2 of 5 envs .* 6 time steps.*Raise nconmax, which is 4"
    ):
        sim.step(sim.ctrl, 3)
    sim.check()
    data.qpos = 5, 0.019
    mujoco.mj_step(model, data, 3)
    assert data.ncon == 4 and sim.qvel.isfinite().all()
    assert_allclose(sim.qvel[2], data.qvel, atol=1e-4)


def test_the_broad_phase_misses_no_contact_in_a_crowd():
    rng, kinds = np.random.default_rng(0), [SHAPES[name] for name in ("sphere", "capsule", "box")]

    def geoms():
        poses = [" ".join(map(str, rng.normal(0, 0.06, 3))) for _ in range(6)]
        return "".join(
            f'<geom {rng.choice(kinds)} pos="{p}" zaxis="{p}" margin="0.01"/>' for p in poses
        )

    chain = "".join(f'<body pos="0.08 0 0"><joint type="ball"/>{geoms()}' for _ in range(5))
    world = f"{geoms()}<body><freejoint/>{geoms()}{chain}{'</body>' * 6}"
    model = model_of(f"{world}<body><freejoint/>{geoms()}</body>", "")
    m, data = Model(model), mujoco.MjData(model)
    for _ in range(10):
        data.qpos = model.qpos0
        mujoco.mj_integratePos(model, data.qpos, rng.normal(0, 0.1, model.nv), 1.0)
        mujoco.mj_fwdPosition(model, data)
        ours = [contact.dist for contact in Collisions(m).find(kinematics(m, data.qpos.tolist()))]
        assert len(ours) > 5
        assert_allclose(min(ours), data.contact.dist.min(), atol=1e-7)
        assert len(ours) == data.ncon
