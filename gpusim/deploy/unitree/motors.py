"""The motors of Unitree's robots, by their numbers in its SDK, and where their IMUs are.

The numbers and holding gains are those of unitree_rl_lab, and for the H1-2 of unitree_rl_gym.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpusim.env.env import Env
from gpusim.env.kinds.actions import servo_gains
from gpusim.errors import GpusimError, notice
from gpusim.robots.names import listing

Gains = tuple[float, float]  # kp and kd

UNUSED = "unused"  # in `joint_order`, a motor that the model doesn't have
_SIDES = ("left", "right")
_SHOULDER = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw")
_FOREARM = ("elbow", "wrist_roll", "wrist_pitch", "wrist_yaw")
_SHIN = ("knee", "ankle_pitch", "ankle_roll")
_OLDER_NAMES = {"elbow_pitch": "elbow", "elbow_roll": "wrist_roll"}  # of the H1-2


def _limbs(
    sides: Sequence[str], parts: Sequence[str], gains: Sequence[Gains] = ()
) -> dict[str, Gains | None]:
    own = dict.fromkeys(parts) | dict(zip(parts, gains, strict=False))
    return {f"{side}_{part}": own[part] for side in sides for part in parts}


# Each motor in order, with the gains that hold it if a model may leave it out.
_ROBOTS: dict[str, dict[str, Gains | None]] = {
    "go2": _limbs(("FR", "FL", "RR", "RL"), ("hip", "thigh", "calf")),
    "g1": {
        **_limbs(_SIDES, ("hip_pitch", "hip_roll", "hip_yaw", *_SHIN)),
        **_limbs(["waist"], ("yaw", "roll", "pitch"), [(200, 5)] * 3),
        **_limbs(_SIDES, _SHOULDER + _FOREARM, [(40, 10)] * 7),
    },
    "h1": {
        **_limbs(_SIDES[::-1], ("hip_roll", "hip_pitch", "knee")),
        "torso": (200, 5),
        **_limbs(_SIDES, ["hip_yaw"]),
        UNUSED: (0, 0),
        **_limbs(_SIDES, ["ankle"]),
        **_limbs(_SIDES[::-1], (*_SHOULDER, "elbow"), [(100, 2)] + [(50, 2)] * 3),
    },
    "h1_2": {
        **_limbs(_SIDES, ("hip_yaw", "hip_pitch", "hip_roll", *_SHIN)),
        "torso": (300, 3),
        **_limbs(_SIDES, _SHOULDER + _FOREARM, [(120, 2)] * 3 + [(80, 1)] * 4),
    },
}
# Unitree's files weld a motor at zero. gpusim's own `g1` has its arms bent.
_ARMS_OF_BUILT_IN_G1 = {
    **dict.fromkeys(["left_shoulder_pitch", "right_shoulder_pitch", "left_shoulder_roll"], 0.2),
    **{"right_shoulder_roll": -0.2, "left_elbow": 0.9, "right_elbow": 0.9},
}


@dataclass(frozen=True)
class HeldMotor:
    """One that the model lacks or welds."""

    name: str
    gains: Gains
    position: float = 0.0


@dataclass(frozen=True)
class MotorLayout:
    joints: list[str]  # the driven ones, in the order of their motors
    numbers: list[int]  # of those motors
    held: dict[int, HeldMotor]  # the others, by their numbers
    torso: str | None = None  # the driven joint between the base and the IMU


def find_motors(env: Env, given: list[str] | None) -> MotorLayout:
    """`given` is `joint_order`, which only a robot that isn't known here needs."""
    own = {_plain(name): name for name in env.parts.joint_names}
    robot = next((robot for robot in _ROBOTS if _is(robot, list(own))), None)
    if robot is None:
        return _as_given(env, given)
    table, model = _ROBOTS[robot], env.robot.model
    joints = [own[name] for name in table if name in own]
    if given is not None and [name for name in given if name != UNUSED] != joints:
        raise GpusimError(
            f"joint_order isn't the order of a {robot}'s motors, which starts with"
            f" {listing(joints, 4)}. Leave it out: target=unitree knows this robot."
        )
    if robot not in f"{env.robot.spec.modelname} {env.config.robot.source}".lower():
        notice(f"the joints have the names of a {robot}, so this is for that controller.")
    every = [model.joint(joint).name for joint in range(model.njnt)]
    if loose := [name for name in every if _plain(name) in table and name not in joints]:
        raise GpusimError(
            f"the policy was trained with {listing(loose, 3)} swinging freely, and the robot has"
            " motors there. Add them to robot.joints, or weld them in the model."
        )
    pose = _ARMS_OF_BUILT_IN_G1 if env.robot.spec.modelname == "g1" and len(own) == 12 else {}
    numbers = [number for number, name in enumerate(table) if name in own]
    held = {
        number: HeldMotor(name, gains, pose.get(name, 0.0))
        for number, (name, gains) in enumerate(table.items())
        if gains and name not in own
    }
    return MotorLayout(joints, numbers, held, _checked_torso(env, own.get("torso")))


def _plain(name: str) -> str:
    side, _, part = name.removesuffix("_joint").partition("_")
    return "_".join(filter(None, [side, _OLDER_NAMES.get(part, part)]))


def _is(robot: str, own: list[str]) -> bool:
    """`own` is in the model's order: only that tells a G1's legs from an H1-2's."""
    table = _ROBOTS[robot]
    if not {name for name, gains in table.items() if not gains} <= set(own) <= set(table):
        return False
    return robot not in ("g1", "h1_2") or next(x for x in own if "left_hip" in x) == next(
        iter(table)
    )


def _as_given(env: Env, given: list[str] | None) -> MotorLayout:
    if given is None:
        raise GpusimError(
            "target=unitree knows the joints of the Go2, G1, H1 and H1-2 by Unitree's names, and"
            f" this robot drives {listing(env.parts.joint_names, 3)}. Give all of the SDK's motors"
            f" in order as joint_order=[...], with `{UNUSED}` for each that the model lacks."
        )
    kp, kd = (statistics.median(gains) for gains in servo_gains(env).tolist())
    numbers = [number for number, name in enumerate(given) if name != UNUSED]
    held = {k: HeldMotor(f"motor {k}", (kp, kd)) for k in range(len(given)) if k not in numbers}
    return MotorLayout([given[number] for number in numbers], numbers, held)


def _checked_torso(env: Env, name: str | None) -> str | None:
    if name is None:
        return None
    model = env.sim.model
    joint = model.joint(name)
    body = model.body(joint.bodyid[0])
    upright = np.allclose([*joint.axis, *body.quat, *joint.qpos0], [0, 0, 1, 1, 0, 0, 0, 0])
    if body.parentid[0] != env.robot.base or not upright:
        raise GpusimError(
            f"this robot's IMU is in its torso, so {name} must turn the torso about the z axis of"
            " the base, as in Unitree's model. Use that model, or weld the joint."
        )
    return name
