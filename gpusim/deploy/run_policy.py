"""Drive a robot in plain C MuJoCo from the files of an export, and nothing else.

    python run_policy.py FOLDER --command 0.5 0 0 --seconds 10

It needs mujoco, numpy and onnxruntime. For a real robot, keep `Controller` and replace `Sensors`.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import onnxruntime


class Controller:
    """Readings in; and out, for each joint, the position, velocity or torque of its `drive`."""

    def __init__(self, folder: Path) -> None:
        self.session = onnxruntime.InferenceSession(folder / "controller.onnx")
        self.shapes = {each.name: each.shape for each in self.session.get_inputs()}
        self.state = np.zeros(self.shapes.pop("state"), np.float32)

    def __call__(self, readings: dict[str, Any]) -> np.ndarray:
        inputs = {
            name: np.asarray(readings[name], np.float32).reshape(shape)
            for name, shape in self.shapes.items()
        }
        targets, self.state = self.session.run(
            ["targets", "next_state"], inputs | {"state": self.state}
        )
        return targets[0]


class Motors:
    """The actuator models of the training. A real robot has its real motors instead."""

    def __init__(self, folder: Path) -> None:
        self.session = onnxruntime.InferenceSession(folder / "actuators.onnx")
        self.state = np.zeros(self.session.get_inputs()[-1].shape, np.float32)

    def __call__(self, model: mujoco.MjModel, data: mujoco.MjData, targets: np.ndarray) -> None:
        """Set the controls and the torques' ranges for one substep."""
        joints = model.actuator_trnid[:, 0]
        pos, vel = data.qpos[model.jnt_qposadr[joints]], data.qvel[model.jnt_dofadr[joints]]
        given = {"joint_pos": pos, "joint_vel": vel, "targets": targets}
        inputs = {name: x[None].astype(np.float32) for name, x in given.items()}
        [data.ctrl], low, high, self.state = self.session.run(None, inputs | {"state": self.state})
        model.actuator_forcerange = np.concatenate([low, high]).T


class Sensors:
    """The controller's readings, on flat ground."""

    def __init__(self, model: mujoco.MjModel, deploy: dict[str, Any]) -> None:
        self.model, self.deploy, self.inputs = model, deploy, deploy["controller"]["inputs"]
        joints = [model.joint(name) for name in deploy["joint_names"]]
        self.qpos, self.qvel = [j.qposadr[0] for j in joints], [j.dofadr[0] for j in joints]
        self.pulled = [model.joint(name).qposadr[0] for name in deploy["tendon_joints"]]
        self.feet = [model.body(name).id for name in deploy.get("feet", [])]
        self.loaded, self.was_loaded, self.touched = np.zeros((3, len(self.feet)), bool)
        self.velocities: dict[str | None, np.ndarray] = {}  # a step ago, by site; None: the base

    def after_substep(self, data: mujoco.MjData) -> None:
        """Note which feet the ground pushes with over 1 N."""
        forces, force = np.zeros((self.model.nbody, 3)), np.zeros(6)
        for i, contact in enumerate(data.contact if "foot_contact" in self.inputs else ()):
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

    def base(self, data: mujoco.MjData) -> dict[str, Any]:
        rotation, height = np.zeros((3, 3)), data.qpos[2] - self.deploy["floor"]
        mujoco.mju_quat2Mat(rotation.reshape(9), data.qpos[3:7])
        level = np.clip(height - self.deploy["standing_qpos"][2], -1, 1)
        return {
            "base_quat": data.qpos[3:7],
            "base_ang_vel": data.qvel[3:6],
            "accelerometer": self.acceleration(None, data.qvel[:3]) @ rotation,
            "base_lin_vel": data.qvel[:3] @ rotation,
            "base_pos": data.qpos[:3],
            "base_height": height,
            "tilt": np.arccos(rotation[2, 2].clip(-1, 1)),
        } | {k: np.full(n, level) for k, n in self.inputs.items() if k.startswith("height_scan")}

    def objects(self, data: mujoco.MjData) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for joint in np.flatnonzero(self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE):
            name, own = self.model.body(self.model.jnt_bodyid[joint]).name, data.joint(joint)
            found |= {f"pose_{name}": own.qpos, f"velocity_{name}": own.qvel}
        return found

    def __call__(self, data: mujoco.MjData) -> dict[str, Any]:
        contact = self.loaded | self.touched & ~self.was_loaded
        self.was_loaded, self.touched = self.loaded, np.zeros_like(self.touched)
        return {
            "joint_pos": data.qpos[self.qpos],
            "joint_vel": data.qvel[self.qvel],
            "tendon_joint_pos": data.qpos[self.pulled],
            "torque": data.actuator_force[: len(self.qpos)],
            "foot_contact": contact,
            "qpos": data.qpos,
            "qvel": data.qvel,
            **self.objects(data),
            **(self.base(data) if self.deploy["floating"] else {}),
            **{name: self.imu(data, name[4:]) for name in self.inputs if name.startswith("imu_")},
        }


