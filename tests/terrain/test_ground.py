"""A terrain as the ground: in a model, in the height map, and under a robot."""

import mujoco
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import gpusim
from gpusim.config.robot import RobotSpec
from gpusim.config.terrain import Shares, TerrainConfig
from gpusim.errors import GpusimError
from gpusim.robots.load import load_robot
from gpusim.robots.robot import GROUND
from gpusim.terrain import HeightMap, Terrain, make_terrain
from gpusim.terrain.box_tiles import BOX_KINDS
from gpusim.terrain.tiles import KINDS

SCENE = """
<mujoco>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" pos="1 2 3" euler="0 0 30" friction="0.7"
          condim="4" priority="2"/>
    <body><geom name="shelf" type="plane" size="0 0 1" pos="0 0 -9"/></body>
    <body pos="0 0 99"><freejoint/><geom name="ball" size="0.1"/></body>
  </worldbody>
</mujoco>"""


def shares_of(*shares):
    return Shares(**dict(zip(Shares.model_fields, shares, strict=False)))


@pytest.fixture(scope="module")
def terrain():
    shares = shares_of(2, 2, 1, 1, 1)
    terrain = make_terrain(
        TerrainConfig(levels=2, columns=7, border=1, shares=shares, difficulty=(0.0, 0.3))
    )
    assert set(terrain.kinds) == set(KINDS)
    return terrain


@pytest.fixture(scope="module")
def boxes():
    shares = shares_of(1, 0, 0, 0, 0, 1, 1, 1, 1, 1)
    config = TerrainConfig(
        levels=1,
        columns=6,
        tile_size=4.0,
        border=1,
        platform=1.0,
        shares=shares,
        difficulty=(0.5, 0.5),
    )
    terrain = make_terrain(config)
    assert set(terrain.kinds) > set(BOX_KINDS)
    return terrain


def test_the_height_map_of_boxes_is_where_a_ray_meets_them(boxes):
    model = scene_on(boxes)
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    mujoco.mj_kinematics(model, data)
    points = rng.uniform(-1, 1, (2000, 2)) * boxes.half_extent
    down, geom = np.array([0, 0, -1.0]), np.zeros(1, np.int32)
    rays = [9 - mujoco.mj_ray(model, data, [*xy, 9], down, None, 1, -1, geom) for xy in points]
    assert_allclose(HeightMap(boxes, "cpu")(torch.tensor(points)), rays, atol=1e-4)
    assert 0.05 < np.mean(np.isclose(rays, -1.0)) < 0.4  # in the pits
    assert_allclose(boxes.origins[0, 1:, 2], [-0.7, 0.7, 0, 0, 0], atol=1e-9)


def test_a_geom_that_is_paired_with_the_ground_meets_its_boxes(boxes, caplog):
    spec = mujoco.MjSpec.from_string(SCENE)
    spec.geom("ball").contype = spec.geom("ball").conaffinity = 0
    spec.add_pair(geomname1="floor", geomname2="ball", condim=3, friction=[0.3, 0.3, 0, 0, 0])
    boxes.replace_ground(spec, "floor")
    data = mujoco.MjData(model := spec.compile())
    data.qpos[:3] = boxes.origins[0, 2] + [0, 0, 0.09]
    mujoco.mj_forward(model, data)
    assert [(c.dim, c.friction[0]) for c in data.contact] == [(3, 0.3)]
    assert "ball took the parameters" in caplog.text


def test_a_terrain_beyond_float32s_reach_gets_a_notice(caplog):
    make_terrain(TerrainConfig(levels=1, columns=1, cell_size=2.0, border=300, step_width=2.0))
    assert "reaches 304 m from the origin" in caplog.text


def test_a_moving_robot_stays_close_to_mujoco_on_boxes_and_height_fields():
    """Each control step is redone from the same state, as the robots flail across the tiles."""
    shares = shares_of(0, 1, 1, 0, 1, 1, 1, 0, 0, 1)
    config = TerrainConfig(
        levels=1,
        columns=6,
        tile_size=4.0,
        border=1,
        platform=1.0,
        shares=shares,
        difficulty=(0.2, 0.2),
    )
    terrain, robot = make_terrain(config), load_robot(RobotSpec(source="go1"))
    spec, rng = robot.spec.copy(), np.random.default_rng(0)
    terrain.replace_ground(spec, GROUND)
    qpos = np.tile(robot.qpos, (48, 1))
    qpos[:, :2] = np.repeat(terrain.origins[0, :, :2], 8, axis=0) + rng.uniform(0.5, 1.5, (48, 2))
    around = qpos[:, None, :2] + rng.uniform(-0.3, 0.3, (50, 2))
    qpos[:, 2] += HeightMap(terrain, "cpu")(torch.tensor(around)).amax(1).numpy()
    ours, theirs = (gpusim.make_sim(spec, 48, name, "cpu", 1) for name in ("fused", "mujoco"))
    ours.reset(qpos)
    errors = []
    for _ in range(40):
        theirs.reset(ours.qpos, ours.qvel)
        ctrl = robot.qpos[7:] + rng.uniform(-0.25, 0.25, (48, 12))
        for sim in (ours, theirs):
            sim.step(ctrl, 4)
        errors.append((ours.qvel - theirs.qvel).abs().numpy())
    on_field, on_boxes = np.split(np.array(errors[10:]), 2, axis=1)
    assert (np.percentile(on_boxes.max(2), [50, 99]) < [1e-4, 1e-2]).all()
    assert (np.percentile(on_field.max(2), [50, 90]) < [1e-4, 0.1]).all()
    assert np.percentile(on_field[..., :3].max(2), 99) < 0.08  # the base's linear velocity


