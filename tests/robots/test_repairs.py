"""What vendors' files get wrong is read rightly, or listed."""

import math
import re

import mujoco
import numpy as np
import pytest

from gpusim.errors import GpusimError
from gpusim.robots.drop import stands
from gpusim.robots.editable_yaml import editable_yaml
from gpusim.robots.load import load_robot
from gpusim.robots.robot import GROUND

KNEE = 'lower="-2.6" upper="-0.5"'
PAW = '<sphere radius="0.02"/>'
BEND = math.acos(0.75)


def listed(robot, pattern):
    return any(re.search(pattern, change) for change in robot.changes)


@pytest.mark.parametrize(
    ("written", "limits", "change"),
    [
        ('lower="-inf" upper="inf"', None, "unlimited.* infinite"),
        ('lower="-1.7976931348623157e308" upper="1.7976931348623157e308"', None, "infinite"),
        ('lower="-inf" upper="-0.5"', [-1e4, -0.5], ""),
        ("", None, "unlimited.* no range"),
        ('lower="0" upper="0"', None, "unlimited.* no range"),
        ('lower="-2.6"', [-2.6, 0], "missing limit .* as 0"),
        ('upper="-0.5"', [-1e4, -0.5], "one side"),
        ('lower="-0.5" upper="-2.6"', [-2.6, -0.5], "swapped"),
        ('lower="-150" upper="-30"', np.radians([-150, -30]), "as degrees"),
        ('Lower="-2.6" UPPER="-0.5"', [-2.6, -0.5], "lower case: Lower=, UPPER="),
        ('lower="-2.6" uper="-0.5"', [-2.6, 0], r"uper= in <limit> .*did you mean upper="),
    ],
)
def test_a_urdfs_limits(urdf, load, written, limits, change):
    robot = load(urdf.replace(KNEE, written))
    knee = robot.model.joint("FL_shin_joint")
    assert knee.range == pytest.approx(limits) if limits is not None else not knee.limited[0]
    assert robot.qpos[7:10] == pytest.approx([0, BEND, -2 * BEND], abs=2e-3)
    assert listed(robot, change) and stands(robot)


@pytest.mark.parametrize(
    ("old", "new", "limits", "change"),
    [
        ('"-2.5 2.5"', '"2.5 -2.5"', [-2.5, 2.5], "swapped"),
        ('"-2.5 2.5"', '"-120 120"', np.radians([-120, 120]), "as degrees"),
        ('"-2.5 2.5"', '"-18.48888 6.64385"', np.radians([-18.48888, 6.64385]), "as degrees"),
        ('angle="radian"', "", np.radians([-2.5, 2.5]), "look like radians"),
    ],
)
def test_an_mjcfs_limits(mjcf, load, old, new, limits, change):
    robot = load(mjcf.replace(old, new))
    assert robot.model.jnt_range[1:] == pytest.approx(np.tile(limits, (8, 1)))
    assert listed(robot, change)


@pytest.mark.parametrize(
    ("written", "effort", "change"),
    [('effort="-30"', 30, "negative effort"), ('effort="inf"', None, "unlimited"), ("", None, "")],
)
def test_efforts(urdf, load, written, effort, change):
    robot = load(urdf.replace('effort="30"', written))
    assert robot.config.effort.get("FL_shin_joint") == effort and listed(robot, change)
    assert np.isfinite(robot.model.jnt_actfrcrange).all() and stands(robot)


@pytest.mark.parametrize(
    ("drive", "effort"),
    [
        ('<position kp="30" @/><velocity kv="0.6" @/>', None),
        ('<velocity kv="0.15" gear="2" forcerange="-4 4" @/><position kp="30" @/>', 8),
        ('<motor ctrlrange="-20 20" @/><position kp="30" kv="0.6" @/>', 20),
        ('<position kp="99" group="1" @/><position kp="30" kv="0.6" @/>', None),
    ],
)
def test_several_actuators_on_a_joint_make_one_servo(mjcf, load, drive, effort):
    text = re.sub("<position kp.*", "", mjcf).replace("<option", '<option actuatorgroupdisable="1"')
    text = re.sub(r'<position name="\w+" (.*)/>', lambda m: drive.replace("@", m[1]), text)
    robot = load(text)
    assert robot.model.actuator_biasprm[:, :3] == pytest.approx(np.tile([0, -30, -0.6], (8, 1)))
    assert robot.config.effort.get("FL_knee") == effort


