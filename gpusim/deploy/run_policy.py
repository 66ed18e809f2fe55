"""Drive a robot in plain C MuJoCo from `policy.onnx` and `deploy.json`, and nothing else.

    python run_policy.py FOLDER --command 0.5 0 0 --seconds 10

It needs mujoco, numpy and onnxruntime. For a real robot, keep `Controller` and replace `Sensors`.
"""

import argparse
import json
from collections import deque
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import onnxruntime


class Controller:
    """Readings in, joint position targets out."""

    def __init__(self, folder: Path, deploy: dict[str, Any]) -> None:
        self.deploy = deploy
        self.session = onnxruntime.InferenceSession(folder / "policy.onnx")
        self.memory = {
            k: np.zeros(shape, np.float32) for k, shape in deploy["recurrent_state"].items()
        }
        self.frames: deque[np.ndarray] = deque(maxlen=deploy["observation"]["history"])
        self.action = np.zeros(len(deploy["joint_names"]))

    def __call__(self, readings: dict[str, Any]) -> np.ndarray:
        layout, limit = self.deploy["observation"], self.deploy["action_limit"]
        readings = readings | {"last_action": self.action}
        frame = np.concatenate(
            [np.broadcast_to(readings[t["func"]], t["size"]) * t["scale"] for t in layout["terms"]]
        )
        self.frames.extend([frame] * (1 if self.frames else layout["history"]))
        obs = np.concatenate(self.frames)[None].astype(np.float32)
        action, *memory = self.session.run(None, {"obs": obs, **self.memory})
        self.memory = dict(zip(self.memory, memory, strict=True))
        self.action = action[0].clip(-limit, limit)
        return self.deploy["default_pose"] + self.action * self.deploy["action_scale"]


class Sensors:
    """What the built-in observation terms read, on flat ground."""

    def __init__(self, model: mujoco.MjModel, deploy: dict[str, Any]) -> None:
        self.model, self.deploy = model, deploy
        joints = [model.joint(name) for name in deploy["joint_names"]]
        self.qpos, self.qvel = [j.qposadr[0] for j in joints], [j.dofadr[0] for j in joints]
        self.feet = [model.body(name).id for name in deploy["feet"]]
        self.air_time, self.contact_time = np.zeros((2, len(self.feet)))
        self.velocity: np.ndarray | None = None

    def __call__(self, data: mujoco.MjData) -> dict[str, Any]:
        dt, rotation = self.deploy["control_period"], np.zeros((3, 3))
        mujoco.mju_quat2Mat(rotation.reshape(9), data.qpos[3:7])
        contact, acceleration = np.zeros(len(self.feet)), np.zeros(3)
        if self.velocity is not None:
            mujoco.mj_rnePostConstraint(self.model, data)
            contact = 1.0 * (np.linalg.norm(data.cfrc_ext[self.feet, 3:], axis=1) > 1.0)
            self.air_time = (self.air_time + dt) * (1 - contact)
            self.contact_time = (self.contact_time + dt) * contact
            acceleration = (data.qvel[:3] - self.velocity) / dt
        self.velocity = data.qvel[:3].copy()
        return {
            "base_lin_vel": data.qvel[:3] @ rotation,
            "base_ang_vel": data.qvel[3:6],
            "gravity": -rotation[2],
            "accelerometer": (acceleration - self.model.opt.gravity) @ rotation,
            "joint_pos": data.qpos[self.qpos] - self.deploy["default_pose"],
            "joint_vel": data.qvel[self.qvel],
            "base_height": data.qpos[2],
            "height_scan": np.clip(data.qpos[2] - self.deploy["standing_qpos"][2], -1, 1),
            "foot_contact": contact,
            "air_time": self.air_time,
            "contact_time": self.contact_time.clip(max=1.0),
        }


def build_model(deploy: dict[str, Any]) -> mujoco.MjModel:
    """The stored model has no actuators: the servos are made from the listed gains."""
    spec = mujoco.MjSpec.from_string(deploy["mjcf"])
    for name, kp, kd, limits in zip(
        *(deploy[key] for key in ("joint_names", "kp", "kd", "torque_range")), strict=True
    ):
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=kp, kv=kd)
        servo.gear[0] = 1.0
        servo.forcelimited, servo.forcerange = limits is not None, limits or [0, 0]
        servo.ctrllimited = False
    return spec.compile()


def drive(
    folder: Path, command: list[float], seconds: float, qpos: list[float] | None
) -> dict[str, Any]:
    deploy = json.loads((folder / "deploy.json").read_text(encoding="utf-8"))
    model = build_model(deploy)
    data = mujoco.MjData(model)
    data.qpos = qpos or deploy["standing_qpos"]
    sensors, controller = Sensors(model, deploy), Controller(folder, deploy)
    low, high = np.array([limits or [-np.inf, np.inf] for limits in deploy["target_range"]]).T
    errors, joint_pos, fell = [], [], False
    for _ in range(round(seconds / deploy["control_period"])):
        readings = sensors(data)
        readings["command"] = command
        if fell := bool(
            -readings["gravity"][2] < np.cos(deploy["max_tilt"])
            or data.qpos[2] < deploy["min_height"]
        ):
            break
        data.ctrl = controller(readings).clip(low, high)
        mujoco.mj_step(model, data, deploy["substeps"])
        errors.append(np.linalg.norm(readings["base_lin_vel"][:2] - command[:2]))
        joint_pos.append(data.qpos[sensors.qpos].tolist())
    return {"fell": fell, "lin_vel_error": float(np.mean(errors)), "joint_pos": joint_pos}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--command", type=float, nargs=3, default=[0.5, 0, 0], help="vx vy yaw rate"
    )
    parser.add_argument("--seconds", type=float, default=10.0)
    parser.add_argument("--qpos", type=json.loads, help="the state to start from, as a JSON list")
    parser.add_argument("--trace", action="store_true", help="also print the joints' positions")
    args = parser.parse_args()
    result = drive(args.folder, args.command, args.seconds, args.qpos)
    print(json.dumps({k: v for k, v in result.items() if args.trace or k != "joint_pos"}))
