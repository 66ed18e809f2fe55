"""The parts that rsl-rl's models lack: discrete actions, uint8 images and bfloat16 layers."""

import math
from contextlib import nullcontext

import torch
from rsl_rl.modules import MLP, Distribution, EmpiricalNormalization, GaussianDistribution
from torch import Tensor, nn


class Gaussian(GaussianDistribution):
    """rsl-rl's, but faster: it takes the logarithm of one std per action, not one per sample."""

    def update(self, mlp_output: Tensor) -> None:
        self._mean, self._std = mlp_output, self.std_param.clamp(*self.std_range)

    def sample(self) -> Tensor:
        return torch.addcmul(self._mean, self._std, torch.randn_like(self._mean))

    @property
    def mean(self) -> Tensor:
        return self._mean

    @property
    def std(self) -> Tensor:
        return self._std.expand_as(self._mean)

    @property
    def entropy(self) -> Tensor:
        return (self._log_volume() + self.output_dim / 2).expand(self._mean.shape[:-1])

    def log_prob(self, outputs: Tensor) -> Tensor:
        error = (outputs - self._mean) / self._std
        return -0.5 * (error * error).sum(-1) - self._log_volume()

    def _log_volume(self) -> Tensor:
        return (self._std * math.sqrt(2 * math.pi)).log().sum()


class Choice(Distribution):
    """A categorical distribution over `output_dim` actions, from their logits or values."""

    def update(self, mlp_output: Tensor) -> None:
        self._log_p = mlp_output.log_softmax(-1)

    def sample(self) -> Tensor:
        p = self._log_p.detach().exp()
        return (p / torch.empty_like(p).exponential_()).argmax(-1)  # multinomial would synchronise

    def deterministic_output(self, mlp_output: Tensor) -> Tensor:
        return mlp_output.argmax(-1)

    def as_deterministic_output_module(self) -> nn.Module:
        return _Best()

    @property
    def input_dim(self) -> int:
        return self.output_dim

    @property
    def std(self) -> Tensor:
        """Of the one-hot action."""
        p = self._log_p.exp()
        return (p * (1 - p)).sqrt()

    @property
    def entropy(self) -> Tensor:
        return -(self._log_p.exp() * self._log_p).sum(-1)

    @property
    def params(self) -> tuple[Tensor, ...]:
        return (self._log_p,)

    def log_prob(self, outputs: Tensor) -> Tensor:
        return self._log_p.gather(-1, outputs.long().unsqueeze(-1)).squeeze(-1)

    def kl_divergence(self, old: tuple[Tensor, ...], new: tuple[Tensor, ...]) -> Tensor:
        return (old[0].exp() * (old[0] - new[0])).sum(-1)


class _Best(nn.Module):
    def forward(self, scores: Tensor) -> Tensor:
        return scores.argmax(-1)


class WeightedNormalization(EmpiricalNormalization):
    """Each column comes out with the size of its gain. A checkpoint holds that in the std."""

    def __init__(self, gains: Tensor) -> None:
        super().__init__(len(gains))
        self.gains = gains

    def update(self, x: Tensor) -> None:
        super().update(x)
        self._std.copy_(self._var.sqrt() / self.gains)


class MixedMLP(MLP):
    """Hidden layers in bfloat16. The weights and the output layer stay in float32."""

    def forward(self, x: Tensor) -> Tensor:
        layers = list(self)
        last = layers.index(self.output_layer)
        with _bfloat16(x):
            for layer in layers[:last]:
                x = layer(x)
        x = x.float()
        for layer in layers[last:]:
            x = layer(x)
        return x


class ImageEncoder(nn.Module):
    """An rsl-rl CNN that takes uint8 images, and sees them as 0 to 1."""

    def __init__(self, cnn: nn.Sequential, bfloat16: bool) -> None:
        super().__init__()
        self.cnn, self._bfloat16 = cnn, bfloat16

    def forward(self, images: Tensor) -> Tensor:
        # Each type gets the memory layout in which the CPU convolves it fastest.
        if self._bfloat16:
            x = images.bfloat16()
        else:
            x = images.contiguous(memory_format=torch.channels_last).float()
        with _bfloat16(x) if self._bfloat16 else nullcontext():
            return self.cnn(x.mul_(1 / 255)).float()


class SharedEncoder(nn.Module):
    """The actor's encoder for a critic. It reuses the result if the actor saw the same images."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder, self._latest = encoder, list[tuple[Tensor, Tensor]]()
        encoder.register_forward_hook(self._remember)

    def _remember(self, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        self._latest[:] = [(inputs[0], output)]

    def forward(self, images: Tensor) -> Tensor:
        if not self._latest or self._latest[0][0] is not images:
            self.encoder(images)
        return self._latest.pop()[1]


def _bfloat16(x: Tensor) -> torch.autocast:
    """A cached cast of the weights would go stale in a CUDA graph."""
    return torch.autocast("cuda" if x.is_cuda else "cpu", torch.bfloat16, cache_enabled=False)
