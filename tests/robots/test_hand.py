"""Importing a hand: its palm and fingers, its pose, and whether it holds its object."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gpusim
from gpusim.config.robot import RobotSpec
from gpusim.config.task import ObjectConfig
from gpusim.errors import GpusimError
from gpusim.robots.builtin import builtin_spec
from gpusim.robots.editable_yaml import editable_yaml
from gpusim.robots.freeze import freeze
from gpusim.robots.geometry import at_qpos
from gpusim.robots.hand.fingers import is_hand
from gpusim.robots.hand.hold import fit_object, holds
from gpusim.robots.load import load_hand, load_robot
from gpusim.robots.objects import add_objects

pytestmark = pytest.mark.filterwarnings("ignore:Attaching a spec with an empty prefix")

TIPS = ["if_ds", "mf_ds", "rf_ds", "th_ds"]


def leap(**keys):
    return load_hand(RobotSpec(source="leap", **keys))


def hold(robot, **keys):
    spec = robot.spec.copy()
    spec.option.timestep = 0.01
    given = fit_object(robot, ObjectConfig(**{"friction": 0.6} | keys))
    qpos = add_objects(spec, robot, {"object": given}, 0.0)
    return holds(robot, spec.compile(), qpos)


def leap_file(folder, seed, scale=1.0):
    """On a wrist, at any attitude and size, with nothing to say which way its palm faces."""
    spec, hand = mujoco.MjSpec(), builtin_spec("leap")
    for body in hand.bodies[1:]:
        body.pos, body.ipos, body.mass = body.pos * scale, body.ipos * scale, body.mass * scale**3
    for geom in hand.geoms:
        geom.pos, geom.size, geom.fromto = geom.pos * scale, geom.size * scale, geom.fromto * scale
    mount, inner = Rotation.random(2, rng=seed).as_quat(scalar_first=True)
    forearm = spec.worldbody.add_body(name="forearm", pos=[0.3, 0.1, -0.2], quat=mount)
    forearm.add_frame(quat=inner).attach_body(hand.body("palm"), "", "")
    spec.body("palm").add_joint(name="wrist", axis=[0, 1, 0], range=[-30, 50], armature=0.01)
    (folder / "hand.xml").write_text(spec.to_xml())
    return RobotSpec(source=str(folder / "hand.xml"))


@pytest.mark.parametrize(("seed", "scale"), [(0, 1.0), (1, 0.6), (2, 1.5)])
def test_any_hand_ends_palm_up_around_an_object_that_fits(tmp_path, seed, scale):
    robot = load_hand(leap_file(tmp_path, seed, scale))
    found, data = robot.properties, at_qpos(robot.model, robot.qpos)
    assert (found.palm, found.fingers) == ("palm", TIPS)
    assert found.object_size == pytest.approx(0.07 * scale, abs=2e-3)
    tilted = Rotation.from_euler("y", np.arctan(0.2)).as_matrix()
    np.testing.assert_allclose(data.body("palm").xmat.reshape(3, 3), tilted, atol=1e-3)
    mujoco.mj_collision(robot.model, data)
    assert not data.ncon and found.pose["wrist"] == 0 and found.pose["mf_pip"] > 0.3
    assert all(data.body(tip).xipos[2] > data.site("cradle").xpos[2] for tip in TIPS)
    assert robot.model.dof_armature.all() and hold(robot)


def test_the_built_in_hand_has_the_published_figures_and_fingers_that_collide():
    robot = leap()
    model = robot.model
    assert (model.nu, robot.changes) == (16, []) and model.body_mass.sum() == pytest.approx(0.746)
    data = at_qpos(model, robot.qpos)
    data.joint("if_rot").qpos, data.joint("mf_rot").qpos = 0.6, -0.6
    mujoco.mj_forward(model, data)
    bodies = model.geom_bodyid[data.contact.geom].flat
    assert {model.body(body).name[:2] for body in bodies} == {"if", "mf"}
    assert is_hand(model, robot.base) and not is_hand(load_robot(RobotSpec(source="g1")).model, 1)


def test_keys_override_each_finding():
    robot = leap(up="z", fingers=TIPS[:3], pose={"if_dip": 0.1}, cradle=(0, 0.03, 0.05))
    data = at_qpos(robot.model, robot.qpos)
    assert robot.properties.fingers == TIPS[:3] and robot.properties.pose["th_cmc"] == 0
    assert data.joint("if_dip").qpos[0] == 0.1
    offset = data.site("cradle").xpos - data.body("palm").xpos
    np.testing.assert_allclose(offset, [0, 0.03, 0.05], atol=1e-9)
    assert leap(object_size=0.05).qpos.sum() > leap(object_size=0.09).qpos.sum()
    assert fit_object(leap(object_size=0.05), ObjectConfig()).size == 0.05


def test_its_yaml_and_its_archive_give_the_same_hand(tmp_path, assert_same):
    robot = load_hand(leap_file(tmp_path, 3))
    (tmp_path / "robot.yaml").write_text(editable_yaml(robot))
    assert_same(robot, load_hand(RobotSpec(source=str(tmp_path / "robot.yaml"))))
    stored = freeze(robot, tmp_path).replace(source=str(tmp_path / "robot.mjz"))
    assert_same(robot, load_hand(stored))
    stiffer = load_hand(stored.replace(kp=9))
    cradles = [at_qpos(x.model, x.qpos).site("cradle").xpos for x in (robot, stiffer)]
    np.testing.assert_allclose(*cradles, atol=1e-5)


def test_a_hand_that_cannot_hold_is_told_the_key(tmp_path):
    assert "object.mass" in hold(leap(), mass=20).verdict
    with pytest.raises(GpusimError, match=r"0.2 m across.*room for 0.07 m.*object.size"):
        hold(leap(), size=0.2)
    with pytest.raises(GpusimError, match=r"two or more fingers.*`fingers`"):
        leap(palm="if_bs")
    keys = {"num_envs": 2, "total_steps": 32, "backend": "mujoco", "threads": 1}
    with pytest.raises(GpusimError, match=r"falls out.*`up`.*drop_test=false"):
        gpusim.train(
            "spin", out=tmp_path / "run", overrides=["task.robot.cradle=[0,0.3,0]"], **keys
        )
    assert not (tmp_path / "run").exists()
