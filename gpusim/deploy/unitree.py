"""`export target=unitree`: the folder that the C++ controller of unitree_rl_lab loads.

That controller computes the observation terms that `params/deploy.yaml` names. It lays them out
term by term, each with its frames from oldest to newest, and gives them to `exported/policy.onnx`
as one input of fixed shape. The file here turns that into gpusim's layout, frame by frame.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from gpusim.config import to_yaml
from gpusim.deploy import check
from gpusim.deploy.description import function_name
from gpusim.deploy.joint_order import JointOrder, is_position_action
from gpusim.deploy.onnx_policy import Network, open_session, save_onnx
from gpusim.deploy.tape import take
from gpusim.env.env import Env
from gpusim.env.kinds.actions import ACTION_LIMIT
from gpusim.errors import GpusimError, notice
from gpusim.files import write_bytes
from gpusim.robots.names import listing

UNITREE_VERSION = 1
_TERMS = {  # gpusim's, and the controller's name for each
    "base_ang_vel": "base_ang_vel",
    "gravity": "projected_gravity",
    "command": "velocity_commands",
    "joint_pos": "joint_pos_rel",
    "joint_vel": "joint_vel_rel",
    "last_action": "last_action",
    "gait_clock": "gait_phase",
}
_CLOCK_LEAD = 2  # steps: the controller's clock ticks at its reset, and again before it is read
_SIDES = ("left", "right")
_G1_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
_G1_ARM = (
    *("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow"),
    *("wrist_roll", "wrist_pitch", "wrist_yaw"),
)
_MOTORS = {  # in the order of Unitree's SDK
    "go2": [
        f"{leg}_{part}_joint"
        for leg in ("FR", "FL", "RR", "RL")
        for part in ("hip", "thigh", "calf")
    ],
    "g1": [
        *(f"{side}_{part}_joint" for side in _SIDES for part in _G1_LEG),
        *(f"waist_{axis}_joint" for axis in ("yaw", "roll", "pitch")),
        *(f"{side}_{part}_joint" for side in _SIDES for part in _G1_ARM),
    ],
}


def sdk_order(env: Env, given: list[str] | None = None) -> list[str]:
    """The controller sets gains on its first motors, so those must be the driven ones."""
    own = env.parts.joint_names
    for robot, motors in _MOTORS.items():
        if set(own) == set(driven := motors[: max(len(own), 12)]):
            if given not in (None, driven):
                raise GpusimError(
                    f"joint_order isn't the order of a {robot}'s motors, which starts with"
                    f" {listing(driven, 4)}. Leave it out: target=unitree knows this robot."
                )
            if robot not in f"{env.robot.spec.modelname} {env.config.robot.source}".lower():
                notice(f"the joints have the names of a {robot}, so this is for that controller.")
            if rest := motors[len(own) :]:
                notice(
                    f"the controller will hold {listing(rest, 3)} at FixStand.qs of its"
                    " config.yaml. Set those to the pose in which your model has them welded."
                )
            return driven
    if given is None:
        raise GpusimError(
            "target=unitree knows the joints of the Go2 and the G1 by Unitree's names, and this"
            f" robot drives {listing(own, 3)}. Give the SDK's motors in order as joint_order=[...]."
        )
    return given


def require_supported(env: Env, policy: MLPModel) -> None:
    lacks, seen = [f"the camera {name}" for name in env.frame_stacks if name != "critic"], set()
    for name, term in env.terms.observations.get("policy", {}).items():
        function = function_name(term)
        steers = term.values.get("name") == "velocity" and _velocity_ranges(env)
        if function not in _TERMS or (function == "command" and not steers):
            lacks.append(f"the observation {name}" + f" ({function})" * (function != name))
        elif function in seen:
            lacks.append(f"a second {function} ({name})")
        seen.add(function)
    for name, action in env.terms.actions.items():
        if not is_position_action(action.function):
            lacks.append(f"the action {name} ({function_name(action)})")
    lacks += ["velocity targets for wheels"] * bool(env.robot.wheels)
    lacks += ["a recurrent state (algo.rnn)"] * policy.is_recurrent
    upright = env.robot.config.up in (None, "z") and env.robot.config.forward in (None, "x")
    lacks += ["an IMU in the turned frame of robot.up and robot.forward"] * (not upright)
    if lacks:
        raise GpusimError(
            f"Unitree's controller can't supply {', '.join(lacks)}. It has position targets and"
            f" {', '.join(_TERMS)}. Train task=sim2real, or export without target=unitree."
        )


def _velocity_ranges(env: Env) -> dict[str, Any] | None:
    term = env.terms.commands.get("velocity")
    if term is None or function_name(term) != "velocity":
        return None
    given = env.parameters(term)
    names = {"lin_vel_x": "forward", "lin_vel_y": "sideways", "ang_vel_z": "yaw_rate"}
    return {theirs: list(given[ours]) for theirs, ours in names.items()}


class _Policy(torch.nn.Module):
    """All of its joints are in the SDK's order. One that no action drives gets zero."""

    def __init__(self, env: Env, policy: MLPModel, order: JointOrder) -> None:
        super().__init__()
        group, count = env.observer.groups["policy"], len(order.joints)
        self.network, self.history, self._dt = Network(policy, env), group.history, env.dt
        self._motors = np.argsort(order.joints)  # of each of the env's joints
        self._acting = self._motors[[j for each in env.actuators.groups for j in each.actuators]]
        self.terms = {function_name(term): term for term in group.terms.values()}
        self.sizes = dict(zip(self.terms, group.sizes.values(), strict=True))
        if "last_action" in self.terms or "gait_clock" in self.terms:
            self.sizes["last_action"] = count
        clock = self.terms.get("gait_clock")
        self.period = (clock.values | env.parameters(clock))["period"] if clock else math.inf
        self._columns = np.full(count, len(self._acting))
        self._columns[self._acting] = np.arange(len(self._acting))

    def forward(self, obs: Tensor) -> Tensor:
        parts = obs[0].split([self.history * size for size in self.sizes.values()])
        frames = {name: x.view(self.history, -1) for name, x in zip(self.sizes, parts, strict=True)}
        if "gait_clock" in frames:
            frames["gait_clock"] = self._clock(frames["gait_clock"], frames["last_action"])
        places = {"joint_pos": self._motors, "joint_vel": self._motors, "last_action": self._acting}
        own = [take(frames[k], places[k]) if k in places else frames[k] for k in self.terms]
        [actions] = self.network(torch.cat(own, 1).view(1, -1))
        actions = torch.cat([actions.clamp(-ACTION_LIMIT, ACTION_LIMIT), torch.zeros(1, 1)], 1)
        return take(actions, self._columns)

    def _clock(self, clock: Tensor, last_action: Tensor) -> Tensor:
        """gpusim's, which starts at zero, with its first reading as its whole history."""
        ticks = list(clock.unbind())
        for frame in range(self.history - 1, 0, -1):  # no action yet: the frame before is padding
            unstarted = last_action[frame].abs().sum() == 0
            ticks[frame - 1] = torch.where(unstarted, ticks[frame], ticks[frame - 1])
        lead = math.tau * _CLOCK_LEAD * self._dt / self.period
        sin, cos = math.sin(lead), math.cos(lead)
        return torch.stack(ticks) @ torch.tensor([[cos, sin], [-sin, cos]])


