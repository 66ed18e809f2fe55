"""A terrain as the ground: in a model, in the height map, and under a robot."""

import mujoco
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import gpusim
from gpusim.errors import GpusimError
from gpusim.robots.load import load_robot
from gpusim.robots.robot import GROUND, RobotConfig
from gpusim.terrain import HeightMap, Shares, Terrain, TerrainConfig, make_terrain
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


@pytest.fixture(scope="module")
def terrain():
    shares = Shares(2, 2, 1, 1, 1)
    terrain = make_terrain(TerrainConfig(2, 7, border=1, shares=shares, difficulty=(0.0, 0.3)))
    assert set(terrain.kinds) == set(KINDS)
    return terrain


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
    robot = load_robot(RobotConfig(source="anymal_c"))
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
