import re

import mujoco
import numpy as np
import pytest

from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.physics.coverage import unsupported
from gpusim.robots.drop import stands
from gpusim.robots.load import load_robot
from gpusim.robots.robot import GROUND

FLOOR = '<geom name="floor" type="plane" size="0 0 1" friction="0.7"/>'
PAW = r'<body \1 \2><geom size="0.02"/></body>'
SCENE = f"""<mujoco>
  <worldbody>
    {FLOOR}<geom name="step" type="box" size="0.1 0.1 0.1" pos="2 0 0"/>
    <body name="ball" pos="1 1 1"><freejoint/><geom size="0.1"/></body>
  </worldbody>
  <include file="parts/dog.xml"/>
  <contact><pair geom1="floor" geom2="FL" friction="0.3 0.3"/></contact>
  <sensor><framepos objtype="body" objname="ball"/></sensor>
</mujoco>"""


def without(element, text):
    return re.sub(f"<{element}>.*</{element}>", "", text, flags=re.DOTALL)


@pytest.mark.parametrize("exact", [False, True])
def test_the_physics_stays_the_files(mjcf, load, exact, assert_same):
    text = mjcf.replace("<worldbody>", f"<worldbody>{FLOOR}")
    robot, original = load(text, exact=exact), mujoco.MjModel.from_xml_string(text)
    assert robot.config.feet == [f"{leg}_shin_foot" for leg in ("FL", "FR", "RL", "RR")]
    assert robot.model.geom("FL").bodyid == robot.feet[0]
    assert robot.qpos[7:].tolist() == [0.6, -1.2] * 4
    assert robot.model.actuator(0).name == "FL_hip_servo" and robot.model.key("home")
    assert len(robot.changes) == 1 and not unsupported(robot.model)
    ends = []
    for model in (robot.model, original):
        data = mujoco.MjData(model)
        data.qpos[:], data.qvel[:2], data.ctrl[:] = robot.qpos, 0.5, robot.qpos[7:] + 0.2
        mujoco.mj_step(model, data, 100)
        assert data.ncon
        ends.append(data.qpos)
    assert np.allclose(*ends, atol=1e-6)
    assert_same(robot, load_robot(robot.config))


def test_a_harness_is_removed(mjcf, load):
    robot = load(mjcf.replace("<actuator>", '<equality><weld body1="trunk"/></equality><actuator>'))
    assert robot.model.neq == 0 and any("ties trunk" in line for line in robot.changes)


def test_naming_the_shins_leaves_them_whole(mjcf, load):
    robot = load(mjcf, feet=[".*_shin"])
    assert robot.model.nbody == 10 and robot.model.geom("FL").bodyid == robot.feet[0]


@pytest.mark.parametrize("exact", [False, True])
def test_a_scene(mjcf, load, tmp_path, exact, assert_same):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/dog.xml").write_text(without("keyframe", mjcf), "utf-16")
    robot = load(SCENE, "Scène 1.XML", "utf-8-sig", exact=exact)
    model = robot.model
    assert (model.nq, model.jnt_bodyid[0], robot.config.base) == (15, robot.base, "trunk")
    assert model.geom(GROUND).friction[0] == 0.7
    assert {model.geom(g).name for g in (*model.pair_geom1, *model.pair_geom2)} == {GROUND, "FL"}
    assert (robot.spec.geom("step") is not None) == exact
    assert any("ball" in line for line in robot.changes)
    assert stands(robot)
    assert_same(robot, load_robot(robot.config))


def test_motors_become_servos_within_their_limits(mjcf, load):
    text = mjcf.replace('<position kp="60" forcerange="-12 12"', '<motor gear="4"')
    text = re.sub('<position name="RR_knee_servo".*', "", text).replace("<position", "<motor")
    robot = load(text)
    model = robot.model
    assert model.nu == 7 and "RR_knee" not in robot.config.joints
    assert set(model.actuator_forcerange[:, 1]) == {8} and set(model.actuator_gear[:, 0]) == {1}
    assert not model.actuator_ctrllimited.any()
    assert np.array_equal(model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 1])
    assert load(text, joints=[".*"]).model.nu == 8


