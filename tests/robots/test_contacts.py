"""Import keeps the file's contacts. The oracle is the file itself, in C MuJoCo."""

from collections import Counter

import mujoco
import numpy as np
import pytest
import trimesh

from gpusim.robots.robot import GROUND

SHAPES = ("sphere", "capsule", "box", "cylinder", "ellipsoid", "mesh")
PARAMETERS = ("dist", "friction", "solref", "solimp", "dim", "includemargin")


def numbers(values):
    return " ".join(f"{x:.4f}" for x in values)


def random_file(rng, walking):
    """Four limbs of any shapes, with fixed links, contact bits, excludes, pairs and an object."""
    geoms, bodies = [], []

    def geom(at, bits=None):
        shape, size = rng.choice(SHAPES), rng.uniform(0.015, 0.04, 3)
        contype, conaffinity = bits or rng.choice([0, 1, 1, 1, 2, 3], 2)
        geoms.append(f"g{len(geoms)}")
        form = 'mesh="rock"' if shape == "mesh" else f'size="{numbers(size)}"'
        return f"""<geom name="{geoms[-1]}" type="{shape}" {form} pos="{at}" contype="{contype}"
          conaffinity="{conaffinity}" quat="{numbers(rng.normal(size=4))}"
          friction="{rng.uniform(0.3, 1):.2f}" condim="{rng.choice([3, 4, 6])}"
          margin="{rng.choice([0, 0.002])}" priority="{rng.integers(2)}"/>"""

    def body(at, joint, *inside):
        bodies.append(f"b{len(bodies)}")
        hinge = f'<joint name="{bodies[-1]}" axis="{joint}"/>' if joint else ""
        return f'<body name="{bodies[-1]}" pos="{at}">{hinge}{"".join(inside)}</body>'

    def leg(x, y):
        foot = geom("0 0 -0.15", (1, 1))
        foot = body("0 0 0", None, foot) if rng.integers(2) else foot
        shin = body("0 0 -0.15", "0 1 0", geom("0 0 -0.05"), foot)
        thigh = body(
            "0 0 0", "0 1 0", geom("0 0 -0.1"), body("0 0 0", None, geom("0 0 -.05")), shin
        )
        return body(f"{x} {y} 0", "1 0 0", geom("0 0 0"), thigh)

    legs = "".join(leg(x, y) for x in (0.08, -0.08) for y in (0.05, -0.05))
    root = "<freejoint name='root'/>" * walking
    trunk = f'<body name="trunk" pos="0 0 0.2">{root}{geom("0 0 0")}{legs}</body>'
    ball = (
        f'<body name="ball"><freejoint name="ball"/>{geom("0 0 0", (rng.integers(1, 4), 2))}</body>'
    )
    trees = [trunk, ball][:: rng.choice([1, -1])]
    excludes = (rng.choice([*bodies, "ball"], 2, replace=False) for _ in range(6))
    pairs = {tuple(sorted(rng.choice(geoms, 2, replace=False))) for _ in range(4)}
    contact = [f'<exclude body1="{a}" body2="{b}"/>' for a, b in excludes]
    contact += [f'<pair geom1="{a}" geom2="{b}" friction="0.2 0.2"/>' for a, b in sorted(pairs)]
    cloud = rng.normal(size=(300, 3))
    vertices = numbers((0.03 * cloud / np.linalg.norm(cloud, axis=1, keepdims=True)).flat)
    return f"""<mujoco><asset><mesh name="rock" vertex="{vertices}"/></asset><worldbody>
      <geom name="{GROUND}" type="plane" size="0 0 1" contype="3"/>{"".join(trees)}
      </worldbody><contact>{"".join(contact)}</contact></mujoco>"""


def contacts(model, pose):
    """By the names of the two geoms: the parameters of their deepest contact."""
    data, found = mujoco.MjData(model), {}
    for name, value in pose.items():
        data.joint(name).qpos = value
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    for contact in sorted(data.contact, key=lambda contact: -contact.dist):
        names = frozenset(model.geom(geom).name for geom in contact.geom)
        found[names] = np.hstack([getattr(contact, key) for key in PARAMETERS])
    return found


@pytest.mark.parametrize("seed", range(12))
def test_a_random_robot_has_its_files_contacts_but_for_the_changes_listed(load, seed):
    rng, walking, self_collision = np.random.default_rng(seed), seed % 2 == 1, seed % 3 > 0
    text, seen = random_file(rng, walking), Counter()
    frame = {"up": "z", "forward": "x", "origin": (0, 0, 0)}
    robot = load(text, walking=walking, objects=["ball"], self_collision=self_collision, **frame)
    file, changes = mujoco.MjModel.from_xml_string(text), "\n".join(robot.changes) + ","

    def is_listed(names):
        first, second = (robot.model.body(robot.model.geom(name).bodyid[0]).name for name in names)
        if not self_collision:
            return not {first, second} & {"ball", "world"}
        return f" {first} with {second}," in changes or f" {second} with {first}," in changes

    for _ in range(30):
        hinges = [file.joint(j).name for j in np.flatnonzero(file.jnt_type == 3)]
        pose = {name: rng.uniform(-1.5, 1.5) for name in hinges}
        pose["ball"] = [*rng.uniform(-0.1, 0.1, 2), rng.uniform(0, 0.2), 1, 0, 0, 0]
        theirs, ours = contacts(file, pose), contacts(robot.model, pose)
        assert ours.keys() <= theirs.keys()
        for names, expected in theirs.items():
            if names in ours:
                assert ours[names] == pytest.approx(expected, abs=2e-4)
            else:
                assert is_listed(names), sorted(names)
            seen[names in ours] += 1
    assert seen[True] > 50
    assert self_collision or seen[False] > 50


def test_fingers_that_a_keyframe_presses_together_still_collide(load):
    fingers = "".join(
        f"""<body pos="0 {0.0095 * side} 0"><joint type="slide" axis="0 1 0"/>
          <geom type="box" size="0.02 0.01 0.01"/></body>"""
        for side in (1, -1)
    )
    text = f'<mujoco><worldbody><body pos="0 0 1">{fingers}</body></worldbody></mujoco>'
    assert contacts(load(text, walking=False).model, {})


def test_a_hull_is_cut_only_on_request(urdf, load, tmp_path):
    trimesh.creation.icosphere(3, 0.02).export(tmp_path / "paw.stl")
    text = urdf.replace('<sphere radius="0.02"/>', '<mesh filename="paw.stl"/>')
    for most, expected in ((None, 642), (40, 40)):
        model = load(text, hull_vertices=most).model
        assert model.mesh_graph[model.mesh_graphadr[0]] == expected
