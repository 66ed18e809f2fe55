"""A policy as one ONNX file, with its normaliser inside."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from gpusim.deploy.joint_order import JointOrder
from gpusim.deploy.tape import take
from gpusim.env.base import Observations, VectorEnv
from gpusim.errors import import_extra
from gpusim.learn.policy import policy_groups
from gpusim.runtime.torch_internals import quiet_onnx_exporter

_OPSET = 18  # onnxruntime has had it since 1.14


def onnx_inputs(env: VectorEnv, obs: Observations) -> dict[str, Tensor]:
    """The group "policy" is the input "obs", and each other camera has its own name."""
    return {"obs" if name == "policy" else name: obs[name] for name in policy_groups(env)}


class Network(torch.nn.Module):
    """A policy as a function of the tensors in `examples`, which returns those of `outputs`."""

    def __init__(self, policy: MLPModel, env: VectorEnv) -> None:
        super().__init__()
        self._groups, self.examples = policy_groups(env), onnx_inputs(env, env.observe())
        names = zip(self.examples, self._groups, strict=True)
        self.images = [name for name, group in names if group in env.frame_stacks]
        self.module: Any = policy.as_onnx() if policy.is_recurrent else policy
        self.outputs, self.recurrent_state = ["actions"], {}
        if policy.is_recurrent:
            inputs = zip(self.module.input_names, self.module.get_dummy_inputs(), strict=True)
            self.examples, self.outputs = dict(inputs), self.module.output_names
            self.recurrent_state = {
                k: list(x.shape) for k, x in self.examples.items() if k != "obs"
            }

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self.recurrent_state:
            return tuple(self.module(*inputs)[: len(self.outputs)])
        return (self.module(dict(zip(self._groups, inputs, strict=True))),)


class _Reordered(torch.nn.Module):
    def __init__(self, network: Network, order: JointOrder) -> None:
        super().__init__()
        self.network, self._order = network, order

    def forward(self, obs: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        obs = take(obs, np.argsort(self._order.obs)) if self._order.obs.size else obs
        actions, *state = self.network(obs, *others)
        return take(actions, self._order.actions) if actions.dim() > 1 else actions, *state


def to_onnx(
    policy: MLPModel, env: VectorEnv, order: JointOrder | None = None
) -> tuple[bytes, dict[str, list[int]]]:
    """Also returns the shapes of the recurrent inputs."""
    network = Network(policy, env)
    module = network if order is None or order.is_the_envs else _Reordered(network, order)
    batched = not network.recurrent_state
    return save_onnx(module, network.examples, network.outputs, batched), network.recurrent_state


def save_onnx(
    module: torch.nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    batched: bool = False,
) -> bytes:
    file: Any = io.BytesIO()
    quiet_onnx_exporter()
    # The tracing exporter gives one self-contained file, and takes a fraction of the time.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            file,
            dynamo=False,
            opset_version=_OPSET,
            dynamic_axes={name: {0: "batch"} for name in (*inputs, *outputs) if batched},
            input_names=list(inputs),
            output_names=list(outputs),
        )
    return file.getvalue()


def open_session(onnx: bytes, threads: int) -> Any:
    runtime = import_extra("onnxruntime", "export", "running a policy as ONNX")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its idle threads would take the cores from whatever runs next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
