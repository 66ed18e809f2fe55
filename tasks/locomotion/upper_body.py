"""What isn't a leg: a humanoid's arms, waist and neck, or a quadruped's arm."""

import numpy as np
from torch import Tensor

from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.state.frames import to_local
from gpusim.physics.model import HINGE
from gpusim.robots.geometry import at_qpos, chain
from gpusim.tasks.common.rewards import sum_of_squares

_ACROSS = 0.8  # of a shoulder's axis lies along y
_OFF_CENTRE = 0.05  # standing heights from the middle, which tells a shoulder from a neck


class UpperBody:
    """The columns of its joints, and for each the sign with which it swings, or zero."""

    def __init__(self, env: Env) -> None:
        robot, model = env.robot, env.robot.model
        data, joints = at_qpos(model, robot.qpos), robot.joints[env.parts.actuator_ids]
        own = [set(chain(model, foot)) for foot in robot.feet]
        # Joints that all legs hang from are a waist, where the base is the chest.
        legs = set.union(*own) - (set.intersection(*own) if len(own) > 1 else set())
        self.columns = [column for column, joint in enumerate(joints) if joint not in legs]
        self.signs = np.zeros(len(self.columns))
        shoulders: set[int] = set()
        for k, joint in enumerate(joints[self.columns] if len(own) == 2 else []):
            across, side = data.xaxis[joint, 1], data.xanchor[joint, 1] / env.gait.height
            is_first = not shoulders.intersection(chain(model, model.jnt_bodyid[joint]))
            swings = model.jnt_type[joint] == HINGE and abs(across) > _ACROSS
            if swings and is_first and abs(side) > _OFF_CENTRE:
                shoulders.add(joint)
                self.signs[k] = np.sign(across * side)


@term("reward")
def upper_body(env: Env, swing: float = 0.9) -> Tensor:
    """The squared distance from the default pose of the joints that aren't in a leg.

    A biped's shoulders are to swing against the legs instead: each arm goes back by `swing` rad
    for every standing height that the foot on its side is ahead of the other.
    """
    upper, state = env.shared(UpperBody), env.state
    offset = state.joint_offset[:, env.parts.index(upper.columns)]
    if upper.signs.any():
        feet, left = state.bodies_at(env.parts.feet).pos, env.gait.on_left.index(True)
        lead = to_local(state.base_rotation, feet[:, left] - feet[:, 1 - left])[:, :1]
        offset = offset - lead * (swing / env.gait.height) * env.constant(upper.signs)
    return sum_of_squares(offset)
