"""`params/deploy.yaml` and `exported/policy.onnx`.

The controller computes the observation terms that deploy.yaml names. It lays them out term by term,
each with its frames from oldest to newest, and gives them to the network as one input of fixed
shape. The network here turns that into gpusim's layout, frame by frame.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.config import to_yaml
from gpusim.deploy import check
from gpusim.deploy.onnx_policy import PolicyFunction
from gpusim.deploy.recording import Recording
from gpusim.deploy.tape import take
from gpusim.deploy.unitree.motors import UNUSED, find_motors
from gpusim.deploy.unitree.terms import match_terms
from gpusim.env.kinds.actions import ACTION_LIMIT
from gpusim.errors import GpusimError, notice
from gpusim.files import write_bytes
from gpusim.robots.names import listing
from gpusim.runtime.onnx_files import open_session, to_onnx

UNITREE_VERSION = 2
_CLOCK_LEAD = 2  # steps: the controller's clock ticks at its reset, and again before it is read
_PER_JOINT = ("joint_pos_rel", "joint_vel_rel", "last_action")
_SIZES = {"base_ang_vel": 3, "projected_gravity": 3, "velocity_commands": 3, "gait_phase": 2}


class UnitreeExport:
    """Making one refuses what the controller can't run. Calling it is the network."""

    def __init__(
        self, recording: Recording, network: PolicyFunction, joint_order: list[str] | None
    ) -> None:
        self._env, self._network = env, _ = recording.env, network
        if not env.robot.floating or (env.robot.joints < 0).any():
            raise GpusimError("target=unitree needs a robot with a free base, and no tendons.")
        lacks = [f"the camera {name}" for name in network.images]
        lacks += ["a recurrent state (algo.rnn)"] * bool(network.recurrent_state)
        lacks += ["gravity compensation"] * bool(env.sim.model.body_gravcomp.any())
        upright = (env.robot.properties.up, env.robot.properties.forward) == ("z", "x")
        lacks += ["an IMU in the turned frame of robot.up and robot.forward"] * (not upright)
        self._terms = terms = match_terms(recording, lacks)
        self.motors = find_motors(env, joint_order)
        self._history = env.observer.groups["policy"].history
        kinds = [kind for kind, _ in terms.observations]
        kinds += ["last_action"] * ("gait_phase" in kinds)
        kinds += [*_PER_JOINT[:2]] * bool(self.motors.torso)
        self._sizes = {kind: _SIZES.get(kind, len(terms.columns)) for kind in kinds}

    @property
    def _joints(self) -> np.ndarray:
        """For each of the controller's joints, the env's."""
        return np.array([self._env.parts.joint_names.index(name) for name in self.motors.joints])

    def __call__(self, obs: Tensor) -> Tensor:
        history, terms = self._history, self._terms
        parts = obs[0].split([history * size for size in self._sizes.values()])
        frames = {kind: x.view(history, -1) for kind, x in zip(self._sizes, parts, strict=True)}
        if "gait_phase" in frames:
            frames["gait_phase"] = self._clock(frames["gait_phase"], frames["last_action"])
        if self.motors.torso:
            frames |= self._in_the_pelvis(frames, self.motors.torso)
        columns, places = np.array(terms.columns)[self._joints], np.argsort(self._joints)
        acting = np.argsort(columns)[: self._env.actuators.size]  # the joint of each action
        orders = dict(zip(_PER_JOINT, (places, places, acting), strict=True))
        frames |= {kind: take(frames[kind], orders[kind]) for kind in orders if kind in frames}
        own = [frames[kind] * scale for kind, scale in terms.observations]
        [actions] = self._network(torch.cat(own, 1).view(1, -1))
        actions = torch.cat([actions.clamp(-ACTION_LIMIT, ACTION_LIMIT), torch.zeros(1, 1)], 1)
        return take(actions, columns)

    def _clock(self, clock: Tensor, last_action: Tensor) -> Tensor:
        """gpusim's, which starts at zero, with its first reading as its whole history."""
        ticks = list(clock.unbind())
        for frame in range(self._history - 1, 0, -1):  # no action yet: the frame before is padding
            unstarted = last_action[frame].abs().sum() == 0
            ticks[frame - 1] = torch.where(unstarted, ticks[frame], ticks[frame - 1])
        lead = math.tau * _CLOCK_LEAD * self._env.dt / self._terms.period
        sin, cos = math.sin(lead), math.cos(lead)
        return torch.stack(ticks) @ torch.tensor([[cos, sin], [-sin, cos]])

    def _in_the_pelvis(self, frames: dict[str, Tensor], torso: str) -> dict[str, Tensor]:
        """An IMU on a torso that is turned by q reads Rz(-q) g, and Rz(-q) w + (0, 0, dq/dt)."""
        column = self.motors.joints.index(torso)
        default = float(self._env.parts.default_pose[self._joints[column]])
        angle = frames["joint_pos_rel"][:, column] + default
        cos, sin, turned = angle.cos(), angle.sin(), {}
        rate = frames["joint_vel_rel"][:, column]
        rates = {"base_ang_vel": rate, "projected_gravity": torch.zeros(1)}
        for kind in filter(frames.__contains__, rates):
            x, y, z = frames[kind].unbind(1)
            turned[kind] = torch.stack([cos * x - sin * y, sin * x + cos * y, z - rates[kind]], 1)
        return turned

    @torch.no_grad()
    def write(self, deploy: dict[str, Any], out: Path) -> check.Verdict:
        """`deploy` is deploy.json, in the order of the motors. Returns the network's check."""
        example = torch.zeros(1, self._history * sum(self._sizes.values()))
        onnx = to_onnx(self, {"obs": example}, ["actions"], self._network.module)
        write_bytes(out / "exported/policy.onnx", onnx)
        write_bytes(out / "params/deploy.yaml", to_yaml(self._parameters(deploy)).encode())
        if held := [motor.name for motor in self.motors.held.values() if motor.name != UNUSED]:
            notice(
                f"the policy needs {listing(held, 3)} held still, where the robot has them. End"
                " FixStand.qs in the controller's config.yaml with `stand_pose` of deploy.yaml."
            )
        session, difference = open_session(onnx, threads=1), 0.0
        for obs in torch.randn(check.STEPS, *example.shape, generator=torch.Generator()):
            [found] = session.run(None, {"obs": obs.numpy()})
            difference = max(check.gap(found, self(obs).numpy()), difference)
        claim = "Unitree's network stays within {} of PyTorch's"
        return check.verdict(claim, difference, check.STEPS)

    def _parameters(self, deploy: dict[str, Any]) -> dict[str, Any]:
        motors, terms, limits = self.motors, self._terms, deploy["target_range"]
        # The controller reads gains by the motor's number, and not through `joint_ids_map`.
        by_motor = np.zeros((len(motors.numbers) + len(motors.held), 3))
        by_motor[motors.numbers] = np.transpose(
            [deploy[key] for key in ("kp", "kd", "default_pose")]
        )
        for number, motor in motors.held.items():
            by_motor[number] = *motor.gains, motor.position
        stiffness, damping, pose = by_motor.T.tolist()
        action = {
            "clip": [pair or [-1e9, 1e9] for pair in limits] if any(limits) else None,
            "joint_names": motors.joints,
            "joint_ids": None,
            "scale": [terms.scale[joint] for joint in self._joints],
            "offset": [terms.offset[joint] for joint in self._joints],
        }
        params = {
            "velocity_commands": {"command_name": "base_velocity"},
            "gait_phase": {"period": terms.period},
        }
        common = {"clip": None, "history_length": self._history}
        axes = ("lin_vel_x", "lin_vel_y", "ang_vel_z")
        ranges = dict(zip(axes, deploy["command_ranges"].get("velocity") or [], strict=False))
        return {
            "gpusim_version": UNITREE_VERSION,
            "joint_ids_map": motors.numbers,
            "step_dt": self._env.dt,
            "stiffness": stiffness,
            "damping": damping,
            "stand_pose": pose,
            "held_motors": list(motors.held),
            "default_joint_pos": deploy["default_pose"],
            "commands": {"base_velocity": {"ranges": ranges}} if ranges else {},
            "actions": {"JointPositionAction": action},
            "observations": {
                kind: {"params": params.get(kind, {}), "scale": [1.0] * size, **common}
                for kind, size in self._sizes.items()
            },
        }
