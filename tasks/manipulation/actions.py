"""An arm's actions: its tip's motion by differential inverse kinematics, and its gripper's opening.

An action of 1 moves the tip at `speed` m/s along one of the world's axes, or turns it at
`turn_rate` rad/s about one. The default speed is a third of the arm's length in a second.
"""

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.config import Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.kinds.actions import servo_gains
from gpusim.env.state.frames import to_world
from gpusim.env.state.loops import solve
from gpusim.errors import GpusimError
from gpusim.physics.model import HINGE, SLIDE
from gpusim.robots.geometry import at_qpos, chain
from gpusim.robots.robot import Gripper
from gpusim.tasks.common.actions import Joints, actuators_of
from gpusim.tasks.manipulation.reach import tip_frame

_LEVER = 0.1  # of the arm's length: a radian counts as much as this distance
_DAMPING = 0.01  # of the arm's length; it bounds the joints' motion near a singularity
_HOLD_RATE = 6.0  # 1/s at which an error of a held orientation decays
_POSTURE_RATE = 1.0  # 1/s at which a spare joint returns to the default pose


class DifferentialIk:
    """Damped least squares, dq = J^T (J J^T + damping^2)^-1 dx, from the measured pose.

    The targets lead the joints by what their servos lose to damping and to gravity. So an action
    is the same speed on stiff and soft servos, and at an action of zero the arm doesn't sink.
    """

    def __init__(self, env: Env, servos: tuple[int, ...]) -> None:
        self._env, model, robot = env, env.sim.model, env.robot
        tip_frame(env)
        path = chain(model, model.site_bodyid[robot.tip])
        own = [i for i in servos if robot.joints[i] in path]
        joints = robot.joints[own]
        bodies, is_hinge = model.jnt_bodyid[joints], model.jnt_type[joints] == HINGE
        if not own or ((model.body_jntnum[bodies] > 1) & is_hinge).any():
            raise GpusimError(
                "it needs driven joints between the base and the tip, and a body for each hinge."
                " Use func: relative_position."
            )
        self._joints, self._bodies = env.parts.index(own), env.parts.index(bodies)
        self._places = env.parts.index([servos.index(i) for i in own])
        self._held = robot.targets[list(servos)]
        self._axes, self._anchors = model.jnt_axis[joints], model.jnt_pos[joints]
        self._slides = (model.jnt_type[joints] == SLIDE)[:, None]
        self._kp, kd = servo_gains(env)[:, own]
        self._lead = np.maximum(kd / self._kp / env.dt + 0.5, 1.0)

        data = at_qpos(model, env.scene.qpos)
        self.rest = data.site_xmat[robot.tip].reshape(3, 3).copy()
        # Each link bears the weight of all that is on it, up to the next of these joints.
        self._mass, self._moment = np.zeros(len(own)), np.zeros((len(own), 3))
        for body in robot.bodies:
            if (link := int(np.isin(joints, chain(model, body)).sum()) - 1) >= 0:
                mass, frame = model.body_mass[body] * (1 - model.body_gravcomp[body]), bodies[link]
                self._mass[link] += mass
                arm = (data.xipos[body] - data.xpos[frame]) @ data.xmat[frame].reshape(3, 3)
                self._moment[link] += mass * arm
        weightless = model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
        self._gravity = model.opt.gravity * (not weightless)

    def targets(self, move: Tensor, turn: Tensor) -> Tensor:
        """For a step in which the tip is to move by (envs, 3) m and turn by (envs, 3) rad."""
        env, constant, length = self._env, self._env.constant, self._env.robot.length
        links, slides = env.state.bodies_at(self._bodies), constant(self._slides)
        axes = to_world(links.rotation, constant(self._axes))
        anchors = links.pos + to_world(links.rotation, constant(self._anchors))
        spins = axes * (1 - slides)
        swings = spins.cross(tip_frame(env).pos[:, None] - anchors, dim=2) + axes * slides
        jacobian = torch.cat([swings / length, spins * _LEVER], 2)  # (envs, joints, 6)
        goal = torch.cat([move / length, turn * _LEVER], 1)

        now = env.state.joint_pos[:, self._joints]
        low, high = (limit[self._joints] for limit in (env.parts.low, env.parts.high))
        pull = _POSTURE_RATE * env.dt * (len(self._kp) > 6)
        posture = pull * (env.parts.standing[self._joints] - now)
        goal = goal - (jacobian * posture[..., None]).sum(1)
        wanted = now + posture + _least_squares(jacobian, goal)
        # A joint stops at its limit, and the others make up for it.
        excess, free = wanted - wanted.clamp(low, high), (low < wanted) & (wanted < high)
        missing = (jacobian * excess[..., None]).sum(1)
        wanted = wanted - excess + _least_squares(jacobian * free[..., None], missing)

        moment = links.pos * constant(self._mass[:, None])
        moment = moment + to_world(links.rotation, constant(self._moment))
        beyond = torch.stack([moment[:, k:].sum(1) for k in range(len(self._kp))], 1)
        mass = constant(self._mass[::-1].cumsum()[::-1, None])
        raised = spins.cross(beyond - mass * anchors, dim=2) + mass * axes * slides
        sag = (raised * constant(self._gravity)).sum(2) / constant(self._kp)

        targets = torch.zeros_like(move[:, :1]) + constant(self._held)
        targets[:, self._places] = (
            now + (wanted.clamp(low, high) - now) * constant(self._lead) - sag
        )
        return targets


