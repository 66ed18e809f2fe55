"""Mesh files: where they are, their formats, and those with no volume."""

import sys

import matplotlib.image
import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from gpusim.errors import GpusimError
from gpusim.physics.coverage import unsupported
from gpusim.render.filming.picture import draw
from gpusim.robots.load import load_robot

PAW = '<sphere radius="0.02"/>'
FLAT = b"v 0 0 0\nv .05 0 0\nv .05 .05 0\nv 0 .05 0\nf 1 2 3\nf 1 3 4\n"


def save_box(path, size=0.06):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box(np.broadcast_to(size, 3)).export(path)


def paw_size(robot):
    return 2 * robot.model.geom_size[robot.model.body("FL_paw").geomadr[0]]


@pytest.mark.parametrize(
    ("written", "file"),
    [
        ("package:///paw.obj", "dog/paw.obj"),
        ("package://paw.obj", "dog/paw.obj"),
        ("package:///paw.stl", "dog/assets/paw.stl"),
        ("package://assets/paw.stl", "dog/assets/paw.stl"),
        ("package://../meshes/paw.stl", "meshes/paw.stl"),
        ("package://dog/left%20paw.stl", "dog/left paw.stl"),
        ("paw.dae", "dog/paw.dae"),
        ("paw.glb", "dog/paw.glb"),
    ],
)
def test_paths_and_formats(urdf, load, tmp_path, written, file):
    save_box(tmp_path / file)
    robot = load(urdf.replace(PAW, f'<mesh filename="{written}"/>'), "dog/dog.urdf")
    assert paw_size(robot) == pytest.approx([0.06] * 3)


def test_a_dae_file_has_its_own_unit(urdf, load, tmp_path):
    save_box(tmp_path / "paw.dae", 60)
    text = (tmp_path / "paw.dae").read_text()
    (tmp_path / "paw.dae").write_text(
        text.replace("<up_axis", '<unit name="mm" meter="0.001"/><up_axis')
    )
    robot = load(urdf.replace(PAW, '<mesh filename="paw.dae"/>'))
    assert paw_size(robot) == pytest.approx([0.06] * 3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("flat.obj", FLAT),
        ("triangle.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"),
        ("empty.obj", b""),
        ("empty.stl", bytes(84)),
        ("nothing.stl", b""),
        ("text.stl", b"solid part\nendsolid part\n"),
    ],
)
def test_a_mesh_with_no_volume_is_dropped(urdf, load, tmp_path, assert_same, name, content):
    (tmp_path / name).write_bytes(content)
    part = f'<collision><geometry><mesh filename="{name}"/></geometry></collision>'
    robot = load(urdf.replace('<link name="trunk">', f'<link name="trunk">{part}'))
    assert any(f"damaged: {name} of trunk" in change for change in robot.changes)
    assert_same(robot, load(urdf))


@pytest.mark.parametrize("name", ["paw.stl", "paw.dae"])
def test_a_damaged_collision_mesh_is_refused(urdf, load, tmp_path, name):
    (tmp_path / name).write_text("version of a file that was never downloaded\n" * 3)
    with pytest.raises(GpusimError, match=f"mesh .*{name}.* again"):
        load(urdf.replace(PAW, f'<mesh filename="{name}"/>'))


@pytest.mark.parametrize("how", ["attach", "include"])
def test_a_model_in_another_folder_keeps_its_meshes_keyframe_and_names(mjcf, load, tmp_path, how):
    meshdir = "meshes" if how == "attach" else ""
    save_box(tmp_path / "dog" / meshdir / "bump.stl", 0.06)
    save_box(tmp_path / "scenes/elsewhere/bump.stl", 0.5)
    assets = f'<compiler meshdir="{meshdir}"/><asset><mesh file="bump.stl"/></asset><worldbody>'
    bump = '<freejoint/><geom name="bump" type="mesh" mesh="bump"/>'
    text = mjcf.replace("<worldbody>", assets).replace("<freejoint/>", bump)
    (tmp_path / "dog/dog.xml").write_text(text, "utf-16")
    attach = """<compiler meshdir="elsewhere"/>
      <asset><model name="d" file="../dog/dog.xml"/></asset>
      <worldbody><attach model="d" body="trunk" prefix="spot"/></worldbody>"""
    inside, prefix = (
        (attach, "spot") if how == "attach" else ('<include file="../dog/dog.xml"/>', "")
    )
    robot = load(f"<mujoco>{inside}</mujoco>", "scenes/scene.xml")
    assert robot.model.geom(f"{prefix}bump").size == pytest.approx([0.03] * 3)
    assert robot.qpos[7:].tolist() == [0.6, -1.2] * 4 and robot.model.key(f"{prefix}home")
    assert robot.model.actuator(0).name == f"{prefix}FL_hip_servo"


