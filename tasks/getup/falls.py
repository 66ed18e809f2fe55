"""Where an episode starts: on the ground, as a fall has left the robot."""

import math

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.config import Count, Fraction
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.state.frames import rotation_matrix
from gpusim.errors import GpusimError
from gpusim.robots.editing import mujoco_warnings
from gpusim.robots.geometry import chain, lowest, servo_lengths, solid_geoms
from gpusim.tasks.getup.posture import LEVEL

_DROP_HEIGHT = 0.1  # m under the robot's lowest point
_SETTLING_TIME = 0.8  # s; twice that for a biped, which topples after it has landed
_INCREMENT = 0.15  # rad between two checks for self-contact


def reachable(
    model: mujoco.MjModel, data: mujoco.MjData, start: np.ndarray, goal: np.ndarray
) -> np.ndarray:
    """The qpos that the joints come to on their way from `start` to `goal`.

    When two bodies meet, the joints between them stop and the others go on. A pose that is simply
    drawn may have a leg on the far side of the trunk, where no fall could put it or bring it back.
    """

    def touching(qpos: np.ndarray) -> set[tuple[int, int]]:
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        pairs = model.geom_bodyid[data.contact.geom[data.contact.dist < 0]].tolist()
        return {(a, b) for a, b in pairs if model.body_rootid[a] == model.body_rootid[b]}

    steps = max(math.ceil(np.abs(goal - start).max() / _INCREMENT), 1)
    qpos, step = start.copy(), (goal - start) / steps
    stopped = touching(start)  # pairs that overlap as the robot stands hold nothing back
    for _ in range(steps):
        while met := touching(qpos + step) - stopped:  # a joint that stops may be in another's way
            stopped |= met
            for a, b in met:
                step[model.jnt_qposadr[list({*chain(model, a)} ^ {*chain(model, b)})]] = 0.0
        qpos += step
    return qpos


class Falls:
    """Where C MuJoCo leaves the robot, after drops in random attitudes and poses.

    They follow the env's seed, so an evaluation meets other falls than training did.
    """

    def __init__(self, env: Env, count: int) -> None:
        model, random = env.robot.model, np.random.default_rng(env.seed)
        data, biped = mujoco.MjData(model), len(env.robot.feet) == 2
        starts = np.array([self._start(env, data, random) for _ in range(count)])
        if env.loops:
            closed = env.loops.close(env.memory.constant(starts), steps=8)
            starts = closed.cpu().numpy()
        seconds = _SETTLING_TIME * (2 if biped else 1)
        qpos = np.array([self._drop(env, data, start[: model.nq], seconds) for start in starts])
        ahead, _, up = rotation_matrix(torch.tensor(qpos[:, 3:7]))[:, 2].numpy().T  # axes' heights
        on_back = ahead > LEVEL if biped else up < -LEVEL
        # A quadruped is level on its belly too, where a biped would be sitting.
        lying = (up <= LEVEL) | ((qpos[:, 2] <= env.robot.min_height) & (not biped))
        others = lying & ~on_back
        if not on_back.any() or not others.any():
            raise GpusimError(
                f"of {count} drops, {on_back.sum()} left the robot on its back and {others.sum()}"
                " lying otherwise. Raise `drops`, and see that its trunk has collision shapes."
            )
        # The shapes don't depend on the seed, so all seeds share a kernel.
        self.qpos = env.memory.constant(np.vstack([qpos[on_back], qpos[others], qpos[~lying]]))
        self.counts = env.memory.constant([on_back.sum(), others.sum()])

    @staticmethod
    def _start(env: Env, data: mujoco.MjData, random: np.random.Generator) -> np.ndarray:
        model, parts, qpos = env.robot.model, env.parts, env.scene.qpos.copy()
        travel = (parts.limits - parts.default_pose).clip(-math.pi, math.pi)
        pose = parts.default_pose + random.uniform() ** 0.5 * random.uniform(*travel)
        goal = env.robot.qpos.copy()
        goal[model.jnt_qposadr[env.robot.joints[parts.actuator_ids]]] = pose
        qpos[7 : model.nq] = reachable(model, data, env.robot.qpos, goal)[7:]
        attitude = random.normal(size=4)
        qpos[3:7] = attitude / np.linalg.norm(attitude)
        return qpos

    @staticmethod
    def _drop(env: Env, data: mujoco.MjData, start: np.ndarray, seconds: float) -> np.ndarray:
        """NaN if it diverges."""
        model = env.robot.model
        mujoco.mj_resetData(model, data)
        data.qpos, data.ctrl = start, servo_lengths(model, start)
        mujoco.mj_kinematics(model, data)
        data.qpos[2] += _DROP_HEIGHT - lowest(model, data, solid_geoms(model))
        warnings: list[str] = []
        with mujoco_warnings(warnings.append):
            mujoco.mj_step(model, data, round(seconds / model.opt.timestep))
        return np.full(model.nq, np.nan) if warnings else np.concatenate([[0, 0], data.qpos[2:]])


@term("event", symmetric=True)
def fallen(
    env: Env, mask: Tensor, on_back: Fraction = 0.25, standing: Fraction = 0.0, drops: Count = 512
) -> None:
    """Start from a fall: on the back in the share `on_back` of episodes, else on side or belly.

    The poses come from `drops` drops in C MuJoCo. The share `standing` of the envs is left as it
    is.
    """
    falls = env.shared(Falls, drops)
    kind, which, spared = env.memory.uniform(3, 0.0, 1.0).unbind(1)
    backs, others = falls.counts
    row = torch.where(kind < on_back, which * backs, backs + which * others)
    qpos = env.state.qpos.clone()
    qpos[:, : falls.qpos.shape[1]] = falls.qpos[row.minimum(backs + others - 1).long()]
    qpos[:, :3] += env.ground.origin
    env.write_state(mask & (spared >= standing), qpos, torch.zeros_like(env.state.qvel))
