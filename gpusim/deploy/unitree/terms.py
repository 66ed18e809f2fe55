"""Which of the controller's own terms each of the task's is, found by what the recording computes.

The recording is run on random readings and actions, from tiny to huge. A term is accepted if it is
a multiple of one of the controller's throughout, so it doesn't matter who wrote it, or how.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gpusim.deploy.description import command_ranges
from gpusim.deploy.recording import ACTIONS, FRESH, Recording
from gpusim.env.kinds.actions import ACTION_LIMIT
from gpusim.env.state.frames import rotation_matrix
from gpusim.errors import GpusimError

_STEPS = 60
_READINGS = ("base_quat", "base_ang_vel", "command", "joint_pos", "joint_vel")
_SUPPLIED = "base_ang_vel, gravity, command, joint_pos, joint_vel, last_action and gait_clock"


@dataclass(frozen=True)
class UnitreeTerms:
    observations: list[tuple[str, Tensor]]  # for each of the task's: the controller's, and a scale
    period: float  # s, of the clock
    # target = offset + scale * the action of `columns`, for each of the env's joints.
    columns: list[int]  # the action's length, for a joint that none drives
    offset: list[float]
    scale: list[float]


def match_terms(recording: Recording, lacks: list[str]) -> UnitreeTerms:
    """`lacks` has what the controller is already known not to supply."""
    env, lacks = recording.env, list(lacks)
    given, values, targets = _random_episode(recording)
    actions = given[ACTIONS]
    theirs = {
        "base_ang_vel": given["base_ang_vel"],
        "projected_gravity": -rotation_matrix(given["base_quat"])[:, 2],
        "joint_pos_rel": given["joint_pos"] - env.parts.standing,
        "joint_vel_rel": given["joint_vel"],
        "last_action": torch.cat([0 * actions[:1], actions[:-1]]),
    }
    if len(command_ranges(env).get("velocity") or []) == 3:
        theirs["velocity_commands"] = given["command"]
    observations, period = [], math.inf
    for name, value in values.items():
        if value.shape[1] == 2 and period == math.inf and (step := math.atan2(*value[1])) > 0:
            phase = step * torch.arange(_STEPS)[:, None]
            clock = torch.cat([phase.sin(), phase.cos()], 1)
            if _scale(value, clock) is not None:
                theirs["gait_phase"], period = clock, float(f"{math.tau * env.dt / step:.6g}")
        fits = [(kind, fit) for kind, x in theirs.items() if (fit := _scale(value, x)) is not None]
        observations += fits[:1]
        lacks += [f"the observation {name}"] * (not fits)

    read = recording.columns_read(recording.targets, ACTIONS)
    columns = [min(own, default=env.actuators.size) for own in read]
    drives = torch.cat([actions, torch.ones(_STEPS, 1)], 1)[:, columns]
    offset, scale = targets[0], _scale(targets[1:] - targets[0], drives[1:])
    driven = sorted(column for own in read for column in own)
    positions = (env.sim.model.actuator_biasprm[:, 1] < 0).all()
    if scale is None or not positions or driven != list(range(env.actuators.size)):
        lacks.append(f"the targets of the actions {', '.join(env.terms.actions)}")
    if lacks or scale is None:
        raise GpusimError(
            f"Unitree's controller can't supply {', '.join(lacks)}. It has position targets that"
            f" are linear in the actions, and multiples of {_SUPPLIED}. Train task=sim2real, or"
            " export without target=unitree."
        )
    return UnitreeTerms(observations, period, columns, _tidy(offset), _tidy(scale))


def _random_episode(recording: Recording) -> tuple[dict[str, Tensor], dict[str, Tensor], Tensor]:
    """The inputs, the observation terms and the targets, with a row per step. It starts idle."""
    tape, generator = recording.tape, torch.Generator().manual_seed(0)
    given = {}
    for name in {*recording.inputs, *_READINGS, ACTIONS} & tape.examples.keys():
        given[name] = tape.examples[name]
    for name, example in sorted(given.items()):
        shape = (_STEPS, *example.shape[1:])
        size = 10 ** (6 * torch.rand(shape, generator=generator) - 3)
        given[name] = size * torch.randn(shape, generator=generator)
    given["base_quat"] = torch.nn.functional.normalize(given["base_quat"])
    given[ACTIONS].clamp_(-ACTION_LIMIT, ACTION_LIMIT)[0] = 0.0
    rows, memory = [], dict[str, Tensor]()
    for step in range(_STEPS):
        inputs = {name: x[step : step + 1] for name, x in given.items()}
        evaluate = tape.replay(inputs | memory | {FRESH: torch.tensor([step == 0])})
        rows.append([evaluate(x).flatten() for x in (*recording.terms.values(), recording.targets)])
        memory = {each.name: evaluate(each.after) for each in recording.carried}
    *values, targets = map(torch.stack, zip(*rows, strict=True))
    return given, dict(zip(recording.terms, values, strict=True)), targets


def _scale(found: Tensor, expected: Tensor) -> Tensor | None:
    """The factor for each column that turns `expected` into `found`, if there is one."""
    if found.shape != expected.shape:
        return None
    found, expected = found.double(), expected.double()
    scale = (found * expected).sum(0) / expected.square().sum(0)
    return scale.float() if found.allclose(scale * expected, rtol=1e-4, atol=1e-4) else None


def _tidy(values: Tensor) -> list[float]:
    return [float(f"{value:.7g}") for value in values.tolist()]
