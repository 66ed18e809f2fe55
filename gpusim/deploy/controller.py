"""`controller.onnx`, from raw readings to the joints' targets, and `actuators.onnx` after it."""

import math

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.actuator_models import MEMORY, SETTINGS, control_range, run_models
from gpusim.deploy.joint_order import JointOrder
from gpusim.deploy.onnx_policy import PolicyFunction
from gpusim.deploy.readings import PER_JOINT
from gpusim.deploy.recording import ACTIONS, FRESH, Recording
from gpusim.deploy.tape import take
from gpusim.env.env import Env
from gpusim.runtime.onnx_files import to_onnx

CONTROLLER_VERSION = 1


class ControllerFunction:
    """`state` holds a flag that the first step is over, the terms' memory, and the network's."""

    def __init__(self, recording: Recording, network: PolicyFunction, order: JointOrder) -> None:
        self.network, self.recording, self.order = network, recording, order
        self.limits = control_range(recording.env.sim.model)
        needed = recording.sources(*filter(None, [recording.targets, recording.observation]))
        # Each with the flags of the entries that something reads.
        live = [(each, needed[each.before.ids]) for each in recording.carried]
        self._carried = [(each, flags) for each, flags in live if flags.any()]
        self._sizes = [1, *(int(flags.sum()) for _, flags in self._carried)]
        self._sizes += [math.prod(shape) for shape in network.recurrent_state.values()]
        self.examples = {name: recording.tape.examples[name] for name in recording.inputs}
        self.examples |= {name: network.examples[name] for name in network.images}
        self.examples["state"] = torch.zeros(1, sum(self._sizes))

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        recording, network, order = self.recording, self.network, self.order
        given = dict(zip(self.examples, inputs, strict=True))
        for name in filter(given.__contains__, PER_JOINT):
            given[name] = take(given[name], np.argsort(order.joints))
        started, *memory = given.pop("state")[0].split(self._sizes)
        given[FRESH] = started == 0
        for each, flags in self._carried:  # the entries that nothing reads are zero
            padded = torch.cat([torch.zeros(1), memory.pop(0)])
            given[each.name] = take(padded, flags.cumsum() * flags.ravel()).reshape(flags.shape)
        evaluate = recording.tape.replay(given)

        obs = [evaluate(recording.observation)] if recording.observation else []
        shapes = network.recurrent_state.values()
        hidden = [part.reshape(shape) for part, shape in zip(memory, shapes, strict=True)]
        actions, *hidden = network(*obs, *(given[name] for name in network.images), *hidden)
        given[ACTIONS] = actions = actions.float().reshape(1, -1)

        targets = evaluate(recording.targets).clamp(*self.limits)
        after = [evaluate(each.after[flags]) for each, flags in self._carried]
        state = torch.cat([torch.ones(1), *(x.float().flatten() for x in (*after, *hidden))])
        shown = [take(actions, order.actions), *(take(x, order.obs) for x in obs)]
        return take(targets, order.servos), state[None], *shown

    def onnx(self) -> bytes:
        outputs = ["targets", "next_state", "actions"] + ["obs"] * bool(self.recording.observation)
        return to_onnx(self, self.examples, outputs, self.network.module)


def actuators_onnx(env: Env, order: JointOrder) -> bytes:
    """The task's actuator models for one substep, with the settings of the env's last step."""
    models, settings = env.actuator_terms.models, env.sim.params[SETTINGS].clone()
    places = [torch.tensor(model.actuators) for model in models]
    limits = torch.tensor(env.sim.model.actuator_forcerange.T[:, None], dtype=torch.float32)

    def substep(*inputs: Tensor) -> tuple[Tensor, ...]:
        given = [take(x, np.argsort(order.joints)) for x in inputs[:3]]
        signals = torch.stack([*given, *limits, torch.zeros_like(limits[0])], 2)
        memory = inputs[3][:, 1:].clone()
        controls, ranges = run_models(models, places, signals, settings, memory)
        results = (take(x, order.joints) for x in (controls, *ranges.unbind(2)))
        return *results, torch.cat([torch.ones(1, 1), memory], 1)

    inputs = dict.fromkeys(["joint_pos", "joint_vel", "targets"], torch.zeros(1, len(order.joints)))
    inputs["state"] = torch.zeros(1, 1 + env.sim.state[MEMORY].shape[1])  # so never an empty input
    return to_onnx(substep, inputs, ["controls", "lowest_torque", "highest_torque", "next_state"])
