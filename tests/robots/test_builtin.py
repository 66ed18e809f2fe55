import mujoco
import numpy as np
import pytest

from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.physics.coverage import unsupported
from gpusim.robots.builtin import builtin_names
from gpusim.robots.drop import stands
from gpusim.robots.load import load_robot
from gpusim.robots.names import match


@pytest.mark.parametrize(
    ("name", "mass", "feet", "height"),
    [
        ("go1", 12.743, 4, 0.325),
        ("go2", 15.019, 4, 0.3235),
        ("anymal_c", 52.135, 4, 0.549),
        ("g1", 33.341, 2, 0.784),
    ],
)
def test_published_figures(name, mass, feet, height, assert_same):
    robot = load_robot(RobotSpec(source=name))
    model = robot.model
    assert model.body_mass.sum() == pytest.approx(mass, abs=1e-3)
    assert (model.nu, len(robot.feet), robot.changes) == (12, feet, [])
    assert robot.qpos[2] == pytest.approx(height, abs=1e-3)
    assert not unsupported(model) and not model.geom_margin.any()
    assert stands(robot) and 20 <= robot.speed_limits.min() <= robot.speed_limits.max() <= 32
    assert_same(robot, load_robot(robot.config))


@pytest.mark.parametrize("name", sorted({*builtin_names()} - {"leap", "panda"}))
def test_all_shapes_that_can_meet_collide(name):
    """Against the same model with every contact bit set, in poses out to the joints' limits."""
    robot = load_robot(RobotSpec(source=name, exact=True))
    ours, full = robot.model, robot.spec.copy()
    for geom in full.geoms:
        geom.contype = geom.conaffinity = 1
    low, high = np.where(ours.jnt_limited[1:], ours.jnt_range[1:].T, [[-np.pi], [np.pi]])
    poses = low + (high - low) * np.random.default_rng(0).beta(0.6, 0.6, (2000, len(low)))
    found = []
    for model in (ours, full.compile()):
        data, counts = mujoco.MjData(model), []
        data.qpos[2] = 5
        for data.qpos[7:] in (robot.qpos[7:], *poses):
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            counts.append(data.ncon)
        found.append(counts)
    assert found[0] == found[1] and found[0][0] == 0 and sum(found[0]) > 100


def test_the_right_leg_mirrors_the_left():
    model = load_robot(RobotSpec(source="g1")).model
    data = mujoco.MjData(model)
    left = np.array([0.3, 0.4, -0.5, 0.6, 0.2, 0.1])
    data.qpos[7:] = [*left, *(left * [1, -1, -1, 1, 1, -1])]
    mujoco.mj_forward(model, data)
    assert np.allclose(data.body("left_foot").xipos * [1, -1, 1], data.body("right_foot").xipos)
    assert np.allclose(model.dof_invweight0[6:12], model.dof_invweight0[12:], rtol=1e-2)
    assert model.joint("right_hip_roll_joint").range.tolist() == [-2.9671, 0.5236]


def test_the_g1_with_arms_has_the_legs_of_the_one_without():
    legs, whole = (load_robot(RobotSpec(source=name)) for name in ("g1", "g1_29dof"))
    assert whole.model.nu == 29 and not unsupported(whole.model) and stands(whole)
    assert whole.model.body_mass.sum() == pytest.approx(33.341, abs=2e-3)
    angles, found = np.random.default_rng(0).uniform(-0.25, 0.25, 12), []
    for robot in (legs, whole):
        data = mujoco.MjData(robot.model)
        data.qpos = robot.qpos
        data.qpos[7:19] = angles
        mujoco.mj_forward(robot.model, data)
        found.append([*data.xipos[robot.feet], data.subtree_com[robot.base]])
    assert np.allclose(*found, atol=5e-4)


def test_a_dict_overrides_only_the_joints_that_it_names():
    robot = load_robot(RobotSpec(source="go1", kp={".*calf.*": 50}, kd=1, max_tilt=0.5))
    assert robot.model.actuator_gainprm[:, 0].tolist() == [35, 35, 50] * 4
    assert robot.model.actuator_biasprm[2, :3].tolist() == [0, -50, -1]
    assert robot.model.actuator_forcerange[:3, 1].tolist() == [23.7, 23.7, 35.55]
    assert robot.max_tilt == 0.5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"source": "goo1"}, "Did you mean go1"),
        ({"source": None}, "set robot"),
        ({"source": "missing.urdf"}, "there is no file .*missing.urdf"),
        ({"kp": {"FL_calf_jiont": 1}}, "joint in kp .* Did you mean FL_calf_joint"),
        ({"kp": -1}, "kp must be above 0"),
        ({"feet": ["FL_fot"]}, "Did you mean FL_foot"),
        ({"feet": ["trunk"]}, "fixed to the base"),
        ({"fall_bodies": [".*"]}, "FL_foot is a foot"),
        ({"pose": {".*calf.*": -90}}, "outside its range .* radians"),
        ({"min_height": 1}, "below the standing height"),
    ],
)
def test_bad_settings(keys, message):
    with pytest.raises(GpusimError, match=message):
        load_robot(RobotSpec(source="go1").replace(**keys))


def test_match():
    names = ["a.b", "axb", "leg (left)", "arm", ""]
    assert match("body", ["a.b"], names) == [0]
    assert match("body", ["arm", "a.*b", "leg (left)"], names) == [0, 1, 2, 3]
    for pattern in ("ar", "arm("):
        with pytest.raises(GpusimError, match="Did you mean arm"):
            match("body", [pattern], names)
