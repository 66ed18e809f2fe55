"""Left-right symmetry in learning: tied into the weights, or as mirrored samples."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from rsl_rl.models import MLPModel
from tensordict import TensorDict
from torch import Tensor, nn

from gpusim.config.algo import PPOConfig, SACConfig
from gpusim.env.base import Observations, VectorEnv
from gpusim.env.mirror import MirrorMap, Reflection
from gpusim.errors import GpusimError, notice
from gpusim.learn.policy import batch


def find_mirror(config: PPOConfig | SACConfig, env: VectorEnv) -> MirrorMap | None:
    """The task's mirror, if `config.symmetry` asks for it and it can be used."""
    auto = config.symmetry == "auto"
    if not config.symmetry or (auto and not env.has_mirror):
        return None
    try:
        if config.rnn or env.frame_stacks:
            what = "a recurrent policy" if config.rnn else "images"
            raise GpusimError(f"{what} can't be mirrored.")
        mirror = env.mirror()
    except GpusimError as error:
        if not auto:
            raise GpusimError(f"{error} Set algo.symmetry=false.") from error
        notice(f"learning without symmetry, which takes more steps: {error}")
        return None
    if mirror.asymmetry and auto:
        notice(
            f"learning without symmetry, which takes more steps: {mirror.asymmetry}"
            " algo.symmetry=true ignores that."
        )
        return None
    if mirror.asymmetry:
        notice(f"learning with symmetry, although {mirror.asymmetry}")
    return mirror


class Mirror:
    """A `MirrorMap` for tensors on a device."""

    def __init__(self, mirror: MirrorMap, device: torch.device) -> None:
        self.map, self.actions = mirror, mirror.actions.on(device)
        self._groups = {name: rule.on(device) for name, rule in mirror.observations.items()}

    def with_mirrored(self, obs: Mapping[str, Tensor]) -> Observations:
        """The samples, and then their mirror images."""
        return {name: torch.cat([x, self._groups[name](x)]) for name, x in obs.items()}

    def augment(
        self, env: Any, obs: TensorDict | None, actions: Tensor | None
    ) -> tuple[TensorDict | None, Tensor | None]:
        """As rsl-rl's symmetry extension calls it."""
        return (
            None if obs is None else batch(self.with_mirrored(obs.to_dict())),
            None if actions is None else torch.cat([actions, self.actions(actions)]),
        )

    def inputs(self, network: MLPModel) -> Reflection:
        return sum((self.map.observations[name] for name in network.obs_groups), Reflection([], []))


def invariant(size: int) -> Reflection:
    return Reflection.of_signs(*[1.0] * size)


def reversal(size: int) -> Reflection:
    """The mirror of a hidden layer."""
    return Reflection([*range(size)][::-1], [1.0] * size)


def unsigned(reflection: Reflection) -> Reflection:
    """Of a standard deviation."""
    return Reflection(reflection.order, [1.0] * len(reflection.order))


class TiedWeights:
    """Makes a plain MLP equivariant: mlp(inputs(x)) = outputs(mlp(x)).

    The mirror reverses the order of each hidden layer's units, which commutes with any
    activation. A layer between mirrors P and Q is equivariant if W = Q W P and b = Q b. Averaging
    with that mirror image projects weights and gradients onto those that are.
    """

    def __init__(
        self,
        mlp: nn.Sequential,
        inputs: Reflection,
        outputs: Reflection,
        vectors: Iterable[tuple[Tensor, Reflection]] = (),
    ) -> None:
        """`vectors` are further parameters, each with its own mirror."""
        layers = [layer for layer in mlp if isinstance(layer, nn.Linear)]
        widths = [layer.out_features for layer in layers[:-1]]
        mirrors = [inputs, *map(reversal, widths), outputs]
        axes: dict[Tensor, list[Reflection]] = {p: [rule] for p, rule in vectors}
        for layer, before, after in zip(layers, mirrors, mirrors[1:], strict=False):
            axes |= {layer.weight: [after, before], layer.bias: [after]}
        self._parameters, self._sizes = list(axes), [p.numel() for p in axes]

        # One signed permutation of all the numbers, so that a projection is a few operations.
        orders, signs = [], []
        places = torch.arange(sum(self._sizes)).split(self._sizes)
        for place, (parameter, rules) in zip(places, axes.items(), strict=True):
            order, sign = place.view(parameter.shape), torch.ones(())
            for axis, rule in enumerate(rules):
                order = order.index_select(axis, torch.tensor(rule.order))
                sign = sign[..., None] * torch.tensor(rule.signs)
            orders.append(order.flatten())
            signs.append(sign.flatten())
        device = layers[0].weight.device
        self._order, self._signs = torch.cat(orders).to(device), torch.cat(signs).to(device)

        self._weights = [p.detach().view(-1) for p in self._parameters]
        self._gradient = torch.zeros_like(self._signs)
        pieces = self._gradient.split(self._sizes)
        self._gradients = [x.view_as(p) for x, p in zip(pieces, self._parameters, strict=True)]

        # Averaging would shrink the random start, so one of each pair is copied instead.
        flat = torch.cat(self._weights)
        first = self._order >= torch.arange(len(flat), device=device)
        self._set_weights(torch.where(first, flat, self._mirrored(flat)))
        self.symmetrize_weights()

    def zero_grad(self) -> None:
        """The gradients then add up in one tensor."""
        self._gradient.zero_()
        for parameter, gradient in zip(self._parameters, self._gradients, strict=True):
            parameter.grad = gradient

    def symmetrize_gradients(self) -> None:
        self._gradient.lerp_(self._mirrored(self._gradient), 0.5)

    def symmetrize_weights(self) -> None:
        flat = torch.cat(self._weights)
        self._set_weights(self._mirrored(flat).add_(flat).mul_(0.5))

    def _mirrored(self, flat: Tensor) -> Tensor:
        return flat.index_select(0, self._order).mul_(self._signs)

    def _set_weights(self, flat: Tensor) -> None:
        torch.split_with_sizes_copy(flat, self._sizes, out=self._weights)