def test_missing_visual_files_are_left_out(mjcf, load):
    assets = """<asset><mesh file="shell.obj"/><texture name="t" type="2d" file="skin.png"/>
      <material name="skin" texture="t"/></asset>"""
    shell = '<geom type="mesh" mesh="shell" material="skin" contype="0" conaffinity="0" mass="0"/>'
    text = mjcf.replace("<worldbody>", f"{assets}<worldbody>")
    robot = load(text.replace("<freejoint/>", f"<freejoint/>{shell}"))
    assert "shell.obj, skin.png" in robot.changes[0]
    with pytest.raises(GpusimError, match="mesh that gives the mass of trunk"):
        load(text.replace("<freejoint/>", f"<freejoint/>{shell}".replace(' mass="0"', "")))


def test_bodies_that_overlap_when_standing_do_not_collide(mjcf, load):
    belly = '<geom type="capsule" size="0.03" fromto="0.08 -0.1 -0.16 0.08 0.1 -0.16"/>'
    robot = load(mjcf.replace("<freejoint/>", f"<freejoint/>{belly}"))
    assert robot.changes[-1].endswith("trunk with FL_shin, trunk with FR_shin")
    assert stands(robot)


def test_a_biped_stands_level_over_its_soles(load):
    legs = "".join(
        f"""<body pos="0 {y} -0.1"><joint/><geom type="capsule" size=".04" fromto="0 0 0 0 0 -.4"/>
          <body pos="0 0 -.4"><joint/><geom type="capsule" size=".03" fromto="0 0 0 0 0 -.36"/>
            <body name="sole{y}" pos="0 0 -.4"><joint/>
              <geom type="box" size=".1 .03 .01" pos=".03 0 -.04"/>
        </body></body></body>"""
        for y in (0.1, -0.1)
    )
    robot = load(
        f"""<mujoco><default><joint axis="0 1 0"/></default>
        <worldbody><body name="hips"><geom size="0.12"/>{legs}</body></worldbody></mujoco>"""
    )
    hip, knee, ankle = robot.qpos[7:10]
    assert robot.config.feet == ["sole0.1", "sole-0.1"]
    assert 0.4 < knee < 0.7 and hip + knee + ankle == pytest.approx(0, abs=3e-3)
    data = mujoco.MjData(robot.model)
    data.qpos[:] = robot.qpos
    mujoco.mj_forward(robot.model, data)
    assert data.subtree_com[1, 0] == pytest.approx(data.xipos[robot.feet[0], 0], abs=5e-3)
    assert stands(robot)


def test_menagerie(mjcf, tmp_path, monkeypatch):
    pytest.importorskip("mujoco_menagerie")
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path))
    (tmp_path / "unitree_go1").mkdir()
    (tmp_path / "unitree_go1/scene.xml").write_text(mjcf)
    robot = load_robot(RobotSpec(source="menagerie:unitree_go1"))
    assert (robot.model.nu, robot.config.source) == (8, "menagerie:unitree_go1")
    with pytest.raises(GpusimError, match="Did you mean unitree_go1"):
        load_robot(RobotSpec(source="menagerie:unitre_go1"))
    with pytest.raises(GpusimError, match="MENAGERIE_ROOT"):
        load_robot(RobotSpec(source="menagerie:unitree_g1"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<freejoint/>", '<freejoint colour="red"/>', "colour.*line 10"),
        ("<worldbody>", '<include file="gone.xml"/><worldbody>', "<include> names 'gone.xml'"),
        ("<worldbody>", "<worldbody>" + FLOOR.replace("/", ' contype="2" conaffinity="2"/'), "bit"),
    ],
)
def test_bad_files(mjcf, load, old, new, message):
    with pytest.raises(GpusimError, match=f"robot.xml: .*{message}"):
        load(mjcf.replace(old, new))


@pytest.mark.parametrize("own_body", [False, True])
def test_a_shin_that_encloses_its_foot_counts_as_the_foot(mjcf, load, own_body, assert_same):
    text = mjcf.replace(
        'size="0.01" fromto="0 0 0 0 0 -0.17"', 'size="0.025" fromto="0 0 0 0 0 -.2"'
    )
    if own_body:
        text = re.sub(r'<geom (name="\w+") size="0.02" (pos="0 0 -0.2").*', PAW, text)
    robot = load(text)
    file = mujoco.MjModel.from_xml_string(text)
    assert robot.model.dof_M0[6:] == pytest.approx(file.dof_M0[6:]) and stands(robot)
    assert [robot.model.body_geomnum[foot] for foot in robot.feet] == [2] * 4
    assert_same(robot, load_robot(robot.config))
