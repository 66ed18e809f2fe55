"""A policy as one ONNX file, with its normaliser inside."""

import io
import warnings
from typing import Any

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from gpusim.env.base import Observations, VectorEnv
from gpusim.errors import import_extra
from gpusim.learn.policy import policy_groups


class _Positional(torch.nn.Module):
    def __init__(self, policy: MLPModel, groups: list[str]) -> None:
        super().__init__()
        self.policy, self._groups = policy, groups

    def forward(self, *obs: Tensor) -> Tensor:
        return self.policy(dict(zip(self._groups, obs, strict=True)))


def onnx_inputs(env: VectorEnv, obs: Observations) -> dict[str, Tensor]:
    """The group "policy" is the input "obs", and each other camera has its own name."""
    return {"obs" if name == "policy" else name: obs[name] for name in policy_groups(env)}


def to_onnx(policy: MLPModel, env: VectorEnv) -> tuple[bytes, dict[str, list[int]]]:
    """Also returns the shapes of the recurrent inputs."""
    module: Any
    if policy.is_recurrent:
        module = policy.as_onnx()
        inputs = dict(zip(module.input_names, module.get_dummy_inputs(), strict=True))
        outputs, batched = module.output_names, {}
        state = {name: list(x.shape) for name, x in inputs.items() if name != "obs"}
    else:
        module, inputs = _Positional(policy, policy_groups(env)), onnx_inputs(env, env.observe())
        outputs, state = ["actions"], {}
        batched = {name: {0: "batch"} for name in (*inputs, *outputs)}
    file: Any = io.BytesIO()
    # The tracing exporter gives one self-contained file, and takes a fraction of the time.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            file,
            dynamo=False,
            dynamic_axes=batched,
            input_names=list(inputs),
            output_names=outputs,
        )
    return file.getvalue(), state


def open_session(onnx: bytes, threads: int) -> Any:
    runtime = import_extra("onnxruntime", "export", "running a policy as ONNX")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its idle threads would take the cores from whatever runs next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
