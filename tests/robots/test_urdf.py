import math
import re

import numpy as np
import pytest

from gpusim.errors import GpusimError
from gpusim.physics.coverage import unsupported
from gpusim.robots.drop import stands
from gpusim.robots.load import load_robot

PAW = '<sphere radius="0.02"/>'


def octahedron(radius, text_stl=False):
    faces = [
        np.diag([x, y, z])[:: x * y * z] * radius for x in (1, -1) for y in (1, -1) for z in (1, -1)
    ]
    if text_stl:
        loops = ["".join(f"vertex {x} {y} {z}\n" for x, y, z in face) for face in faces]
        facets = [f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet\n" for loop in loops]
        return f"solid paw\n{''.join(facets)}endsolid\n".encode()
    records = [bytes(12) + face.astype("<f4").tobytes() + bytes(2) for face in faces]
    return bytes(80) + (8).to_bytes(4, "little") + b"".join(records)


def test_everything_is_worked_out(urdf, load, assert_same, capfd):
    robot = load(urdf, "dog.urdf")
    model = robot.model
    assert model.body_mass.sum() == pytest.approx(12.1)
    assert (model.nq, model.nu, model.nbody) == (19, 12, 18)
    assert robot.config.feet == ["FL_paw", "FR_paw", "RL_paw", "RR_paw"]
    assert robot.config.fall_bodies == ["trunk"]
    bend = math.acos(0.75)
    assert robot.qpos == pytest.approx(
        [0, 0, 0.32, 1, 0, 0, 0, *[0, bend, -2 * bend] * 4], abs=1e-3
    )
    assert set(model.actuator_gainprm[:, 0]) == {28}
    assert set(model.actuator_forcerange[:, 1]) == {30}
    assert set(robot.action_scale) == {0.25}
    assert stands(robot) and not unsupported(model)
    assert_same(robot, load_robot(robot.config))
    assert capfd.readouterr() == ("", "")


def test_a_knee_bends_the_way_that_its_range_allows(urdf, load):
    robot = load(urdf.replace('lower="-2.6" upper="-0.5"', 'lower="0" upper="2.6"'))
    assert robot.qpos[7:10] == pytest.approx([0, -0.723, 1.445], abs=2e-3)


def test_feet_go_under_the_hips_unless_the_legs_hang_far_behind(urdf, load):
    heavy_feet = urdf.replace('<mass value="0.05"/>', '<mass value="2"/>')
    assert load(heavy_feet).qpos == pytest.approx(load(urdf).qpos, abs=1e-3)
    swept = '_thigh"/><origin xyz="0 0 0" rpy="0 0.4 0"/>'
    assert stands(load(urdf.replace('_thigh"/><origin xyz="0 0 0"/>', swept)))


@pytest.mark.parametrize("kind", ["fixed", "floating"])
@pytest.mark.parametrize("root", ["world", "base_link"])
def test_a_dummy_root(urdf, load, root, kind):
    extra = f'<link name="{root}"/><joint name="j" type="{kind}"><parent link="{root}"/>'
    robot = load(urdf.replace("</robot>", f'{extra}<child link="trunk"/></joint></robot>'))
    assert robot.model.nq == 19 and robot.model.body_mass[robot.base] == pytest.approx(6.1)


@pytest.mark.parametrize("moments", [(0.001, 0.0001, 0.0001), (0, 0, 0), (-1e-4, 1e-3, 1e-3)])
def test_an_impossible_inertia_is_repaired(urdf, load, moments):
    bad = 'ixx="{}" iyy="{}" izz="{}"'.format(*moments)
    robot = load(urdf.replace('ixx="0.0005" iyy="0.0005" izz="0.0005"', bad))
    assert sum("repaired the inertia of camera" in line for line in robot.changes) == 1
    assert robot.model.body_mass.sum() == pytest.approx(12.1)


def test_links_without_an_inertial(urdf, load):
    bare = r'<inertial><origin[^>]*><mass value="(0.5|0.05)"/>.*?</inertial>'
    robot = load(re.sub(bare, "", urdf, flags=re.DOTALL))
    assert robot.model.body("FL_hip").mass == 0.001
    assert robot.model.body("FL_paw").mass == 0
    assert any("massless moving link: FL_hip" in line for line in robot.changes)


def test_a_missing_effort_names_its_key(urdf, load):
    robot = load(urdf.replace('effort="30"', 'effort="0"'))
    assert not robot.model.actuator_forcelimited.any()
    assert any("set `effort`" in line for line in robot.changes)
    assert set(load(urdf, effort=50).model.actuator_forcerange[:, 1]) == {50}
    assert not load(urdf, effort=50).model.jnt_actfrclimited.any()


@pytest.mark.parametrize(
    ("name", "encoding", "newline"),
    [("a.urdf", "utf-8-sig", "\r\n"), ("mon robot é/Dög 1.URDF", "utf-16", "\n")],
)
def test_as_editors_save_it(urdf, load, assert_same, name, encoding, newline):
    urdf = urdf.replace("FL_", "avant gauché ")
    assert_same(load(urdf.replace("\n", newline), name, encoding), load(urdf))


@pytest.mark.parametrize(
    ("written", "file", "text_stl"),
    [
        ("package://dog/meshes/paw.stl", "dog/meshes/paw.stl", False),
        ("package://renamed/meshes/paw.stl", "dog/meshes/paw.STL", False),
        ("$(find other)/paw.dae", "other/paw.stl", False),
        ("..\\meshes\\pâte 1.stl", "dog/meshes/pâte 1.stl", True),
    ],
)
def test_collision_meshes_are_found(urdf, load, tmp_path, assert_same, written, file, text_stl):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_bytes(octahedron(0.03, text_stl))
    robot = load(urdf.replace(PAW, f'<mesh filename="{written}"/>'), "dog/urdf/dog.urdf")
    assert robot.qpos[2] == pytest.approx(0.3 + 0.03 * 0.75, abs=2e-3)
    assert not unsupported(robot.model)
    assert_same(robot, load_robot(robot.config))


def test_the_fixes_that_mesh_errors_name_work(urdf, load, tmp_path):
    text = urdf.replace(PAW, '<mesh filename="package://parts/paw.stl"/>')
    with pytest.raises(GpusimError, match=r"dog.urdf: .* of FL_paw, .*paw.stl.*`packages: \{parts"):
        load(text, "dog.urdf")
    (tmp_path / "cad").mkdir()
    (tmp_path / "cad/paw.stl").write_bytes(octahedron(30))
    packages = {"parts": str(tmp_path / "cad")}
    with pytest.raises(GpusimError, match=r"paw.stl of body 'FL_paw' .* millimetres.*mesh_scale"):
        load(text, packages=packages)
    robot = load(text, packages=packages, mesh_scale=0.001)
    assert robot.qpos[2] == pytest.approx(0.3225, abs=2e-3)
    (tmp_path / "cad/small.stl").write_bytes(octahedron(0.03))
    with pytest.raises(GpusimError, match="in metres already"):
        load(text.replace("paw.stl", "small.stl"), packages=packages, mesh_scale=0.001)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</inertial>", "", "malformed XML at line 9, inside the <inertial> of line 6"),
        ('<link name="camera">', '<xacro:leg/><link name="camera">', "<xacro:leg> .* `xacro dog"),
        ('value="6"', 'value="${mass}"', "<mass .* unexpanded xacro"),
        ('value="6"', 'value="-6"', "trunk has a mass of -6"),
        ('type="revolute"', 'type="fixed"', "no legs"),
        ('xyz="0 0 -0.2"', 'xyz="0 0 0.2"', "no legs.* set `feet`"),
        ('xyz="0 0 -0.2"', 'xyz="0 0 -200"', "FL_shin.* millimetres"),
        ("collision>", "visual>", "no collision geometry"),
        ('<parent link="FL_hip"/>', '<parent link="nothing"/>', "FL_thigh_joint has an unknown"),
        ('"0.7"', '"0,7"', '<mass> of link FL_thigh has value="0,7"'),
        ('name="camera"', 'name="trunk"', "two links are named 'trunk'"),
        ("robot", "sdf", "top element is <sdf>"),
    ],
)
def test_bad_files(urdf, load, old, new, message):
    with pytest.raises(GpusimError, match=f"dog.urdf: .*{message}"):
        load(urdf.replace(old, new), "dog.urdf")
