"""Trying a user's network before any time is spent on training it."""

import copy
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from gpusim.env.base import Observations, VectorEnv
from gpusim.errors import GpusimError, notice
from gpusim.learn.own.model import AuxiliaryLoss, OwnModel, blaming
from gpusim.runtime.onnx_files import NotExportable, open_session, to_onnx

_BATCHES = (7, 3)  # two sizes, so that neither can be mistaken for another axis
_TOLERANCE = 1e-3


def _made_up(env: VectorEnv, count: int, device: torch.device | str) -> Observations:
    generator = torch.Generator().manual_seed(count)

    def like(x: Tensor) -> Tensor:
        shape = (count, *x.shape[1:])
        if x.is_floating_point():
            return torch.randn(shape, generator=generator)
        return torch.randint(256, shape, generator=generator, dtype=x.dtype)

    return {name: like(x).to(device) for name, x in env.observe().items()}


def _describe(value: object) -> str:
    if isinstance(value, Tensor):
        return f"a {str(value.dtype).removeprefix('torch.')} tensor of shape {tuple(value.shape)}"
    return f"a {type(value).__name__}"


def check_network(model: OwnModel, env: VectorEnv) -> None:
    """On a copy, as a trial may change a network's buffers."""
    with blaming(model.subject, "can't be copied"):
        model = copy.deepcopy(model)
    for count in _BATCHES:
        obs = _made_up(env, count, env.device)
        with blaming(model.subject, "failed in forward"):
            output = model.mlp(model.get_latent(obs))
        shapes = [(count, model.outputs), *([(count,)] if model.distribution is None else [])]
        if not _is_float32(output) or output.shape not in shapes:
            raise GpusimError(
                f"{model.subject} returned {_describe(output)} for {count} samples. Its forward"
                f" must return a float32 tensor of shape {shapes[0]}: (samples, outputs)."
            )
        _require_gradient(model, output, "forward")
        if hasattr(model.mlp, "loss"):
            _check_loss(model, env, obs)
    if model.distribution is not None and env.device.type != "meta":
        _check_export(model.cpu(), env)


def _is_float32(value: object) -> bool:
    return isinstance(value, Tensor) and value.dtype == torch.float32


def _require_gradient(model: OwnModel, result: Tensor, method: str) -> None:
    if not result.requires_grad:
        raise GpusimError(
            f"{model.subject} can't learn: what its {method} returns depends on no parameter."
            " Look for a detach() or a no_grad()."
        )
    with blaming(model.subject, f"failed in the backward pass of its {method}"):
        result.sum().backward()


def _check_loss(model: OwnModel, env: VectorEnv, obs: Observations) -> None:
    with blaming(model.subject, f"failed in loss, which gets the groups {', '.join(obs)},"):
        loss = AuxiliaryLoss(model, env)(obs)
    if not _is_float32(loss) or loss.dim():
        raise GpusimError(
            f"{model.subject} returned {_describe(loss)} from its loss, which must be one number"
            " in a tensor. Take the mean."
        )
    _require_gradient(model, loss, "loss")


def _check_export(model: OwnModel, env: VectorEnv) -> None:
    """The exporter traces one batch, so the file is tried on others."""
    if not getattr(model.mlp, "exportable", True):
        return
    if not (find_spec("onnxscript") and find_spec("onnxruntime")):
        notice(f"without gpusim's export extra, {model.subject} isn't tried as ONNX.")
        return
    groups = [*model.obs_groups, *model.obs_groups_2d]

    def network(*inputs: Tensor) -> Tensor:
        return model.mlp(model.get_latent(dict(zip(groups, inputs, strict=True))))

    traced, *others = (
        {name: obs[name] for name in groups}
        for obs in (_made_up(env, count, "cpu") for count in (*_BATCHES, 1))
    )
    try:
        with blaming(model.subject, "can't be exported as ONNX"):
            onnx = to_onnx(network, traced, ["outputs"], model, batched=True)
            session = open_session(onnx, threads=1)
            used = [entry.name for entry in session.get_inputs()]
            for obs in others:
                [found] = session.run(None, {name: obs[name].numpy() for name in used})
                expected = network(*obs.values()).detach().numpy()
                if found.shape != expected.shape or not np.allclose(
                    found, expected, _TOLERANCE, _TOLERANCE, equal_nan=True
                ):
                    raise GpusimError(
                        f"{model.subject} can't be exported as ONNX: the file gives other outputs."
                        " An export keeps no randomness, no `if` on a tensor's values, and no"
                        " len() of a batch, for which x.shape[0] works."
                    )
    except GpusimError as error:
        reason = f"in {model.subject}, {error}" if isinstance(error, NotExportable) else error
        raise GpusimError(f"{reason} To train it anyway, give it `exportable = False`.") from error
