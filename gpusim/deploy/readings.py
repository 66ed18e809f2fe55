"""The raw readings that an exported controller may take, and how terms come to see them."""

from collections.abc import Mapping

import torch
from torch import Tensor

from gpusim.deploy.kinematics import body_frames
from gpusim.deploy.tape import Tape
from gpusim.env.env import Env
from gpusim.env.kinds.observations import Source
from gpusim.env.state.frames import rotation_matrix, to_world
from gpusim.robots.names import unused
from gpusim.tasks.common import observations

PER_JOINT = ("joint_pos", "joint_vel", "torque")
_OF_THE_BASE = ("base_quat", "base_ang_vel", "base_lin_vel", "base_pos", "base_height")
_ON_BOARD = ("base_quat", "base_ang_vel", "accelerometer", "imu_", "command", *PER_JOINT)
# These terms stand for a sensor. The simulator works them out from what a robot doesn't know.
_SENSOR_TERMS = (observations.accelerometer, observations.imu, observations.height_scan)


def is_measured(name: str) -> bool:
    """Whether an IMU, the joints' drives or the operator give this reading."""
    return name.startswith(_ON_BOARD)


def command_input(command: str) -> str:
    return "command" if command == "velocity" else f"command_{command}"


def sensor_terms(env: Env) -> dict[Source, str]:
    """Each with the name of its input."""
    names: dict[Source, str] = {}
    for source in env.observer.sources:
        if source.term.function in _SENSOR_TERMS:
            parts = [source.term.function.__name__, source.term.params.get("site")]
            names[source] = unused("_".join(filter(None, parts)), set(names.values()))
    return names


def _of_the_state(env: Env) -> list[str]:
    feet = ["foot_contact"] if hasattr(type(env.state), "foot_contact") else []
    return [*(_OF_THE_BASE if env.robot.floating else ()), *PER_JOINT, *feet]


def _fields(env: Env) -> dict[str, Tensor]:
    return env.sim.state | env.sim.params | env.sim.reported


def measure(env: Env) -> dict[str, Tensor]:
    """Copies of all that a term could read, by name."""
    env.read_state()
    found = _fields(env) | {name: getattr(env.state, name) for name in _of_the_state(env)}
    found |= {command_input(name): value for name, value in env.commands.items()}
    found |= {name: source.call() for source, name in sensor_terms(env).items()}
    return {name: value.to(torch.float32, copy=True) for name, value in found.items()}


def substitute(env: Env, tape: Tape, readings: Mapping[str, Tensor]) -> None:
    """Inside `tape`: make `readings` its inputs, and all that the env shows terms follow them."""
    sim, parts = env.sim, env.parts
    given = {name: tape.input(name, value) for name, value in readings.items()}
    for name, field in _fields(env).items():
        field.copy_(given[name])
    for name, value in env.commands.items():
        value.copy_(given[command_input(name)])
    sim.qpos[:, parts.qpos] = given["joint_pos"].to(sim.qpos.dtype)
    sim.qvel[:, parts.qvel] = given["joint_vel"].to(sim.qvel.dtype)
    if (first := parts.base_qpos) is not None and (dof := parts.base_qvel) is not None:
        lin_vel = to_world(rotation_matrix(given["base_quat"]), given["base_lin_vel"])
        sim.qpos[:, first : first + 7] = torch.cat([given["base_pos"], given["base_quat"]], 1)
        sim.qvel[:, dof : dof + 6] = torch.cat([lin_vel, given["base_ang_vel"]], 1)
    for body, frame in enumerate(body_frames(sim.model, sim.qpos.float(), sim.qvel.float())):
        for name, field in vars(sim.bodies).items():
            field[:, body] = getattr(frame, name)
    env.read_state()
    vars(env.state).update({name: given[name] for name in _of_the_state(env)})
