"""Writing a function of tensors as ONNX, and running that."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from gpusim.errors import GpusimError, import_extra

_OPSET = 18  # onnxruntime has had it since 1.14


class NotExportable(GpusimError):
    """A function does what an ONNX file can't."""


class _AsModule(torch.nn.Module):
    def __init__(self, function: Callable[..., Any], weights: torch.nn.Module | None) -> None:
        super().__init__()
        self._function, self.weights = function, weights

    def forward(self, *inputs: Tensor) -> Any:
        return self._function(*inputs)


@torch.no_grad()
def to_onnx(
    function: Callable[..., Any],
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    weights: torch.nn.Module | None = None,
    batched: bool = False,
) -> bytes:
    """`function` of `inputs` as one self-contained file. `weights` is the network that it calls."""
    import_extra("onnxscript", "export", "writing ONNX")
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    # The exporter would take a batch of one for a constant.
    examples = tuple(torch.cat([x, x]) if batched else x.clone() for x in inputs.values())
    shapes = (tuple({0: "batch"} for _ in examples),) if batched else None
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)  # it lists the libraries that it lacks, and whole graphs
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                _AsModule(function, weights).eval(),
                examples,
                input_names=list(inputs),
                output_names=list(outputs),
                opset_version=_OPSET,
                dynamic_shapes=shapes,
                dynamo=True,
                verbose=False,
            )
        ClearMetadataAndDocStringPass()(
            program.model
        )  # with the paths and lines of the user's code
        onnx = program.model_proto.SerializeToString()
        open_session(onnx, threads=1)
    except Exception as error:  # the two libraries' errors have no common base of their own
        reason = str(error.__cause__ or error).splitlines()[0].partition(" : [num_users")[0]
        raise NotExportable(
            f"an operation can't be written as ONNX: {reason.rstrip('.')}."
        ) from error
    finally:
        logging.disable(disabled)
    return onnx


def open_session(onnx: bytes, threads: int) -> Any:
    runtime = import_extra("onnxruntime", "export", "running a policy as ONNX")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its idle threads would take the cores from whatever runs next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
