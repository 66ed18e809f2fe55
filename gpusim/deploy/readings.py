"""The raw readings that an exported controller may take, and how terms come to see them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from gpusim.deploy.kinematics import body_frames
from gpusim.deploy.tape import Tape
from gpusim.env.env import Env
from gpusim.env.sensors import is_on_board
from gpusim.env.state.frames import rotation_matrix, to_world
from gpusim.errors import notice
from gpusim.physics.model import FREE
from gpusim.robots.names import unused

PER_JOINT = ("joint_pos", "joint_vel", "torque")
_OF_THE_BASE = ("base_quat", "base_ang_vel", "base_lin_vel", "base_pos", "base_height")
_ON_BOARD = {"base_quat", "base_ang_vel", "tendon_joint_pos", *PER_JOINT}  # an IMU, and drives


def command_input(command: str) -> str:
    return "command" if command == "velocity" else f"command_{command}"


def _sensor_input(sensor: str) -> str:
    return f"sensor_{sensor}"


def tell_of_unmeasured(env: Env, needs: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """`needs` has each term's readings. Returns those that a robot doesn't have on board."""
    absent = {x.term.key for x in env.observer.sources if not x.term.measured(env)}
    on_board = {name for key, name in terms_as_inputs(env).items() if key not in absent} | _ON_BOARD
    on_board |= {_sensor_input(name) for name in env.sensors_read if is_on_board(env, name)}
    beyond = {term: [x for x in own if x not in on_board] for term, own in needs.items()}
    beyond = {term: own for term, own in beyond.items() if own}
    terms = [x if own == [x] else f"{x} (from {', '.join(own)})" for x, own in beyond.items()]
    if terms:
        notice(
            f"a real robot's IMU and joints can't measure these terms: {', '.join(terms)}. Supply"
            " them from an estimator or further sensors, or train without them, as task=sim2real"
            " does."
        )
    return beyond


def terms_as_inputs(env: Env) -> dict[str, str]:
    """By key, the inputs that stand for terms: sensors' readings, and an operator's commands."""
    names = {
        term.key: command_input(name)
        for name, term in env.terms.commands.items()
        if not term.declared.display.ghost  # no operator gives a pose to imitate
    }
    for term in (source.term for source in env.observer.sources):
        if term.declared.sensor:
            parts = filter(None, [term.declared.sensor, term.params.get("site")])
            names[term.key] = unused("_".join(parts), set(names.values()))
    return names


def _of_the_state(env: Env) -> list[str]:
    feet = ["foot_contact"] if hasattr(type(env.state), "foot_contact") else []
    pulled = ["tendon_joint_pos"] if len(env.robot.tendon_joints) else []
    return [*(_OF_THE_BASE if env.robot.floating else ()), *PER_JOINT, *pulled, *feet]


def _of_objects(env: Env) -> dict[str, Tensor]:
    """Views of the columns of `qpos` and `qvel` that belong to each free body but the base."""
    model, found = env.sim.model, {}
    for body in model.jnt_bodyid[model.jnt_type == FREE]:
        if body != env.robot.base:
            qpos, qvel = env.parts.free_joint(name := env.parts.body_names[body])
            found[f"pose_{name}"] = env.sim.qpos[:, qpos]
            found[f"velocity_{name}"] = env.sim.qvel[:, qvel]
    return found


def _fields(env: Env) -> dict[str, Tensor]:
    return env.sim.state | env.sim.params | env.sim.reported | _of_objects(env)


def measure(env: Env) -> dict[str, Tensor]:
    """Copies of all that a term could read, by name."""
    env.read_state()
    found = _fields(env) | {name: getattr(env.state, name) for name in _of_the_state(env)}
    found |= {command_input(name): value for name, value in env.commands.items()}
    found |= {_sensor_input(name): env.sensor(name) for name in sorted(env.sensors_read)}
    names = terms_as_inputs(env)
    found |= {names[x.term.key]: x.call() for x in env.observer.sources if x.term.key in names}
    return {name: value.to(torch.float32, copy=True) for name, value in found.items()}


@contextmanager
def substituted(env: Env, tape: Tape, readings: Mapping[str, Tensor]) -> Iterator[None]:
    """Inside `tape`: make `readings` its inputs, and all that the env shows terms follow them."""
    sim, parts = env.sim, env.parts
    given = {name: tape.input(name, value) for name, value in readings.items()}
    for name, field in _fields(env).items():
        field.copy_(given[name])
    for name, value in env.commands.items():
        value.copy_(given[command_input(name)])
    sim.qpos[:, parts.qpos] = given["joint_pos"].to(sim.qpos.dtype)
    if "tendon_joint_pos" in given:
        pulled = parts.index(env.robot.tendon_qpos)
        sim.qpos[:, pulled] = given["tendon_joint_pos"].to(sim.qpos.dtype)
    sim.qvel[:, parts.qvel] = given["joint_vel"].to(sim.qvel.dtype)
    if (first := parts.base_qpos) is not None and (dof := parts.base_qvel) is not None:
        lin_vel = to_world(rotation_matrix(given["base_quat"]), given["base_lin_vel"])
        sim.qpos[:, first : first + 7] = torch.cat([given["base_pos"], given["base_quat"]], 1)
        sim.qvel[:, dof : dof + 6] = torch.cat([lin_vel, given["base_ang_vel"]], 1)
    for body, frame in enumerate(
        body_frames(sim.model, sim.qpos.float(), sim.qvel.float(), sim.geometry)
    ):
        for name, field in vars(sim.bodies).items():
            field[:, body] = getattr(frame, name)

    def read_state() -> None:
        type(env).read_state(env)
        vars(env.state).update({name: given[name] for name in _of_the_state(env)})

    vars(env).update(read_state=read_state, sensor=lambda name: given[_sensor_input(name)])
    try:
        yield
    finally:
        del env.read_state, env.sensor
