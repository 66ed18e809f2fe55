"""Adam and Muon in one optimiser, whose learning rate and step count stay on the device."""

from collections.abc import Iterable
from typing import Any

import torch
from rsl_rl.models import MLPModel
from torch import Tensor, nn
from torch.optim.adam import adam

from gpusim.config.algo import AlgoConfig
from gpusim.learn.own.model import OwnModel
from gpusim.learn.symmetry import TiedWeights

MOMENTUM = 0.9  # of Muon, and of Adam
ADAM_EPS = 1e-8
QUINTIC = (3.4445, -4.7750, 2.0315)  # from Jordan et al. 2024, as in torch.optim.Muon
NEWTON_SCHULZ_STEPS = 5


def orthogonalized(matrices: Tensor) -> Tensor:
    """Roughly U V' for each matrix U S V' of a stack, by Newton-Schulz iteration.

    torch.optim.Muon does this in bfloat16, which is ten times slower on a CPU without that type.
    """
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True).clamp_(min=1e-7)
    a, b, c = QUINTIC
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = torch.bmm(x, x.mT)
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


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
        self._muon_gain, self._tied = muon_gain, list(tied)
        # Matrices of one shape, such as an actor's and a critic's, take their step together.
        by_shape: dict[torch.Size, list[Tensor]] = {}
        for p in matrices:
            by_shape.setdefault(p.shape, []).append(p)
        self._stacks = [(ps, ps[0].new_zeros(len(ps), *shape)) for shape, ps in by_shape.items()]
        for stack, momenta in self._stacks:
            for p, momentum in zip(stack, momenta, strict=True):
                self.state[p] = {"momentum_buffer": momentum}
        self._others = [p for p in self.parameters if p not in self.state]
        # Muon's runs are short, so the Adam beside it has a short memory too.
        self.beta2 = 0.99 if by_shape else 0.999
        for p in self._others:
            moments = {name: torch.zeros_like(p) for name in ("exp_avg", "exp_avg_sq")}
            self.state[p] = {"step": p.new_zeros(()), **moments}

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """PyTorch's own imports its whole compiler, which takes a second or two."""
        self.param_groups.append(self.defaults | param_group)

    def muon_gain(self, matrix: Tensor) -> float:
        return self._muon_gain * max(1, matrix.shape[0] / matrix.shape[1]) ** 0.5

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        if rate is not self.rate:  # rsl-rl's adaptive schedule puts a float there
            rate = self.param_groups[0]["lr"] = self.rate.fill_(rate)
        self.symmetrize_gradients()
        for stack, momenta in self._stacks:
            slopes = torch.stack([torch.zeros_like(p) if p.grad is None else p.grad for p in stack])
            momenta.lerp_(slopes, 1 - MOMENTUM)
            directions = orthogonalized(slopes.lerp_(momenta, MOMENTUM))  # Nesterov's
            for p, direction in zip(stack, directions, strict=True):
                p.addcmul_(direction, rate, value=-self.muon_gain(p))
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
            beta1=MOMENTUM,
            beta2=self.beta2,
            lr=0.0 if rate.is_meta else rate,  # that device has no kernel for a tensor here
            weight_decay=0.0,
            eps=ADAM_EPS,
            maximize=False,
        )
        for tied in self._tied:  # or rounding errors would add up
            tied.symmetrize_weights()

    def symmetrize_gradients(self) -> None:
        for tied in self._tied:
            tied.symmetrize_gradients()

    def zero_grad(self, set_to_none: bool = True) -> None:
        for p in self.parameters:
            p.grad = None
        for tied in self._tied:
            tied.zero_grad()

    def save(self) -> dict[str, Any]:
        """Laid out as the state dict of PyTorch's Adam."""
        states = [self.state[p] for p in self.parameters]
        return {"state": dict(enumerate(states)), "param_groups": [{"lr": self.rate}]}

    def restore(self, saved: dict[str, Any]) -> None:
        """In place, and from any device. A parameter that has taken no step may be missing."""
        for index, moments in saved["state"].items():
            for name, value in moments.items():
                self.state[self.parameters[index]][name].copy_(value)
        self.rate.fill_(saved["param_groups"][0]["lr"])


def _hidden_matrices(network: MLPModel) -> list[Tensor]:
    if isinstance(network, OwnModel):
        return network.hidden_matrices()
    return [layer.weight for layer in network.mlp if isinstance(layer, nn.Linear)][:-1]


def make_optimizer(
    config: AlgoConfig, networks: Iterable[MLPModel], tied: Iterable[TiedWeights] = ()
) -> Optimizer:
    """With optimizer=muon, Muon takes the weight matrices of the hidden layers."""
    networks = list(networks)
    hidden = [matrix for network in networks for matrix in _hidden_matrices(network)]
    parameters = (p for network in networks for p in network.parameters())
    matrices = hidden if config.optimizer == "muon" else []
    return Optimizer(parameters, config.learning_rate, matrices, config.muon_gain, tied)
