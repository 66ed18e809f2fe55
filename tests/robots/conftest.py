"""Small robot files, written by the tests themselves."""

import mujoco
import numpy as np
import pytest

from gpusim.config.robot import RobotSpec
from gpusim.robots.load import load_robot

CORNERS = {"FL": (0.2, 0.1), "FR": (0.2, -0.1), "RL": (-0.2, 0.1), "RR": (-0.2, -0.1)}


def _link(name, mass, shape="", z=0.0):
    origin, moment = f'<origin xyz="0 0 {z}"/>', mass / 200
    collision = f"<collision>{origin}<geometry>{shape}</geometry></collision>" if shape else ""
    return f"""
  <link name="{name}">
    <visual><geometry><mesh filename="package://dog/meshes/{name}.dae"/></geometry></visual>
    {collision}
    <inertial>{origin}<mass value="{mass}"/>
      <inertia ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>"""


def _joint(parent, child, xyz, axis=None, low=-1.5, high=1.5):
    limit = f'<axis xyz="{axis}"/><limit lower="{low}" upper="{high}" effort="30" velocity="20"/>'
    return f"""
  <joint name="{child}_joint" type="{"revolute" if axis else "fixed"}">
    <parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/>{limit if axis else ""}
  </joint>"""


@pytest.fixture
def urdf():
    """A quadruped of 12.1 kg, whose thighs and shins are 0.2 m long."""
    parts = [_link("trunk", 6, '<box size="0.4 0.12 0.1"/>'), _link("camera", 0.1)]
    parts.append(_joint("trunk", "camera", "0.2 0 0"))
    for leg, (x, y) in CORNERS.items():
        parts += [
            _link(f"{leg}_hip", 0.5),
            _link(f"{leg}_thigh", 0.7, '<box size="0.02 0.02 0.2"/>', -0.1),
            _link(f"{leg}_shin", 0.25, '<cylinder radius="0.01" length="0.15"/>', -0.08),
            _link(f"{leg}_paw", 0.05, '<sphere radius="0.02"/>'),
            _joint("trunk", f"{leg}_hip", f"{x} {y} 0", "1 0 0"),
            _joint(f"{leg}_hip", f"{leg}_thigh", "0 0 0", "0 1 0"),
            _joint(f"{leg}_thigh", f"{leg}_shin", "0 0 -0.2", "0 1 0", -2.6, -0.5),
            _joint(f"{leg}_shin", f"{leg}_paw", "0 0 -0.2"),
        ]
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<robot name="dog">{"".join(parts)}\n</robot>\n'


@pytest.fixture
def mjcf():
    """A quadruped with servos, a keyframe and options, whose feet are geoms of its shins."""
    legs = "".join(
        f"""
      <body name="{leg}_thigh" pos="{x} {y} 0">
        <joint name="{leg}_hip"/><geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.2"/>
        <body name="{leg}_shin" pos="0 0 -0.2">
          <joint name="{leg}_knee"/><geom type="capsule" size="0.01" fromto="0 0 0 0 0 -0.17"/>
          <geom name="{leg}" size="0.02" pos="0 0 -0.2" condim="6" priority="1" margin="0.001"/>
        </body>
      </body>"""
        for leg, (x, y) in CORNERS.items()
    )
    servos = "".join(
        f'\n    <position name="{leg}_{joint}_servo" joint="{leg}_{joint}"/>'
        for leg in CORNERS
        for joint in ("hip", "knee")
    )
    return f"""<mujoco>
  <compiler angle="radian"/>
  <option cone="elliptic" impratio="10" timestep="0.004"/>
  <default>
    <joint axis="0 1 0" range="-2.5 2.5" damping="1" armature="0.02"/>
    <position kp="60" forcerange="-12 12" ctrlrange="-2 2"/>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 0.5">
      <freejoint/><geom type="box" size="0.2 0.06 0.05"/>{legs}
    </body>
  </worldbody>
  <actuator>{servos}
  </actuator>
  <keyframe><key name="home" qpos="0 0 0.35 1 0 0 0 {"0.6 -1.2 " * 4}"/></keyframe>
</mujoco>
"""


@pytest.fixture
def load(tmp_path):
    """Save text as a file, and load that."""

    def save_and_load(text, name="robot.xml", encoding="utf-8", walking=True, **keys):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return load_robot(RobotSpec(source=str(path), **keys), walking)

    return save_and_load


@pytest.fixture
def assert_same():
    def saved(model):
        buffer = np.zeros(mujoco.mj_sizeModel(model), np.uint8)
        mujoco.mj_saveModel(model, None, buffer)
        return buffer.tobytes()

    def check(a, b):
        assert saved(a.model) == saved(b.model)
        assert (a.feet, a.fall_bodies, a.min_height) == (b.feet, b.fall_bodies, b.min_height)
        assert np.array_equal(a.qpos, b.qpos) and np.array_equal(a.action_scale, b.action_scale)

    return check
