"""What earlier releases stored of a robot gets today's repairs, and keeps its frame and actions."""

import numpy as np
import pytest
import yaml

from gpusim.compat.robot import upgrade_manifest, upgrade_robot, upgrade_robot_yaml
from gpusim.config import to_plain
from gpusim.config.robot import RobotSpec
from gpusim.robots.load import load_robot

FIRST_KEYS = ["source", "base", "joints", "feet", "pose", "kp", "kd", "effort", "armature"]
FIRST_KEYS += ["action_scale", "fall_bodies", "max_tilt", "min_height", "mesh_scale", "packages"]
FIRST_KEYS += ["self_collision", "exact"]
MOUNT = """<link name="origin"><inertial><mass value="0.01"/>
  <inertia ixx="1e-6" iyy="1e-6" izz="1e-6" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="mount" type="{}"><origin xyz="0 0 -0.1"/>
  <parent link="origin"/><child link="trunk"/></joint></robot>"""


def first_release(robot):
    return {key: value for key, value in to_plain(robot.config).items() if key in FIRST_KEYS}


def test_the_first_releases_settings_keep_the_root_links_frame(urdf, load):
    text = urdf.replace(' upper="-0.5"', "").replace("</robot>", MOUNT.format("fixed"))
    today = load(text)
    stored = first_release(today)
    from_yaml = load(yaml.safe_dump({"version": 1} | stored), "old.yaml")
    for robot in (load_robot(RobotSpec(**upgrade_robot(stored))), from_yaml):
        for again in (robot, load_robot(robot.config)):
            assert again.qpos[2] == pytest.approx(today.qpos[2] + 0.1)
            assert again.model.joint("FL_shin_joint").range.tolist() == [-2.6, 0]


def test_they_keep_a_virtual_joint_that_their_policy_drives(urdf, load):
    today = load(urdf.replace("</robot>", MOUNT.format("continuous")))
    stored = first_release(today) | {"base": "origin"}
    stored["joints"].append("mount")
    stored["pose"]["mount"] = 0.0
    assert (today.model.nu, load_robot(RobotSpec(**upgrade_robot(stored))).model.nu) == (12, 13)


def test_other_settings_lose_only_their_version(urdf, load):
    settings = to_plain(load(urdf).config)
    assert upgrade_robot(settings | {"version": 2}) == upgrade_robot(settings) == settings
    assert upgrade_robot_yaml({"version": 1, "source": "a", "kp": 2}) == {"source": "a", "kp": 2}
    assert upgrade_robot(first_release(load(urdf)))["wheels"] == []


def test_a_manifest_of_version_1(urdf, load):
    robot = load(urdf.replace(' velocity="20"', ""))
    config = to_plain(robot.config) | {"version": 2}
    old = {"version": 1, "purpose": "walking", "config": config, "feet": robot.feet}
    new = upgrade_manifest(old | {"qpos": robot.qpos.tolist(), "tip": None})
    assert type(robot.properties)(**new["properties"], speed={}) == robot.properties
    assert RobotSpec(**new["settings"]) == robot.config and np.array_equal(new["qpos"], robot.qpos)