def test_a_mimic_joint_starts_where_its_leader_puts_it(urdf, load, assert_same):
    text = urdf
    for leg in ("FL", "FR", "RL", "RR"):
        mimic = f'<mimic joint="{leg}_thigh_joint" multiplier="-2" offset="-0.1"/>'
        text = text.replace(f'<child link="{leg}_shin"/>', f'<child link="{leg}_shin"/>{mimic}')
    for robot in (load(text), load(text, pose={".*thigh.*": 0.5})):
        thigh, knee = robot.qpos[8:10]
        assert robot.model.nu == 8 and thigh > 0.4 and knee == pytest.approx(-2 * thigh - 0.1)
        assert_same(robot, load_robot(robot.config))


def test_names_in_any_case_and_unknown_ones(urdf, load, assert_same):
    text = re.sub("(?<=[</])(robot|collision|axis|inertial)\\b", lambda m: m[0].title(), urdf)
    robot = load(text.replace('"revolute"', '"Revolute"'))
    assert_same(robot, load(urdf))
    assert listed(robot, "lower case: <Collision>, <Inertial>, <Axis>")
    robot = load(urdf.replace("<axis", "<axes", 1).replace("</robot>", "<gazebo/></robot>"))
    assert listed(robot, r"define: <axes> in FL_hip_joint \(did you mean <axis>\?\)$")


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ('"0.00125"', '"1"', "inertia of FL_shin, .* too large"),
        ('"0.03"', '"3e-8"', "inertia of trunk, .* too small"),
        ('"0.03"', '"0"', "inertia of trunk from their shapes"),
        ('<mass value="6"', '<mass value="6000"', "may be in grams"),
        ('<inertial><origin xyz="0 0 -0.1"', '<inertial><origin xyz="0 0 -100"', "far outside"),
        ('<origin xyz="0.2 0 0"', '<origin rpy="0 90 0" xyz="0.2 0 0"', "camera_joint .* degrees"),
    ],
)
def test_what_is_implausible_is_listed(urdf, load, old, new, change):
    assert listed(load(urdf.replace(old, new)), change) and not listed(load(urdf), "kept the")


def test_a_point_mass_gets_the_inertia_of_its_shape(urdf, load):
    text = urdf.replace('"0.03"', '"0"').replace('<mass value="0.1"/>', '<mass value="1e-9"/>')
    box = 6 * np.array([0.12**2 + 0.1**2, 0.4**2 + 0.1**2, 0.4**2 + 0.12**2]) / 12 + 0.0005
    assert sorted(load(text).model.body("trunk").inertia) == pytest.approx(box, rel=1e-3)


@pytest.mark.parametrize(
    "floor",
    [
        '<geom name="floor" type="plane" size="0 0 1"/>',
        '<geom name="floor" type="hfield" hfield="hills"/>',
        '<body><geom name="floor" type="box" size="5 5 0.1" pos="0 0 -0.1"/></body>',
        "",
    ],
)
def test_contact_pairs_meet_the_ground(mjcf, load, floor):
    pairs = "".join(
        f'<pair geom1="floor" geom2="{leg}" friction="0.6 0.6"/>'
        for leg in ("FL", "FR", "RL", "RR")
    )
    extra = f"""<asset><hfield name="hills" nrow="2" ncol="2" size="5 5 0.1 0.1"/></asset>
      <contact>{pairs}</contact><worldbody>{floor}"""
    text = mjcf.replace("<default>", '<default><geom contype="0" conaffinity="0"/>')
    robot = load(text.replace("<worldbody>", extra))
    model = robot.model
    assert model.pair_friction[:, 0].tolist() == [0.6] * 4 and stands(robot)
    assert sum(model.geom(g).name == GROUND for g in (*model.pair_geom1, *model.pair_geom2)) == 4


