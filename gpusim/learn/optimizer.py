"""Adam and Muon in one optimiser, whose learning rate and step count stay on the device."""

from collections.abc import Iterable
from typing import Any

import torch
from rsl_rl.models import MLPModel
from torch import Tensor, nn
from torch.optim.adam import adam

from gpusim.learn.config import AlgoConfig
from gpusim.learn.symmetry import TiedWeights

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.7750, 2.0315)  # from Jordan et al. 2024, as in torch.optim.Muon
_NEWTON_SCHULZ_STEPS = 5


def orthogonalized(matrix: Tensor) -> Tensor:
    """Roughly U V' of the matrix U S V', by Newton-Schulz iteration.

    torch.optim.Muon does this in bfloat16, which is ten times slower on a CPU without that type.
    """
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / x.norm().clamp_(min=1e-7)
    a, b, c = _QUINTIC
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = nn.functional.linear(x, x)
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if tall else x


class Optimizer(torch.optim.Optimizer):
    """Muon for `matrices`, at `muon_gain` times the rate, and Adam for the other parameters.

    Weights that are `tied` to their mirror image stay so.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float,
        matrices: Iterable[Tensor] = (),
        muon_gain: float = 1.0,
        tied: Iterable[TiedWeights] = (),
    ) -> None:
        self.parameters = list(dict.fromkeys(parameters))
        self.rate = self.parameters[0].new_tensor(rate)
        super().__init__(self.parameters, {"lr": self.rate})
        self._matrices, self._muon_gain, self._tied = list(matrices), muon_gain, list(tied)
        by_muon = set(self._matrices)
        self._others = [p for p in self.parameters if p not in by_muon]
        # Muon's runs are short, so the Adam beside it has a short memory too.
        self._beta2 = 0.99 if self._matrices else 0.999
        for p in self._matrices:
            self.state[p] = {"momentum_buffer": torch.zeros_like(p)}
        for p in self._others:
            moments = {name: torch.zeros_like(p) for name in ("exp_avg", "exp_avg_sq")}
            self.state[p] = {"step": p.new_zeros(()), **moments}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        if rate is not self.rate:  # rsl-rl's adaptive schedule puts a float there
            rate = self.param_groups[0]["lr"] = self.rate.fill_(rate)
        for tied in self._tied:
            tied.symmetrize_gradients()
        for p in self._matrices:
            assert p.grad is not None
            momentum = self.state[p]["momentum_buffer"].lerp_(p.grad, 1 - _MOMENTUM)
            direction = orthogonalized(p.grad.lerp(momentum, _MOMENTUM))  # Nesterov's
            gain = self._muon_gain * max(1, len(p) / p.shape[1]) ** 0.5
            p.addcmul_(direction, rate, value=-gain)
        gradients = {p: p.grad for p in self._others if p.grad is not None}
        adam(
            list(gradients),
            list(gradients.values()),
            [self.state[p]["exp_avg"] for p in gradients],
            [self.state[p]["exp_avg_sq"] for p in gradients],
            [],
            [self.state[p]["step"] for p in gradients],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=self._beta2,
            lr=0.0 if rate.is_meta else rate,  # that device has no kernel for a tensor here
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
        for tied in self._tied:  # or rounding errors would add up
            tied.symmetrize_weights()

    def zero_grad(self, set_to_none: bool = True) -> None:
        for p in self.parameters:
            p.grad = None
        for tied in self._tied:
            tied.zero_grad()


def make_optimizer(
    config: AlgoConfig, networks: Iterable[MLPModel], tied: Iterable[TiedWeights] = ()
) -> Optimizer:
    """With optimizer=muon, Muon takes the weight matrices of the hidden layers."""
    networks = list(networks)
    hidden = [
        layer.weight
        for network in networks
        for layer in network.mlp
        if isinstance(layer, nn.Linear) and layer is not network.mlp.output_layer
    ]
    parameters = (p for network in networks for p in network.parameters())
    matrices = hidden if config.optimizer == "muon" else []
    return Optimizer(parameters, config.learning_rate, matrices, config.muon_gain, tied)


def save_moments(*optimizers: Optimizer) -> dict[str, Any]:
    """As the state dict of one optimiser over all their parameters."""
    states = [optimizer.state[p] for optimizer in optimizers for p in optimizer.parameters]
    return {"state": dict(enumerate(states)), "param_groups": [{"lr": optimizers[0].rate}]}


def load_moments(saved: dict[str, Any], *optimizers: Optimizer) -> None:
    """In place, and from any device. A parameter that has taken no step may be missing."""
    states = [optimizer.state[p] for optimizer in optimizers for p in optimizer.parameters]
    for index, moments in saved["state"].items():
        for name, value in moments.items():
            states[index][name].copy_(value)
    for optimizer in optimizers:
        optimizer.rate.fill_(saved["param_groups"][0]["lr"])
