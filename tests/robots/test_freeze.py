"""A run's own copy of its robot."""

import shutil
import zipfile

import mujoco
import numpy as np
import pytest
import trimesh

from gpusim.config.robot import RobotSpec
from gpusim.config.task import ObjectConfig
from gpusim.errors import GpusimError
from gpusim.robots.freeze import freeze
from gpusim.robots.load import load_file, load_robot
from gpusim.robots.objects import freeze_object

LOADERS = {"walking": load_robot, "arm": lambda c: load_robot(c, False), "file": load_file}


def arrays(model):
    """All but the names of its files."""
    found = {name: getattr(model, name) for name in dir(model) if name[0] != "_"}
    kept = {
        name: x for name, x in found.items() if isinstance(x, np.ndarray) and "path" not in name
    }
    return {name: x.tobytes() for name, x in kept.items()} | {"options": str(model.opt)}


@pytest.fixture
def source(urdf, tmp_path):
    """With its root off the trunk, and meshes of the same name in two folders."""
    for name, size in (("a/paw.stl", 0.04), ("b/paw.stl", 0.041), ("dog/meshes/trunk.dae", 0.1)):
        (tmp_path / "files" / name).parent.mkdir(parents=True)
        trimesh.creation.box([size] * 3).export(tmp_path / "files" / name)
    for folder in "abab":
        urdf = urdf.replace('<sphere radius="0.02"/>', f'<mesh filename="{folder}/paw.stl"/>', 1)
    mount = """<link name="origin"/><joint name="mount" type="fixed"><parent link="origin"/>
      <origin xyz="0 0 0.3" rpy="-1.5708 0 0"/><child link="trunk"/></joint></robot>"""
    (tmp_path / "files/dog.urdf").write_text(urdf.replace("</robot>", mount))
    return RobotSpec(source=str(tmp_path / "files/dog.urdf"))


def frozen(robot, tmp_path):
    config = freeze(robot, tmp_path / "run")
    shutil.rmtree(tmp_path / "files")
    (tmp_path / "run").rename(tmp_path / "moved")
    return config.replace(source=str(tmp_path / "moved" / config.source))


@pytest.mark.parametrize("purpose", LOADERS)
def test_it_loads_bit_for_bit_with_its_files_gone(source, tmp_path, purpose):
    robot = LOADERS[purpose](source)
    again = LOADERS[purpose](frozen(robot, tmp_path))
    assert arrays(again.model) == arrays(robot.model) == arrays(again.spec.copy().compile())
    for name in ("qpos", "action_scale", "feet", "fall_bodies", "tip", "min_height", "max_tilt"):
        assert np.array_equal(getattr(again, name), getattr(robot, name))
    assert not again.changes
    freeze(again, tmp_path / "next")
    twice = LOADERS[purpose](RobotSpec(source=str(tmp_path / "next/robot.mjz")))
    assert arrays(twice.model) == arrays(robot.model)


def test_its_gains_can_change_and_its_frame_cannot(source, tmp_path):
    stiffer = load_robot(load_robot(source).config.replace(kp=50))
    config = frozen(load_robot(source), tmp_path)
    changed = load_robot(config.replace(kp=50))
    assert arrays(changed.model) == arrays(stiffer.model)
    assert changed.qpos == pytest.approx(stiffer.qpos)
    with pytest.raises(GpusimError, match=r"`origin` can't change.* robot=FILE"):
        load_robot(config.replace(origin=(0, 0, 0)))
    (tmp_path / "moved/robot.mjz").write_bytes(b"PK")
    with pytest.raises(GpusimError, match="damaged"):
        load_robot(config)


@pytest.mark.parametrize("meshdir", [".", "../files/a/..", "FILES"])
def test_it_reopens_wherever_its_meshes_were(source, tmp_path, meshdir):
    (tmp_path / "files/arm.xml").write_text(
        f"""<mujoco><compiler meshdir="{meshdir.replace("FILES", str(tmp_path / "files"))}"/>
        <asset><mesh file="a/paw.stl"/></asset>
        <worldbody><body><joint/><geom type="mesh" mesh="paw"/></body></worldbody></mujoco>"""
    )
    robot = load_file(RobotSpec(source=str(tmp_path / "files/arm.xml")))
    assert arrays(load_file(frozen(robot, tmp_path)).model) == arrays(robot.model)


def test_an_object(source, tmp_path):
    (tmp_path / "files/cube.xml").write_text(
        """<mujoco><asset><mesh file="a/paw.stl"/></asset>
        <worldbody><body><geom type="mesh" mesh="paw"/></body></worldbody></mujoco>"""
    )
    name = freeze_object("cube", ObjectConfig(source=str(tmp_path / "files/cube.xml")), tmp_path)
    shutil.rmtree(tmp_path / "files")
    scene, cube = mujoco.MjSpec(), mujoco.MjSpec.from_file(str(tmp_path / name))
    scene.worldbody.add_frame().attach_body(cube.worldbody.bodies[0], "cube/", "")
    assert scene.compile().body_mass[1] == pytest.approx(1000 * 0.04**3)


CLASSES = """<mujoco>
  <default>
    <geom euler="0 90 0" mass="0.3" material="paint"/><site material="paint" fromto="0 0 0 0 0 1"
      type="capsule"/><joint axis="0 1 0" damping="0.2" range="-90 90"/>
    <position kp="5" kv="0.1" ctrlrange="-1 1"/>
    <default class="look"><geom type="mesh" mesh="gone" material="gone" contype="0"/></default>
  </default>
  <asset><material name="paint"/></asset>
  <worldbody><body pos="0 0 0.5"><geom size="0.02" material=""/>
    <body childclass="look"><joint name="j"/><site material=""/>
      <geom type="capsule" mesh="" material="" size="0.01 0.1"/>
  </body></body></worldbody>
  <actuator><position joint="j"/></actuator>
</mujoco>"""


@pytest.mark.parametrize("purpose", ["arm", "file"])
def test_what_an_element_unsets_of_its_class_stays_unset(tmp_path, purpose):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/arm.xml").write_text(CLASSES)
    robot = LOADERS[purpose](RobotSpec(source=str(tmp_path / "files/arm.xml")))
    assert arrays(LOADERS[purpose](frozen(robot, tmp_path)).model) == arrays(robot.model)


@pytest.mark.parametrize(
    "added",
    [
        '<asset><mesh file="{}/cube.stl"/></asset>',
        '<asset><mesh file="../cube.stl"/></asset>',
        '<asset><mesh file="cube.stl"/></asset>',
        '<compiler meshdir="{}"/><asset><mesh file="cube.stl"/></asset>',
        '<asset><texture type="cube" fileup="{}/cube.png"/></asset>',
        '<include file="{}/more.xml"/>',
        '<asset><model file="model.xml"/></asset>',
    ],
)
def test_an_archive_reads_no_file_outside_itself(tmp_path, added):
    trimesh.creation.box().export(tmp_path / "cube.stl")
    freeze(load_robot(RobotSpec(source="go1")), tmp_path)
    edited = tmp_path / "run/robot.mjz"
    edited.parent.mkdir()
    with zipfile.ZipFile(tmp_path / "robot.mjz") as old, zipfile.ZipFile(edited, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, text.replace("</mujoco>", added.format(tmp_path) + "</mujoco>"))
    with pytest.raises(GpusimError, match="which it doesn't hold"):
        load_robot(RobotSpec(source=str(edited)))