def test_feet_that_only_pair_with_each_other_meet_an_added_ground(mjcf, load):
    pairs = '<contact><pair geom1="FL" geom2="FR"/><pair geom1="RL" geom2="RR"/></contact>'
    text = mjcf.replace("<default>", f'{pairs}<default><geom contype="0" conaffinity="0"/>')
    assert stands(load(text))


def on_wheels(urdf, kind="continuous", limit='<limit effort="10"/>'):
    tyre = '<origin rpy="1.5708 0 0"/><geometry><cylinder radius="0.05" length="0.03"/>'
    text = urdf.replace(f'<origin xyz="0 0 0.0"/><geometry>{PAW}', tyre)
    return text.replace(
        'paw_joint" type="fixed">', f'paw_joint" type="{kind}"><axis xyz="0 1 0"/>{limit}'
    )


@pytest.mark.parametrize(
    "joint", [("continuous",), ("revolute",), ("revolute", '<limit lower="-100" upper="100"/>')]
)
def test_wheels_roll_at_the_speed_that_they_are_given(urdf, load, assert_same, joint):
    robot = load(on_wheels(urdf, *joint), kd=0.6, action_scale=0.3)
    assert robot.wheels == [3, 7, 11, 15] and robot.rolling == [True] * 4
    assert robot.qpos[7:11] == pytest.approx([0, BEND, -2 * BEND, 0], abs=2e-3)
    assert robot.qpos[2] == pytest.approx(0.35, abs=1e-3) and stands(robot)
    assert robot.action_scale[2:4].tolist() == [0.3, 10] and "FL_paw_joint" not in robot.config.pose
    data = mujoco.MjData(robot.model)
    data.qpos[:], data.ctrl[:] = robot.qpos, robot.qpos[7:]
    for step in range(800):
        data.ctrl[robot.wheels] = min(step / 20, 10)
        mujoco.mj_step(robot.model, data)
    assert data.qvel[0] == pytest.approx(0.5, abs=0.02)
    assert_same(robot, load(editable_yaml(robot), "settings.yaml"))


def test_what_is_not_a_wheel(urdf, load):
    assert not load(urdf.replace('"revolute"', '"continuous"')).wheels
    assert not load(on_wheels(urdf, "revolute", '<limit lower="-1" upper="1"/>')).wheels
    assert not load(on_wheels(urdf), wheels=[]).wheels
    with pytest.raises(GpusimError, match="FL_hip_joint in `wheels` is not the last hinge"):
        load(urdf, wheels=["FL_hip_joint"])


def test_speed_limits(urdf, mjcf, load):
    text = urdf.replace('velocity="20"', 'velocity="0"', 1).replace('"20"', '"3"', 1)
    robot = load(text, speed={"FL_shin.*": 7})
    assert robot.speed_limits.tolist() == [np.inf, 3, 7, *[20] * 9]
    assert load(editable_yaml(robot), "a.yaml").speed_limits.tolist() == robot.speed_limits.tolist()
    assert np.isinf(load(mjcf).speed_limits).all()


@pytest.mark.parametrize(
    "text",
    [
        "<robot>" + "".join(f'<link name="{i}"/>' for i in range(20_000)) + "</robot>",
        '<mujoco><worldbody><replicate count="9999"><replicate count="9999"><body/></replicate>'
        "</replicate></worldbody></mujoco>",
        "<mujoco><worldbody>" + "<body>" * 5000 + "</body>" * 5000 + "</worldbody></mujoco>",
    ],
    ids=["links", "replicas", "chain"],
)
def test_too_many_links(load, text):
    with pytest.raises(GpusimError, match="limit"):
        load(text)
