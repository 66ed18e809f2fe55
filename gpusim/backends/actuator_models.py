"""Functions that run before every substep, and set an actuator's control and its force range.

A model that gives the torque itself closes the range around it. MuJoCo's equations then need no
change, as a force at its limit has no implicit damping.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import mujoco
import numpy as np
import torch
from torch import Tensor

SIGNALS = ("pos", "vel", "target", "low", "high", "torque")
MEMORY, SETTINGS = "actuator_memory", "actuator_settings"  # in `sim.state` and `sim.params`


@dataclass(frozen=True)
class ActuatorModel:
    """(signals, settings, memory) -> (signals, memory), the same for each of `actuators`."""

    actuators: Sequence[int]
    settings: int  # per actuator: numbers that the caller writes between steps
    memory: int  # per actuator: numbers that a reset puts back to zero
    sets_limits: bool
    sets_torque: bool
    on_tensors: Callable[[Tensor, Tensor, Tensor], Sequence[Tensor]]  # each is (batch, n)
    on_scalars: Callable[..., Sequence[list[Any]]]  # each is a list of `codegen` scalars


def columns(models: Sequence[ActuatorModel], size: str) -> list[slice]:
    """Each model's part of a field. `size` is "settings" or "memory"."""
    counts = [len(model.actuators) * getattr(model, size) for model in models]
    return [slice(sum(counts[:i]), sum(counts[: i + 1])) for i in range(len(counts))]


def field_sizes(models: Sequence[ActuatorModel]) -> dict[str, int]:
    sizes = {MEMORY: "memory", SETTINGS: "settings"} if models else {}
    return {name: columns(models, size)[-1].stop for name, size in sizes.items()}


def joint_addresses(model: mujoco.MjModel, actuators: Sequence[int]) -> list[list[int]]:
    """In `qpos`, and in `qvel`. An actuator on a tendon or a site has none, and gets joint 0's."""
    on_joint = model.actuator_trntype <= int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)
    joints = np.where(on_joint, model.actuator_trnid[:, 0], 0)[list(actuators)]
    return [model.jnt_qposadr[joints].tolist(), model.jnt_dofadr[joints].tolist()]


def control_range(model: mujoco.MjModel) -> Tensor:
    """(2, nu): what MuJoCo clamps the controls to."""
    clamps = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL)
    limited = clamps & model.actuator_ctrllimited
    return torch.tensor(
        np.where(limited, model.actuator_ctrlrange.T, [[-np.inf], [np.inf]])
    ).float()


def run_models(
    models: Sequence[ActuatorModel],
    places: Sequence[Tensor],
    signals: Tensor,
    settings: Tensor,
    memory: Tensor,
) -> tuple[Tensor, Tensor]:
    """One substep, which changes `signals` and `memory`. Returns the controls and force ranges.

    `signals` is (envs, nu, SIGNALS), and `places` has each model's `actuators` as a tensor.
    """
    parts = columns(models, "settings"), columns(models, "memory")
    for model, ids, given, kept in zip(models, places, *parts, strict=True):
        batch = len(signals) * len(ids)
        changed, remembered = model.on_tensors(
            signals[:, ids].flatten(0, 1),
            settings[:, given].reshape(batch, model.settings),
            memory[:, kept].reshape(batch, model.memory),
        )
        signals[:, ids] = changed.view(len(signals), len(ids), len(SIGNALS))
        if model.memory:
            memory[:, kept] = remembered.view(len(signals), -1)
    _, _, target, low, high, torque = signals.unbind(2)
    limits, torque = torch.stack([low, high], 2), torque.clamp(low, high)
    for model, ids in zip(models, places, strict=True):
        if model.sets_torque:
            limits[:, ids] = torque[:, ids, None]
    return target, limits


class SimulatorFields(Protocol):
    """What `Substeps` needs of the `Simulator` that owns it."""

    model: mujoco.MjModel
    device: torch.device
    num_envs: int
    state: dict[str, Tensor]
    params: dict[str, Tensor]


class Substeps:
    """The models in PyTorch, between the substeps of an engine that can't run them itself."""

    def __init__(self, sim: SimulatorFields, models: Sequence[ActuatorModel]) -> None:
        self._sim, self._models, model, device = sim, models, sim.model, sim.device
        sizes = field_sizes(models)
        sim.state[MEMORY] = torch.zeros(sim.num_envs, sizes[MEMORY], device=device)
        sim.params[SETTINGS] = torch.zeros(sim.num_envs, sizes[SETTINGS], device=device)
        self._places = [torch.tensor(each.actuators, device=device) for each in models]
        self._qpos, self._qvel = torch.tensor(joint_addresses(model, range(model.nu))).to(device)
        self._ctrl_range = control_range(model).to(device)

    def run(self, ctrl: Tensor, substeps: int, advance: Callable[[Tensor, int], None]) -> None:
        sim, ctrl = self._sim, ctrl.float().clamp(*self._ctrl_range)
        limits = sim.params.get("actuator_forcerange", ctrl.new_zeros(*ctrl.shape, 2))
        own, peak = limits.clone(), None
        for _ in range(substeps):
            joint = sim.state["qpos"][:, self._qpos], sim.state["qvel"][:, self._qvel]
            signals = torch.stack([*joint, ctrl, *own.unbind(2), torch.zeros_like(ctrl)], 2).float()
            fields = sim.params[SETTINGS], sim.state[MEMORY]
            target, narrowed = run_models(self._models, self._places, signals, *fields)
            limits.copy_(narrowed)
            advance(target, 1)
            if (latest := sim.state.get("peak_contact")) is not None:
                peak = latest.clone() if peak is None else peak.maximum(latest)
        if peak is not None:
            sim.state["peak_contact"].copy_(peak)
        limits.copy_(own)
