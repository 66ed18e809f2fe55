"""Writing a module as ONNX, and running that."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from gpusim.errors import import_extra
from gpusim.runtime.torch_internals import quiet_onnx_exporter

_OPSET = 18  # onnxruntime has had it since 1.14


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