def write(
    env: Env, policy: MLPModel, order: JointOrder, deploy: dict[str, Any], out: Path
) -> check.Verdict:
    """`deploy` is deploy.json, whose lists are in the SDK's order. Returns the network's check."""
    module = _Policy(env, policy, order)
    example = {"obs": torch.zeros(1, module.history * sum(module.sizes.values()))}
    onnx = save_onnx(module, example, ["actions"])
    write_bytes(out / "exported/policy.onnx", onnx)
    write_bytes(out / "params/deploy.yaml", to_yaml(_parameters(env, module, deploy)).encode())

    session, difference = open_session(onnx, threads=1), 0.0
    for obs in torch.randn(check.STEPS, *example["obs"].shape, generator=torch.Generator()):
        [found] = session.run(None, {"obs": obs.numpy()})
        difference = max(check.gap(found, module(obs).detach().numpy()), difference)
    return check.verdict("Unitree's network stays within {} of PyTorch's", difference, check.STEPS)


def _parameters(env: Env, module: _Policy, deploy: dict[str, Any]) -> dict[str, Any]:
    def observation(name: str, size: int) -> dict[str, Any]:
        scale = module.terms[name].scale if name in module.terms else 1.0
        params: dict[str, Any] = {"command_name": "base_velocity"} if name == "command" else {}
        params |= {"period": module.period} if name == "gait_clock" else {}
        frames = module.history
        return {"params": params, "clip": None, "scale": [scale] * size, "history_length": frames}

    limits, ranges = deploy["target_range"], _velocity_ranges(env)
    action = {
        "clip": [pair or [-1e9, 1e9] for pair in limits] if any(limits) else None,
        "joint_names": deploy["joint_names"],
        "joint_ids": None,
        "scale": deploy["action_scale"],
        "offset": deploy["default_pose"],
    }
    return {
        "gpusim_version": UNITREE_VERSION,
        "joint_ids_map": list(range(len(limits))),
        "step_dt": env.dt,
        "stiffness": deploy["kp"],
        "damping": deploy["kd"],
        "default_joint_pos": deploy["default_pose"],
        "commands": {"base_velocity": {"ranges": ranges}} if ranges else {},
        "actions": {"JointPositionAction": action},
        "observations": {_TERMS[name]: observation(name, n) for name, n in module.sizes.items()},
    }