def _least_squares(jacobian: Tensor, goal: Tensor) -> Tensor:
    matrix = (jacobian[..., None] * jacobian[:, :, None]).sum(1)
    return (jacobian * solve(matrix, goal, _DAMPING**2)[:, None]).sum(2)


def _ik(env: Env, joints: Joints) -> DifferentialIk:
    return env.shared(DifferentialIk, tuple(actuators_of(env, joints)))


def _move(env: Env, action: Tensor, speed: Positive | None) -> Tensor:
    return action[:, :3].clamp(-1, 1) * (env.robot.length / 3 if speed is None else speed) * env.dt


def _held(env: Env, error: Tensor) -> Tensor:
    return error * min(_HOLD_RATE * env.dt, 0.5)


@term("action", drive="position", size=6)
def tip_pose(
    env: Env,
    action: Tensor,
    joints: Joints = None,
    speed: Positive | None = None,
    turn_rate: Positive = 2.0,
) -> Tensor:
    """Six numbers: the tip's linear velocity and then its angular one, in the world's axes."""
    turn = action[:, 3:].clamp(-1, 1) * turn_rate * env.dt
    return _ik(env, joints).targets(_move(env, action, speed), turn)


@term("action", drive="position", size=3)
def tip_position(
    env: Env, action: Tensor, joints: Joints = None, speed: Positive | None = None
) -> Tensor:
    """Three numbers: the tip's velocity. It keeps the orientation of the default pose."""
    ik = _ik(env, joints)
    now = tip_frame(env).rotation
    error = now.cross(env.constant(ik.rest).expand_as(now), dim=1).sum(2) / 2
    return ik.targets(_move(env, action, speed), _held(env, error))


@term("action", drive="position", size=4)
def tip_position_yaw(
    env: Env,
    action: Tensor,
    joints: Joints = None,
    speed: Positive | None = None,
    turn_rate: Positive = 2.0,
) -> Tensor:
    """Four numbers: the tip's velocity, and its turn about the vertical. It keeps its tilt."""
    ik = _ik(env, joints)
    x, y, _ = to_world(tip_frame(env).rotation, env.constant(ik.rest[2])).unbind(1)
    yaw = action[:, 3].clamp(-1, 1) * turn_rate * env.dt
    turn = torch.stack([_held(env, y), _held(env, -x), yaw], 1)
    return ik.targets(_move(env, action, speed), turn)


def gripper_of(env: Env) -> Gripper:
    if env.robot.gripper is None:
        raise GpusimError("import hasn't looked for a gripper. Set task.kind=gripper.")
    return env.robot.gripper


@term("action", drive="position", size=1, gripper=True)
def gripper(env: Env, action: Tensor, scale: Positive = 1.0) -> Tensor:
    """One number for all its servos. It closes where `scale` times this is -1, and opens at 1."""
    closed, opened = gripper_of(env).targets
    share = ((scale * action).clamp(-1, 1) + 1) / 2
    return env.constant(closed) + env.constant(opened - closed) * share


@term("observation", columns="other", measured=True)
def gripper_opening(env: Env) -> Tensor:
    """One number, from 0 when it is closed to 1 when it is open, as its joints' encoders read."""
    own = gripper_of(env)
    closed, opened = own.positions
    now = env.state.qpos[:, env.parts.index(env.sim.model.jnt_qposadr[own.joints])]
    return ((now - env.constant(closed)) / env.constant(opened - closed)).mean(1, keepdim=True)


@term("observation", columns="other", measured=True)
def tendon_joint_pos(env: Env) -> Tensor:
    """The positions of the joints that only a tendon's servo moves, which `joint_pos` lacks."""
    return env.state.tendon_joint_pos
