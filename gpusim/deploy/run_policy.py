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
    """Readings in; and out, for each joint, the position, velocity or torque of its `drive`."""

    def __init__(self, folder: Path, deploy: dict[str, Any]) -> None:
        self.deploy = deploy
        self.session = onnxruntime.InferenceSession(folder / "policy.onnx")
        self.memory = {
            k: np.zeros(shape, np.float32) for k, shape in deploy["recurrent_state"].items()
        }
        self.frames: deque[np.ndarray] = deque(maxlen=deploy["observation"]["history"])
        self.action = np.zeros(deploy["num_actions"])

    def __call__(self, readings: dict[str, Any]) -> np.ndarray:
        layout, limit = self.deploy["observation"], self.deploy["action_limit"]
        readings = readings | {"last_action": self.action}
        frame = np.concatenate([observe(term, readings) for term in layout["terms"]])
        self.frames.extend([frame] * (1 if self.frames else layout["history"]))
        obs = np.concatenate(self.frames)[None].astype(np.float32)
        action, *memory = self.session.run(None, {"obs": obs, **self.memory})
        self.memory = dict(zip(self.memory, memory, strict=True))
        self.action = action[0].clip(-limit, limit)
        return self.targets(readings["joint_pos"] + self.deploy["default_pose"])

    def targets(self, joint_pos: np.ndarray) -> np.ndarray:
        """A joint that is in no group holds its default pose."""
        targets = np.array(self.deploy["default_pose"])
        for group in self.deploy["actions"]:
            joints = [self.deploy["joint_names"].index(name) for name in group["joints"]]
            start = joint_pos[joints] if group["relative"] else group["offset"]
            targets[joints] = start + self.action[slice(*group["columns"])] * group["scale"]
        return targets


def observe(term: dict[str, Any], readings: dict[str, Any]) -> np.ndarray:
    value = readings[term["func"]]
    if isinstance(value, dict):  # commands by their name, and IMUs by their site
        value = value[term["params"].get("site") or term["params"].get("name", "velocity")]
    return np.broadcast_to(value, term["size"]) * term["scale"]


class Sensors:
    """What the built-in observation terms read, on flat ground."""

    def __init__(self, model: mujoco.MjModel, deploy: dict[str, Any]) -> None:
        self.model, self.deploy = model, deploy
        joints = [model.joint(name) for name in deploy["joint_names"]]
        self.qpos, self.qvel = [j.qposadr[0] for j in joints], [j.dofadr[0] for j in joints]
        self.feet = [model.body(name).id for name in deploy["feet"]]
        self.turning = np.isin(deploy["joint_names"], deploy["wheels"])
        self.air_time, self.contact_time = np.zeros((2, len(self.feet)))
        self.loaded, self.was_loaded, self.touched = np.zeros((3, len(self.feet)), bool)
        terms = deploy["observation"]["terms"]
        self.sites = {term["params"]["site"] for term in terms if term["func"] == "imu"}
        self.velocities: dict[str | None, np.ndarray] = {}  # a step ago, by site; None: the base

    def after_substep(self, data: mujoco.MjData) -> None:
        """Note which feet the ground pushes with over 1 N."""
        forces, force = np.zeros((self.model.nbody, 3)), np.zeros(6)
        for i, contact in enumerate(data.contact):
            bodies = self.model.geom_bodyid[contact.geom]
            if not self.model.body_weldid[bodies].all():
                mujoco.mj_contactForce(self.model, data, i, force)
                forces[bodies] += np.outer([-1, 1], force[:3] @ contact.frame.reshape(3, 3))
        self.loaded = np.linalg.norm(forces[self.feet], axis=1) > 1.0
        self.touched = self.touched | self.loaded

    def acceleration(self, site: str | None, velocity: np.ndarray) -> np.ndarray:
        change = velocity - self.velocities.get(site, velocity)
        self.velocities[site] = velocity.copy()
        return change / self.deploy["control_period"] - self.model.opt.gravity

    def imu(self, data: mujoco.MjData, site: str) -> np.ndarray:
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            stage(self.model, data)
        velocity, kind = np.zeros(6), mujoco.mjtObj.mjOBJ_SITE
        mujoco.mj_objectVelocity(self.model, data, kind, self.model.site(site).id, velocity, 0)
        vectors = np.array([velocity[:3], [0, 0, -1], self.acceleration(site, velocity[3:])])
        return (vectors @ data.site(site).xmat.reshape(3, 3)).ravel()

    def __call__(self, data: mujoco.MjData) -> dict[str, Any]:
        dt, rotation = self.deploy["control_period"], np.zeros((3, 3))
        mujoco.mju_quat2Mat(rotation.reshape(9), data.qpos[3:7])
        contact = 1.0 * (self.loaded | self.touched & ~self.was_loaded)
        self.was_loaded, self.touched = self.loaded, np.zeros_like(self.touched)
        if data.time:
            self.air_time = (self.air_time + dt) * (1 - contact)
            self.contact_time = (self.contact_time + dt) * contact
        return {
            "base_lin_vel": data.qvel[:3] @ rotation,
            "base_ang_vel": data.qvel[3:6],
            "gravity": -rotation[2],
            "accelerometer": self.acceleration(None, data.qvel[:3]) @ rotation,
            "imu": {site: self.imu(data, site) for site in self.sites},
            "joint_pos": (data.qpos[self.qpos] - self.deploy["default_pose"]) * ~self.turning,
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
    for name, drive, kp, kd, limits in zip(
        *(deploy[key] for key in ("joint_names", "drive", "kp", "kd", "torque_range")), strict=True
    ):
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=kp, kv=kd)
        servo.gainprm[0] = {"position": kp, "velocity": kd, "torque": 1.0}[drive]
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
        readings["command"] = deploy["commands"] | {"velocity": command}
        if fell := bool(
            -readings["gravity"][2] < np.cos(deploy["max_tilt"])
            or data.qpos[2] < deploy["min_height"]
        ):
            break
        data.ctrl = controller(readings).clip(low, high)
        for _ in range(deploy["substeps"]):
            mujoco.mj_step(model, data)
            sensors.after_substep(data)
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