def build_model(deploy: dict[str, Any]) -> mujoco.MjModel:
    """The stored model has no actuators: the servos are made from the listed gains."""
    spec = mujoco.MjSpec.from_string(deploy["mjcf"])
    keys = ("joint_names", "drive", "kp", "kd", "joint_damping", "torque_range")
    on_tendons = deploy["tendon_servos"] | {"joint_names": deploy["tendons"]}
    servos = zip(*(deploy[key] + on_tendons[key] for key in keys), strict=True)
    for i, (name, drive, kp, kd, on_joint, limits) in enumerate(servos):
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_TENDON)
        if i < len(deploy["joint_names"]):
            servo.trntype = mujoco.mjtTrn.mjTRN_JOINT
            spec.joint(name).damping[0] += on_joint  # this part of kd was trained as the joint's
        servo.set_to_position(kp=kp, kv=kd - on_joint)
        servo.gainprm[0] = {"position": kp, "velocity": kd, "torque": 1.0}[drive]
        servo.gear[0] = 1.0
        servo.forcelimited, servo.forcerange = limits is not None, limits or [0, 0]
        servo.ctrllimited = False
    return spec.compile()


def compare_with_clip(path: np.ndarray, file: Path, sensors: Sensors) -> dict[str, Any]:
    """The joints' mean distance from the clip's, and whether the base sank far below it."""
    clip = np.load(file)["qpos"][1:, 0][: len(path)]
    path, deploy = path[: len(clip)], sensors.deploy
    fell = deploy["floating"] and (clip[:, 2] - path[:, 2]).max() > deploy["standing_qpos"][2] / 3
    error = np.abs(path[:, sensors.qpos] - clip[:, sensors.qpos]).mean()
    return {"fell": bool(fell), "joint_pos_error": float(error)}


def drive(
    folder: Path, command: list[float] | None, seconds: float | None, qpos: list[float] | None
) -> dict[str, Any]:
    deploy = json.loads((folder / "deploy.json").read_text(encoding="utf-8"))
    motion = deploy.get("motion")
    seconds = seconds or (motion["seconds"] if motion else 10.0)
    model = build_model(deploy)
    data = mujoco.MjData(model)
    data.qpos, data.qvel = qpos or deploy["start"]["qpos"], deploy["start"]["qvel"]
    sensors, controller = Sensors(model, deploy), Controller(folder)
    motors = Motors(folder) if deploy["actuator_models"] else None
    commands = {f"command_{name}": value for name, value in deploy["commands"].items()}
    commands["command"] = command = command or deploy["commands"].get("velocity")
    walks = command is not None and "max_tilt" in deploy
    errors, path, fell = [], [], False
    for _ in range(round(seconds / deploy["control_period"])):
        now = sensors(data)
        if walks:
            errors.append(np.linalg.norm(now["base_lin_vel"][:2] - commands["command"][:2]))
            if fell := now["tilt"] > deploy["max_tilt"] or data.qpos[2] < deploy["min_height"]:
                break
        data.ctrl = targets = controller(now | commands)
        for _ in range(deploy["substeps"]):
            if motors:
                motors(model, data, targets)
            mujoco.mj_step(model, data)
            sensors.after_substep(data)
        path.append(data.qpos.tolist())
    walk = {"fell": bool(fell), "lin_vel_error": float(np.mean(errors))} if walks else {}
    if motion:
        walk = compare_with_clip(np.array(path), folder / motion["file"], sensors)
    joint_pos = [[row[i] for i in sensors.qpos] for row in path]
    return walk | {"seconds": round(data.time, 6), "qpos": path, "joint_pos": joint_pos}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--command", type=float, nargs=3, help="vx vy yaw rate")
    parser.add_argument("--seconds", type=float, help="10, or the length of the clip to imitate")
    parser.add_argument("--qpos", type=json.loads, help="the state to start from, as a JSON list")
    parser.add_argument("--trace", action="store_true", help="also print the state at each step")
    args = parser.parse_args()
    result = drive(args.folder, args.command, args.seconds, args.qpos)
    hidden = () if args.trace else ("qpos", "joint_pos")
    print(json.dumps({key: value for key, value in result.items() if key not in hidden}))
