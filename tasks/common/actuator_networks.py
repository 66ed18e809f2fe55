"""An actuator network, from the user's own module or from weights alone."""

import inspect
import zipfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from gpusim.config.imports import import_owner, split_name
from gpusim.errors import GpusimError, unknown
from gpusim.robots.names import listing

Activation = Literal["softsign", "tanh", "relu", "elu", "silu"]
_ACTIVATIONS: dict[str, type[nn.Module]] = {
    kind.__name__.lower(): kind for kind in (nn.Softsign, nn.Tanh, nn.ReLU, nn.ELU, nn.SiLU)
}
_FIRST_RECURRENT = "weight_ih_l0"
_PROBE = 97  # a batch size that no layer is likely to have


def read_weights(file: str) -> dict[str, Tensor]:
    """A state dict from an .npz file, which can hold nothing but arrays."""
    try:
        with zipfile.ZipFile(Path(file).expanduser()) as archive:
            weights = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
        tensors = {name: torch.from_numpy(x.astype(np.float32)) for name, x in weights.items()}
    except OSError as error:
        raise GpusimError(f"can't read {file}: {error.strerror}.") from error
    except (zipfile.BadZipFile, ValueError, TypeError) as error:
        raise GpusimError(
            f"{file} isn't an .npz file of numbers. Pickles and TorchScript can run code, so they"
            " aren't loaded. Save it with numpy.savez(FILE, **module.state_dict())."
        ) from error
    if bad := [name for name, x in tensors.items() if not x.isfinite().all()]:
        raise GpusimError(f"{file} has NaN or infinity in {listing(bad, 3)}.")
    return tensors


class _FromWeights(nn.Module):
    """`in_scale`, an LSTM or a GRU, linear layers and `out_scale`: those that `weights` has."""

    def __init__(self, weights: dict[str, Tensor], activation: Activation | None) -> None:
        super().__init__()
        left = dict(weights)
        self.in_scale = nn.Buffer(left.pop("in_scale", torch.ones(1)).flatten())
        self.out_scale = nn.Buffer(left.pop("out_scale", torch.ones(1)).flatten())
        self.rnn, layers = _take_rnn(left), _take_linear_layers(left)
        if left or not layers:
            raise GpusimError(
                f"the weights aren't those of an LSTM, a GRU or an MLP: {listing(left or weights)}."
                " Give your `module` too."
            )
        if len(layers) > 1 and activation is None:
            raise GpusimError(f"weights don't say which `activation`: {', '.join(_ACTIVATIONS)}.")
        self.inputs = self.rnn.input_size if self.rnn else layers[0].in_features
        self.head = nn.Sequential(layers[0])
        for layer in layers[1:]:
            self.head.extend([_ACTIVATIONS[str(activation)](), layer])

    def forward(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        x = x * self.in_scale
        if self.rnn:
            x, state = self.rnn(x[None], state)
        return self.head(x) * self.out_scale, state


def _take_rnn(left: dict[str, Tensor]) -> nn.LSTM | nn.GRU | None:
    first = next((name for name in left if name.endswith(_FIRST_RECURRENT)), None)
    if first is None:
        return None
    prefix = first.removesuffix(_FIRST_RECURRENT)
    names = [name for name in left if name.startswith((f"{prefix}weight_", f"{prefix}bias_"))]
    own = {name.removeprefix(prefix): left.pop(name) for name in names}
    (gates, inputs), hidden = own[_FIRST_RECURRENT].shape, own["weight_hh_l0"].shape[1]
    layers = sum(name.startswith("weight_ih") for name in own)
    rnn = (nn.GRU if gates == 3 * hidden else nn.LSTM)(inputs, hidden, layers, "bias_ih_l0" in own)
    rnn.load_state_dict(own)
    return rnn


def _take_linear_layers(left: dict[str, Tensor]) -> list[nn.Linear]:
    layers = []
    for name in [name for name, x in left.items() if name.endswith("weight") and x.dim() == 2]:
        prefix, (outputs, inputs) = name.removesuffix("weight"), left[name].shape
        own = {key: left.pop(prefix + key) for key in ("weight", "bias") if prefix + key in left}
        layers.append(nn.Linear(inputs, outputs, "bias" in own))
        layers[-1].load_state_dict(own)
    return layers


def _users_module(name: str) -> nn.Module:
    """Only a module's class, so that a stored config can't name just any callable."""
    found, (path, name) = vars(import_owner(name, "module")), split_name(name)
    kinds = {k: v for k, v in found.items() if isinstance(v, type) and issubclass(v, nn.Module)}
    if name not in kinds:
        raise unknown(f"torch.nn.Module in {path}:", name, kinds)
    return kinds[name]()


class ActuatorNetwork:
    """(batch, 2 * history) to a torque, with any recurrent state as tensors of batch first."""

    def __init__(
        self,
        weights: str | None,
        module: str | None,
        activation: Activation | None,
        history: int | None,
        device: torch.device,
    ) -> None:
        if not weights and not module:
            raise GpusimError("give `weights`, `module` or both.")
        given = read_weights(weights) if weights else {}
        try:
            with torch.random.fork_rng([]):
                torch.default_generator.manual_seed(0)  # a module is the same in every process
                self._module = _users_module(module) if module else _FromWeights(given, activation)
            if module and weights:
                self._module.load_state_dict(given)
            self._module.eval().float().requires_grad_(False).to(device)
            inputs = self._module.inputs if isinstance(self._module, _FromWeights) else 2
            self.history = history or max(1, inputs // 2)
            self._recurrent = len(inspect.signature(self._module.forward).parameters) > 1
            torque, state = self._call(torch.zeros(_PROBE, 2 * self.history, device=device), None)
            parts = [] if state is None else [state] if isinstance(state, Tensor) else list(state)
            self._axes = [list(part.shape).index(_PROBE) for part in parts]
        except GpusimError:
            raise
        except (RuntimeError, TypeError, ValueError, KeyError) as error:
            raise GpusimError(
                f"{module or weights} must load, and turn (batch, 2 * history) into a torque, but:"
                f" {' '.join(str(error).split())[:300]}"
            ) from error
        if torque.numel() != _PROBE:
            raise GpusimError(f"the network gives {torque.numel() // _PROBE} values, not a torque.")
        self._single = isinstance(state, Tensor)
        self.shapes = [x.movedim(k, 0).shape[1:] for x, k in zip(parts, self._axes, strict=True)]

    def _call(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        return self._module(x, state) if self._recurrent else (self._module(x), None)

    def __call__(self, x: Tensor, memory: list[Tensor]) -> Tensor:
        """`memory` has a tensor for each of `shapes`, which advances in place."""
        views = [kept.movedim(0, axis) for kept, axis in zip(memory, self._axes, strict=True)]
        state = tuple(view.contiguous() for view in views)
        torque, after = self._call(x, state[0] if self._single else state or None)
        for view, value in zip(views, [after] if self._single else after or (), strict=True):
            view.copy_(value)
        return torque.reshape(-1)
