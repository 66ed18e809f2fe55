"""A robot while it is being imported."""

from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

from gpusim.config.robot import RobotSpec
from gpusim.robots.robot import Robot, RobotProperties


@dataclass(frozen=True)
class VisualMesh:
    """A URDF's visual mesh, which waits at a site until the robot is prepared."""

    site: str
    path: Path
    scale: np.ndarray
    rgba: np.ndarray
    covers: list[str]  # its link's collision geoms


@dataclass
class RobotBuilder:
    """Each step of import edits `spec`, and adds a line to `changes` for the user."""

    settings: RobotSpec
    spec: mujoco.MjSpec
    changes: list[str]
    is_urdf: bool = False  # or a built-in, which gets the same contacts
    keyframe: int | None = None  # the one that gives the default pose
    guesses: dict[str, list[str]] = field(default_factory=dict)  # see `Robot`
    speeds: dict[str, float] = field(default_factory=dict)  # the file's limits, by joint
    mesh_files: dict[str, str] = field(default_factory=dict)  # as written, by the mesh's name
    visuals: list[VisualMesh] = field(default_factory=list)

    def build(
        self,
        properties: RobotProperties,
        model: mujoco.MjModel,
        qpos: np.ndarray,
        tip: int | None = None,
    ) -> Robot:
        return Robot(
            self.settings, properties, self.spec, model, qpos, self.changes, tip, self.guesses
        )
