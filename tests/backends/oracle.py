"""The Go1 in varied states, and what plain C MuJoCo makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

import mujoco
import numpy as np
import pytest
import torch

from gpusim.backends.simulator import Simulator
from gpusim.config.robot import RobotSpec
from gpusim.robots.load import load_robot
from gpusim.robots.robot import Robot

SUBSTEPS = 4


@cache
def go1() -> Robot:
    return load_robot(RobotSpec(source="go1"))


def needs(backend: str) -> pytest.MarkDecorator:
    module = {"mjwarp": "mujoco_warp", "mjx": "jax"}.get(backend, "mujoco")
    return pytest.mark.skipif(not find_spec(module), reason=f"needs the {backend} extra")


def engines(*backends: str) -> list:
    """A (backend, device) parameter for each device that the backend runs on."""
    return [
        pytest.param((backend, device), id=f"{backend}-{device}", marks=[needs(backend), *marks])
        for backend in backends
        for device, marks in (("cpu", []), ("cuda", [pytest.mark.gpu]))
        if (backend, device) != ("mujoco", "cuda")
    ]


def on_rough_ground() -> mujoco.MjSpec:
    """The Go1 on a height field of 0.1 m cells, up to 3 cm high."""
    spec, heights = go1().spec.copy(), np.random.default_rng(0).uniform(0, 1, 21 * 21)
    spec.add_hfield(name="rough", nrow=21, ncol=21, size=[1, 1, 0.03, 0.1], userdata=heights)
    ground = spec.geom("ground")
    ground.type, ground.hfieldname = mujoco.mjtGeom.mjGEOM_HFIELD, "rough"
    return spec


@dataclass
class Start:
    qpos: np.ndarray
    qvel: np.ndarray
    ctrl: np.ndarray

    def run(self, sim: Simulator, steps: int = 1) -> dict[str, torch.Tensor]:
        sim.reset(self.qpos, self.qvel)
        for _ in range(steps):
            sim.step(self.ctrl, SUBSTEPS)
        return snapshot(sim)


def starts(count: int, seed: int = 0) -> Start:
    """Robots that have flailed for a while. Every fourth was dropped on its side."""
    robot, rng = go1(), np.random.default_rng(seed)
    model, data = robot.model, mujoco.MjData(robot.model)
    rows = []
    for env in range(count):
        mujoco.mj_resetData(model, data)
        data.qpos = robot.qpos
        if env % 4 == 3:
            data.qpos[2:7] = 0.25, 0.8, 0.6, 0.0, 0.0
        for _ in range(21):
            mujoco.mj_step(model, data, SUBSTEPS)
            data.ctrl = robot.qpos[7:] + rng.uniform(-0.25, 0.25, model.nu)
        rows.append((data.qpos.copy(), data.qvel.copy(), data.ctrl.copy()))
    return Start(*(np.array(field, np.float32).astype(float) for field in zip(*rows, strict=True)))


def snapshot(sim: Simulator) -> dict[str, torch.Tensor]:
    return {name: value.clone() for name, value in (sim.state | vars(sim.bodies)).items()}


def expected(
    start: Start,
    models: Sequence[mujoco.MjModel] | None = None,
    xfrc: np.ndarray | None = None,
    substeps: int = SUBSTEPS,
) -> dict[str, np.ndarray]:
    """The fields of `snapshot`, from one MjData per env."""
    rows = []
    for env, model in enumerate(models or [go1().model] * len(start.qpos)):
        data = mujoco.MjData(model)
        data.qpos, data.qvel, data.ctrl = start.qpos[env], start.qvel[env], start.ctrl[env]
        data.xfrc_applied = 0.0 if xfrc is None else xfrc[env]
        several_corners = False
        for _ in range(substeps):
            mujoco.mj_step(model, data)
            boxes = model.geom_type[data.contact.geom2] == mujoco.mjtGeom.mjGEOM_BOX
            several_corners |= boxes.sum() > 1
        mujoco.mj_rnePostConstraint(model, data)
        contact = (data.cfrc_ext[:, 3:] - data.xfrc_applied[:, :3]) * (model.body_treeid >= 0)[
            :, None
        ]
        row = {"contact_force": contact, "actuator_force": data.actuator_force.copy()}
        row["several_corners"] = several_corners
        mujoco.mj_forward(model, data)
        twist = np.zeros((model.nbody, 6))
        for body in range(model.nbody):
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, twist[body], 0)
        row |= {"qpos": data.qpos, "qvel": data.qvel, "pos": data.xpos, "quat": data.xquat}
        rows.append(row | {"ang_vel": twist[:, :3], "lin_vel": twist[:, 3:]})
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def errors(actual: torch.Tensor, wanted: np.ndarray) -> np.ndarray:
    """The largest difference in each env."""
    assert actual.shape == wanted.shape
    return np.abs(actual.cpu().numpy() - wanted).reshape(len(wanted), -1).max(axis=1)
