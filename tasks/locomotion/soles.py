"""Where each foot meets the ground. A foot body's origin can be far from there, as at a knee."""

from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.physics.coverage import enum_name
from gpusim.robots.geometry import at_pose, joint_positions, lowest, solid_geoms
from gpusim.robots.robot import Robot

# "Up", leaning four ways: the lowest point of a flat sole is then each of its corners in turn.
_LEANING = np.array([[x, y, 1.0] for x in (0.2, -0.2) for y in (0.2, -0.2)]) / np.sqrt(1.08)


@dataclass(frozen=True)
class Soles:
    """A ball at each of a sole's four corners; or one, if the feet are round or wheels."""

    centres: np.ndarray  # (feet, balls, 3), in the foot body's frame
    radii: np.ndarray  # (feet, balls); zero at a sharp corner
    places: np.ndarray  # (feet, 2): x and y from the base, when standing

    @staticmethod
    def of(robot: Robot) -> "Soles":
        model = robot.model
        data = at_pose(model, joint_positions(model, robot.qpos))
        points, radii = np.zeros((len(robot.feet), 4, 3)), np.zeros((len(robot.feet), 4))
        for k, corner in np.ndindex(radii.shape):
            up, geoms = _LEANING[corner], solid_geoms(model, [robot.feet[k]])
            geom = geoms[np.argmin([lowest(model, data, [g], up) for g in geoms])]
            axes = data.geom_xmat[geom].reshape(3, 3)
            point, radii[k, corner] = _lowest_ball(model, geom, up @ axes)
            points[k, corner] = data.geom_xpos[geom] + axes @ point
        for k in np.flatnonzero(robot.rolling):
            points[k], radii[k] = _wheel_ball(model, data, robot.feet[k], points[k].mean(0))
        if np.allclose(points, points[:, :1]):
            points, radii = points[:, :1], radii[:, :1]
        arms = points - data.xpos[robot.feet, None]
        centres = arms @ data.xmat[robot.feet].reshape(-1, 3, 3)
        return Soles(centres, radii, points.mean(1)[:, :2] - data.xpos[robot.base, :2])


def _wheel_ball(
    model: mujoco.MjModel, data: mujoco.MjData, wheel: int, tread: np.ndarray
) -> tuple[np.ndarray, float]:
    """Its centre in the world is on the axle, as a point of the tread would turn with the wheel."""
    joint = model.body_jntadr[model.body_weldid[wheel]]
    anchor, axle = data.xanchor[joint], data.xaxis[joint]
    hub = anchor + axle * ((tread - anchor) @ axle)
    return hub, hub[2] - lowest(model, data, solid_geoms(model, [wheel]))


def _lowest_ball(model: mujoco.MjModel, geom: int, up: np.ndarray) -> tuple[np.ndarray, float]:
    """Its centre and radius. All is in the geom's frame."""
    size = model.geom_size[geom]
    end = np.array([0.0, 0.0, -size[1] * np.sign(up[2])])
    match enum_name(mujoco.mjtGeom, model.geom_type[geom]):
        case "sphere":
            return np.zeros(3), size[0]
        case "capsule":
            return end, size[0]
        case "cylinder":
            across = up * [1, 1, 0]
            return end - size[0] * across / (np.linalg.norm(across) or 1.0), 0.0
        case "ellipsoid":
            return -(size**2) * up / np.linalg.norm(size * up), 0.0
        case "mesh" | "sdf":
            mesh = model.geom_dataid[geom]
            vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            return vertices[(vertices @ up).argmin()], 0.0
        case _:
            return -size * np.sign(up), 0.0