def test_a_file_that_attaches_itself_is_refused(load):
    with pytest.raises(GpusimError, match=r"leads back to robot\.xml"):
        load('<mujoco><asset><model file="robot.xml"/></asset></mujoco>')


def test_visual_meshes_are_drawn_and_change_no_physics(urdf, load, tmp_path, assert_same):
    plain = load(urdf)
    save_box(tmp_path / "dog/meshes/camera.dae", [0.3, 0.2, 0.2])
    save_box(tmp_path / "dog/meshes/trunk.dae", 0.02)
    (tmp_path / "dog/meshes/FL_shin.dae").write_text("damaged")
    green = '<origin xyz="0 0 0.1" rpy="0.3 0.5 0"/>'
    green += '<material name="a"><color rgba="0 1 0 1"/></material></visual>'
    robot = load(
        urdf.replace('camera.dae"/></geometry></visual>', f'camera.dae"/></geometry>{green}')
    )
    model = robot.model
    assert np.array_equal(model.dof_M0, plain.model.dof_M0) and not unsupported(model)
    shown = np.flatnonzero(model.geom_group < 3)
    assert model.geom_type[shown[model.geom_bodyid[shown] == robot.base]].tolist() == [7, 7]
    assert model.geom("visual/1").pos == pytest.approx([0.2, 0, 0.1])
    turn = Rotation.from_quat(model.geom("visual/1").quat, scalar_first=True)
    longest = turn.as_matrix()[:, model.geom("visual/1").size.argmax()]
    assert abs(longest @ Rotation.from_euler("xyz", [0.3, 0.5, 0]).apply([1, 0, 0])) > 0.9999
    assert model.body("FL_shin").geomadr[0] in shown and "FL_shin.dae" in robot.changes[-1]
    draw(model, [robot.qpos], tmp_path / "robot.png")
    red, green, *_ = matplotlib.image.imread(tmp_path / "robot.png").T
    assert (green > red + 0.2).mean() > 0.03
    assert_same(robot, load_robot(robot.config))
    assert_same(plain, load(urdf, visuals=False))
    arm = load(urdf, walking=False)
    assert arm.model.site(arm.tip).name == "tip"


ARM = """<mujoco model="nuts & bolts"><compiler meshdir="assets"/><asset>{}</asset>
  <worldbody><body pos="0 0 0.5"><geom size="0.02"/><body pos="0.02 0 0"><joint axis="0 1 0"/>
    <inertial pos="0.1 0 0" mass="1" diaginertia="0.003 0.003 0.003"/>
    <geom name="shell" type="mesh" mesh="shell" contype="{solid}" conaffinity="{solid}"/>
  </body></body></worldbody></mujoco>"""


@pytest.mark.parametrize(
    ("attributes", "size", "solid"),
    [
        ('file="shell.stl" scale="0.001 -0.001 0.001"', 100, 0),
        ('file="shell.stl"', 30, 0),
        ('file="shell.stl"', 0.5, 1),
    ],
)
def test_meshes_load_as_in_mujoco(load, tmp_path, attributes, size, solid):
    save_box(tmp_path / "assets/shell.stl", size)
    robot = load(ARM.format(f"<mesh {attributes}/>", solid=solid), walking=False)
    theirs = mujoco.MjModel.from_xml_path(str(tmp_path / "robot.xml"))
    assert np.array_equal(robot.model.mesh_vert, theirs.mesh_vert)


def test_nested_includes_keep_their_folders(load, tmp_path):
    save_box(tmp_path / "arm/assets/shell.stl")
    (tmp_path / "arm/arm.xml").write_text(ARM.format('<mesh file="assets/shell.stl"/>', solid=1))
    (tmp_path / "arm/scene.xml").write_text('<mujoco><include file="arm.xml"/></mujoco>')
    text = "<mujoco><include file='../arm/scene.xml'/></mujoco>"
    robot = load(text, "scenes/scene.xml", walking=False)
    assert robot.model.geom("shell").size == pytest.approx([0.03] * 3)


def test_a_dae_mesh_names_the_extra_that_it_needs(urdf, load, tmp_path, monkeypatch):
    save_box(tmp_path / "dog/meshes/trunk.dae")
    monkeypatch.setitem(sys.modules, "collada", None)
    assert "pip install '.[collada]'" in load(urdf).changes[-1]
    with pytest.raises(GpusimError, match=r"\[collada\]"):
        load(urdf.replace(PAW, '<mesh filename="dog/meshes/trunk.dae"/>'))