def scene_on(terrain):
    spec = mujoco.MjSpec.from_string(SCENE)
    terrain.replace_ground(spec, "floor")
    return spec.compile()


def test_the_ground_keeps_its_contact_parameters(terrain):
    floor = scene_on(terrain).geom("floor")
    assert floor.type == mujoco.mjtGeom.mjGEOM_HFIELD
    assert (floor.friction[0], floor.condim, floor.priority) == (0.7, 4, 2)


@pytest.mark.parametrize(
    ("name", "message"), [("flor", "Did you mean floor"), ("ball", "a plane"), ("shelf", "direct")]
)
def test_what_can_not_be_replaced(terrain, name, message):
    with pytest.raises(GpusimError, match=message):
        terrain.replace_ground(mujoco.MjSpec.from_string(SCENE), name)


@pytest.mark.parametrize("relief", [0.0, 0.2])
def test_the_height_map_is_mujocos_surface(relief):
    rng = np.random.default_rng(0)
    heights = (relief * rng.random((30, 41)) - 0.5).astype(np.float32)
    terrain = Terrain(heights, 0.1, np.zeros((1, 1, 3)), ["file"], 8.0)
    model = scene_on(terrain)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    xy = rng.uniform(-1, 1, (500, 2)) * terrain.half_extent
    rays = [10 - mujoco.mj_rayHfield(model, data, 0, [*point, 10], [0, 0, -1]) for point in xy]
    assert_allclose(HeightMap(terrain, "cpu")(torch.tensor(xy)), rays, atol=2e-6)


def test_the_height_map_outside_the_map():
    heights = np.arange(9, dtype=np.float32).reshape(3, 3)
    scan = HeightMap(Terrain(heights, 1.0, np.zeros((1, 1, 3)), ["file"], 8.0), "cpu")
    xy = [[-9, -9], [9, -9], [torch.inf, 1e38], [0.5, 9], [torch.nan, -torch.inf], [torch.nan] * 2]
    assert scan(torch.tensor(xy)).tolist() == [0, 2, 8, 7.5, 1, 4]
    assert scan(torch.zeros(2)).item() == 4


def test_the_height_map_never_reads_a_value(terrain):
    assert HeightMap(terrain, "meta")(torch.empty(5, 187, 2, device="meta")).shape == (5, 187)


def test_a_robot_stands_on_every_kind_of_tile(terrain):
    """On each platform, and further out, where on stairs all four feet are on treads."""
    robot = load_robot(RobotSpec(source="anymal_c"))
    spec, scan = robot.spec.copy(), HeightMap(terrain, "cpu")
    terrain.replace_ground(spec, GROUND)
    model = spec.compile()
    origins = terrain.origins[-1, :, :2]
    xy = torch.tensor(np.concatenate([origins, origins + np.array([2.65, 0.0])]))
    qpos = torch.tensor(robot.qpos).repeat(len(xy), 1)
    qpos[:, :2] = xy
    ctrl = qpos[:, model.jnt_qposadr[model.actuator_trnid[:, 0]]]
    feet = np.flatnonzero(np.isin(model.geom_bodyid, robot.feet))
    radius = model.geom_size[feet, 0]
    assert len(feet) == 4
    data = mujoco.MjData(model)

    def clearances(state):
        data.qpos = state
        mujoco.mj_kinematics(model, data)
        centres = torch.tensor(data.geom_xpos[feet])
        return centres[:, 2] - scan(centres[:, :2]) - torch.tensor(radius)

    # Pitched to the ground's slope, and let down until a foot touches.
    ahead = torch.tensor([0.5, 0.0])
    pitch = torch.atan(scan(xy - ahead) - scan(xy + ahead))
    qpos[:, 3], qpos[:, 5] = torch.cos(pitch / 2), torch.sin(pitch / 2)
    qpos[:, 2] -= torch.stack([clearances(state).min() for state in qpos])
    heights = {}
    for backend in ("fused", "mujoco"):
        sim = gpusim.make_sim(model, len(xy), backend, "cpu")
        sim.reset(qpos)
        sim.step(ctrl, substeps=round(2 / model.opt.timestep))
        heights[backend] = sim.qpos[:, 2].double()

        support = sim.contact_force[:, robot.feet, 2].sum(dim=1)
        assert_allclose(support, model.body_mass.sum() * 9.81, rtol=0.1)
        for state in sim.qpos:
            assert np.all(clearances(state).numpy() > -radius / 2)
    on_platforms = slice(len(origins))
    assert_allclose(heights["fused"][on_platforms], heights["mujoco"][on_platforms], atol=1e-3)
    assert_allclose(heights["fused"], heights["mujoco"], atol=0.02)
