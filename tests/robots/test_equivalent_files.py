"""One robot, written in many ways, must import as the same robot."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import gpusim
from gpusim.errors import GpusimError
from gpusim.robots.load import load_robot


@dataclass
class Link:
    """Vectors are in the link's own frame, but `pos` and `turn` place it in its parent's."""

    name: str
    mass: float = 0.0
    pos: tuple = (0, 0, 0)
    axis: tuple | None = None
    limits: tuple = (-1.5, 1.5)
    box: tuple | None = None
    centre: tuple = (0, 0, 0)
    slides: bool = False
    turn: Rotation = field(default_factory=Rotation.identity)
    shape_turn: Rotation = field(default_factory=Rotation.identity)
    children: list = field(default_factory=list)


def limb(*links):
    for parent, child in pairwise(links):
        parent.children.append(child)
    return links[0]


def quadruped(names=("front_left", "front_right", "rear_left", "rear_right")):
    legs = [
        limb(
            Link(f"{name}_hip", 0.5, (0.21 * x, 0.1 * y, 0), (1, 0, 0)),
            Link(f"{name}_thigh", 0.8, (0, 0.04 * y, 0), (0, 1, 0), (-1, 2), centre=(0, 0, -0.1)),
            Link(f"{name}_shin", 0.2, (0, 0, -0.21), (0, 1, 0), (-2.6, -0.4), centre=(0, 0, -0.1)),
            Link(f"{name}_paw", 0.05, (0, 0, -0.21), box=(0.02,)),
        )
        for name, (x, y) in zip(names, [(1, 1), (1, -1), (-1, 1), (-1, -1)], strict=True)
    ]
    return Link("trunk", 6, box=(0.2, 0.06, 0.05), centre=(0.01, 0, 0.02), children=legs)


def biped():
    sole = {"box": (0.1, 0.04, 0.01), "centre": (0.04, 0, -0.04)}
    limbs = [
        limb(
            Link(f"{side}_yaw", 1, (0.02, 0.1 * y, -0.15), (0, 0, 1)),
            Link(f"{side}_thigh", 3, (0.06, 0, -0.05), (0, 1, 0), centre=(0, 0, -0.2)),
            Link(f"{side}_shin", 2, (0, 0, -0.4), (0, 1, 0), (-0.2, 2), centre=(0, 0, -0.2)),
            Link(f"{side}_sole", 0.6, (0, 0, -0.4), (0, 1, 0), **sole),
        )
        for side, y in (("left", 1), ("right", -1))
    ] + [
        limb(
            Link(f"{side}_arm", 1, (0, 0.25 * y, 0.3), (0, 1, 0)),
            Link(f"{side}_hand", 0.5, (0, 0, -0.2), (0, 1, 0), box=(0.03,), centre=(0.25, 0, 0)),
        )
        for side, y in (("left", 1), ("right", -1))
    ]
    return Link("trunk", 12, box=(0.08, 0.12, 0.2), centre=(0, 0, 0.15), children=limbs)


def reframed(link, offset, turn):
    """The same link, with its contents moved by `offset` and `turn`."""
    children = [
        replace(child, pos=offset + turn.apply(child.pos), turn=turn * child.turn)
        for child in link.children
    ]
    centre = offset + turn.apply(link.centre)
    return replace(link, children=children, centre=centre, shape_turn=turn)


def shuffled(link, rng):
    """With its limbs in another order, and some joints turning the other way."""
    children = [shuffled(link.children[i], rng) for i in rng.permutation(len(link.children))]
    if link.axis and rng.random() < 0.5:
        link = replace(link, axis=tuple(-np.array(link.axis)), limits=-np.flip(link.limits))
    return replace(link, children=children)


def disguised(robot, rng):
    def any_turn():
        square = Rotation.create_group("O")[int(rng.integers(24))]
        turn = [Rotation.identity(), square, Rotation.random(rng=rng)][rng.integers(3)]
        return Rotation.identity() if turn.apply([0, 0, 1])[2] < -0.9 else turn

    robot = reframed(shuffled(robot, rng), rng.uniform(-0.5, 0.5, 3), any_turn())
    if rng.random() < 0.5:
        robot = replace(robot, pos=rng.uniform(-0.5, 0.5, 3), turn=any_turn())
        robot = Link("dummy", children=[robot])
    if rng.random() < 0.3:
        rig = [Link("x", axis=(1, 0, 0), slides=True), Link("z", axis=(0, 0, 1), slides=True)]
        robot = limb(Link("stand"), *rig, replace(robot, axis=(0, 1, 0)))
    return robot


def text(values):
    return " ".join(repr(float(value)) for value in values)


def rpy(turn):
    """Exact at 90 degrees of pitch too, where SciPy warns."""
    return text(turn.as_euler("xyz", suppress_warnings=True))


def as_urdf(link, parent=None):
    origin = f'<origin xyz="{text(link.centre)}" rpy="{rpy(link.shape_turn)}"/>'
    inside = ""
    if link.mass:
        moments = 'ixx="{}" iyy="{}" izz="{}"'.format(*link.mass * np.array([4e-3, 5e-3, 3e-3]))
        inside += f"""<inertial>{origin}<mass value="{link.mass}"/>
          <inertia {moments} ixy="0" ixz="0" iyz="0"/></inertial>"""
    if link.box:
        box = f'<box size="{text(2 * np.array(link.box))}"/>'
        shape = box if len(link.box) == 3 else f'<sphere radius="{link.box[0]}"/>'
        inside += f"<collision>{origin}<geometry>{shape}</geometry></collision>"
    parts = f'<link name="{link.name}">{inside}</link>'
    if parent:
        kind = "prismatic" if link.slides else "revolute" if link.axis else "fixed"
        parts += f"""<joint name="{link.name}" type="{kind}">
          <parent link="{parent}"/><child link="{link.name}"/>
          <origin xyz="{text(link.pos)}" rpy="{rpy(link.turn)}"/>
          <axis xyz="{text(link.axis or (1, 0, 0))}"/>
          <limit lower="{link.limits[0]}" upper="{link.limits[1]}" effort="80"/></joint>"""
    parts += "".join(as_urdf(child, link.name) for child in link.children)
    return parts if parent else f'<robot name="robot">{parts}</robot>'


# What import sets for a URDF.
SOFTNESS = 'solref="0.01 1" solimp="0.95 0.99 0.001"'
WORLD = f"""<compiler angle="radian"/><option timestep="0.005" integrator="implicitfast"
  iterations="10" ls_iterations="20" tolerance="1e-6"/>
  <worldbody><geom type="plane" size="0 0 1" {SOFTNESS}/></worldbody>"""


def as_body(link):
    def place(pos, turn):
        return f'pos="{text(pos)}" quat="{text(turn.as_quat(scalar_first=True))}"'

    inside, origin = "", place(link.centre, link.shape_turn)
    if link.axis:
        inside += f"""<joint name="{link.name}" type="{"slide" if link.slides else "hinge"}"
          axis="{text(link.axis)}" range="{text(link.limits)}" actuatorfrcrange="-80 80"/>"""
    if link.mass:
        moments = text(link.mass * np.array([4e-3, 5e-3, 3e-3]))
        inside += f'<inertial {origin} mass="{link.mass}" diaginertia="{moments}"/>'
    if link.box:
        kind = "box" if len(link.box) == 3 else "sphere"
        inside += f'<geom type="{kind}" size="{text(link.box)}" {origin} {SOFTNESS}/>'
    inside += "".join(map(as_body, link.children))
    return f'<body name="{link.name}" {place(link.pos, link.turn)}>{inside}</body>'


def save(robot, form, folder):
    (folder / "parts").mkdir(parents=True)
    body = f"<worldbody>{as_body(robot)}</worldbody>"
    (folder / "parts/robot.xml").write_text(f'<mujoco><compiler angle="radian"/>{body}</mujoco>')
    attach = f"""<asset><model name="m" file="parts/robot.xml"/></asset><worldbody>
      <frame pos="1 2 0"><attach model="m" body="{robot.name}" prefix="r/"/></frame></worldbody>"""
    inside = {"mjcf": body, "include": '<include file="parts/robot.xml"/>', "attach": attach}
    content = as_urdf(robot) if form == "urdf" else f"<mujoco>{WORLD}{inside[form]}</mujoco>"
    (folder / "scene.xml").write_text(content)
    return folder / "scene.xml"


def measure(path):
    calm = [f"robot={path}", "reset.joint_pos=0", "reset.base_vel=0"]
    env = gpusim.make("velocity", 1, backend="mujoco", threads=1, overrides=calm)
    robot, data = env.robot, mujoco.MjData(env.robot.model)
    data.qpos[:] = robot.qpos
    mujoco.mj_kinematics(robot.model, data)
    facts = {"height": robot.qpos[2], "min_height": robot.min_height}
    for foot in robot.feet:
        facts |= {f"{data.body(foot).name}.{i}": data.xipos[foot, i] for i in range(3)}
    for key in ("kp", "kd", "armature", "action_scale"):
        facts |= {f"{name}.{key}": value for name, value in getattr(robot.config, key).items()}
    for step in range(12):
        facts[f"reward {step}"] = env.step(torch.zeros(1, env.num_actions))[1].item()
    return {name.removeprefix("r/"): value for name, value in facts.items()}, robot


@pytest.mark.parametrize("make", [quadruped, biped])
def test_equivalent_files_give_the_same_robot(make, tmp_path, assert_same):
    expected, _ = measure(save(make(), "urdf", tmp_path))
    assert abs(expected["reward 5"]) > 1e-4
    for seed in range(16):
        form = ("urdf", "mjcf", "include", "attach")[seed % 4]
        written = disguised(make(), np.random.default_rng(seed))
        found, robot = measure(save(written, form, tmp_path / str(seed)))
        assert found == pytest.approx(expected, abs=2e-5), seed
        assert_same(robot, load_robot(robot.config))


def test_a_biped_bends_its_knees_whatever_the_offsets_in_its_hips(load):
    assert load(as_urdf(biped())).config.pose["left_shin"] == pytest.approx(
        2 * np.arccos(0.96), abs=0.06
    )


def test_axes_that_the_file_leaves_open_are_asked_for(load):
    sideways = Rotation.from_euler("z", 90, degrees=True)
    nameless = as_urdf(reframed(quadruped("abcd"), np.zeros(3), sideways))
    with pytest.raises(GpusimError, match=r"faces along -?y or -?y.* Set `forward`"):
        load(nameless)
    assert load(nameless, forward="y").model.body("a_hip").pos == pytest.approx([0.21, 0.1, 0])
    upside_down = Rotation.from_euler("x", 180, degrees=True)
    z_down = as_urdf(reframed(quadruped(), np.zeros(3), upside_down))
    with pytest.raises(GpusimError, match="`up`"):
        load(z_down)
    assert load(z_down, up="-z").qpos == pytest.approx(load(as_urdf(quadruped())).qpos)
    with pytest.raises(GpusimError, match="right angles"):
        load(z_down, up="x", forward="-x")


def test_a_keyframe_follows_the_base_to_its_new_frame(load):
    robot = reframed(quadruped(), np.array([0.1, 0, 0.4]), Rotation.from_euler("x", -np.pi / 2))
    body = as_body(robot).replace("><inertial", "><freejoint/><inertial", 1)
    key = f'<keyframe><key name="sit" qpos="1 2 3 .5 .5 .5 .5 {"0 1 -1 " * 4}"/></keyframe>'
    written = f"<mujoco>{WORLD}<worldbody>{body}</worldbody>{key}</mujoco>"
    places = []
    for model in (load(written).model, mujoco.MjModel.from_xml_string(written)):
        data = mujoco.MjData(model)
        data.qpos[:] = model.key("sit").qpos
        mujoco.mj_kinematics(model, data)
        places.append(data.xipos.copy())
    assert places[0] == pytest.approx(places[1])
