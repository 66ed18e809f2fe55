"""`controller.onnx`: from raw readings and its own state to the joints' targets."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.deploy.joint_order import JointOrder
from gpusim.deploy.onnx_policy import Network, open_session, save_onnx
from gpusim.deploy.readings import PER_JOINT, is_measured
from gpusim.deploy.recording import ACTIONS, FRESH, Recording, Unrecordable
from gpusim.deploy.tape import take
from gpusim.env.env import Env

CONTROLLER_VERSION = 1


class Controller(torch.nn.Module):
    """`state` holds a flag that the first step is over, the terms' memory, and the network's."""

    def __init__(self, env: Env, recording: Recording, network: Network, order: JointOrder) -> None:
        super().__init__()
        self.network, self.recording, self.order = network, recording, order
        model = env.sim.model
        limits = np.where(
            model.actuator_ctrllimited, model.actuator_ctrlrange.T, [[-np.inf], [np.inf]]
        )
        self._limits = torch.tensor(limits).float()
        self._carried = [
            (kept, live)
            for kept, live in zip(recording.kept, recording.live, strict=True)
            if live.any()
        ]
        self._sizes = [1, *(int(live.sum()) for _, live in self._carried)]
        self._sizes += [math.prod(shape) for shape in network.recurrent_state.values()]
        seen = {name: x for name, x in network.examples.items() if name in network.images}
        self.examples = {name: recording.examples[name] for name in recording.inputs} | seen
        self.examples["state"] = torch.zeros(1, sum(self._sizes))
        self.outputs = ["targets", "next_state", "actions"] + ["obs"] * bool(recording.observation)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        recording, network, order = self.recording, self.network, self.order
        given = dict(zip(self.examples, inputs, strict=True))
        for name in filter(given.__contains__, PER_JOINT):
            given[name] = take(given[name], np.argsort(order.joints))
        started, *memory = given.pop("state")[0].split(self._sizes)
        given[FRESH] = started == 0
        for kept, live in self._carried:  # the entries that nothing reads are zero
            padded = torch.cat([torch.zeros(1), memory.pop(0)])
            given[kept.name] = take(padded, live.cumsum() * live.ravel()).reshape(live.shape)
        evaluate = recording.replay(given)

        obs = [evaluate(recording.observation)] if recording.observation else []
        shapes = network.recurrent_state.values()
        hidden = [part.reshape(shape) for part, shape in zip(memory, shapes, strict=True)]
        actions, *hidden = network(*obs, *(given[name] for name in network.images), *hidden)
        given[ACTIONS] = actions = actions.float().reshape(1, -1)

        targets = evaluate(recording.targets).clamp(*self._limits)
        after = [evaluate(kept.after.part(live)) for kept, live in self._carried]
        state = torch.cat([torch.ones(1), *(x.float().flatten() for x in (*after, *hidden))])
        shown = [take(actions, order.actions), *(take(x, order.obs) for x in obs)]
        return take(targets, order.joints), state[None], *shown

    def onnx(self) -> bytes:
        try:
            onnx = save_onnx(self, self.examples, self.outputs)
            open_session(onnx, threads=1)
        except Exception as error:  # onnxruntime's errors have no common base of their own
            reason = str(error).splitlines()[0].partition(". Please")[0]
            raise Unrecordable(f"a term can't go into controller.onnx: {reason}") from error
        return onnx

    def description(self) -> dict[str, Any]:
        shapes = {name: list(x.shape) for name, x in self.examples.items()}
        return {"version": CONTROLLER_VERSION, "inputs": shapes}


def unmeasured(recording: Recording) -> dict[str, list[str]]:
    """The terms that read more than an IMU and the joints give, each with those readings."""
    beyond = {
        key: [name for name in names if not is_measured(name)]
        for key, names in recording.needs.items()
    }
    return {key.rpartition(".")[2]: names for key, names in beyond.items() if names}
