"""A policy as one ONNX file, with its normaliser inside."""

from typing import Any

import numpy as np
from rsl_rl.models import MLPModel
from torch import Tensor

from gpusim.deploy.joint_order import JointOrder
from gpusim.deploy.tape import take
from gpusim.env.base import Observations, VectorEnv
from gpusim.learn.policy import policy_groups
from gpusim.runtime.onnx_files import to_onnx


def onnx_inputs(env: VectorEnv, obs: Observations) -> dict[str, Tensor]:
    """The group "policy" is the input "obs", and each other camera has its own name."""
    return {"obs" if name == "policy" else name: obs[name] for name in policy_groups(env)}


class PolicyFunction:
    """A policy as a function of the tensors in `examples`, which returns those of `outputs`."""

    def __init__(self, policy: MLPModel, env: VectorEnv) -> None:
        self._groups, self.examples = policy_groups(env), onnx_inputs(env, env.observe())
        names = zip(self.examples, self._groups, strict=True)
        self.images = [name for name, group in names if group in env.frame_stacks]
        self.module: Any = policy.as_onnx() if policy.is_recurrent else policy
        self.outputs, self.recurrent_state = ["actions"], {}
        if policy.is_recurrent:
            inputs = zip(self.module.input_names, self.module.get_dummy_inputs(), strict=True)
            self.examples, self.outputs = dict(inputs), self.module.output_names
            self.recurrent_state = {
                name: list(x.shape) for name, x in self.examples.items() if name != "obs"
            }

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self.recurrent_state:
            return tuple(self.module(*inputs)[: len(self.outputs)])
        return (self.module(dict(zip(self._groups, inputs, strict=True))),)

    def onnx(self, order: JointOrder | None = None) -> bytes:
        def reordered(obs: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
            if order is None or order.is_the_envs:
                return self(obs, *others)
            obs = take(obs, np.argsort(order.obs)) if order.obs.size else obs
            actions, *state = self(obs, *others)
            return take(actions, order.actions) if actions.dim() > 1 else actions, *state

        batched = not self.recurrent_state
        return to_onnx(reordered, self.examples, self.outputs, self.module, batched)
