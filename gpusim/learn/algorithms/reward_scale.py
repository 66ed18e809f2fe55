"""Running statistics of the discounted returns, by which rewards are scaled."""

import torch
from rsl_rl.modules import EmpiricalNormalization
from torch import Tensor, nn


class ReturnStatistics(nn.Module):
    returns: Tensor

    def __init__(self, num_envs: int, gamma: float, device: torch.device) -> None:
        super().__init__()
        self.register_buffer("returns", torch.zeros(num_envs))
        self.spread, self._gamma = EmpiricalNormalization(1), gamma
        self.to(device)

    def accumulate(self, rewards: Tensor, dones: Tensor) -> Tensor:
        """For a rollout of (steps, envs), each step's discounted sum since its episode began."""
        sums = torch.empty_like(rewards)
        for total, reward, going in zip(sums, rewards, ~dones, strict=True):
            torch.add(reward, self.returns, alpha=self._gamma, out=total)
            torch.mul(total, going, out=self.returns)
        return sums

    def update(self, sums: Tensor) -> None:
        self.spread.update(sums.view(-1, 1))

    def size(self) -> Tensor:
        """With the mean too: a steady reward has no spread, and still adds up."""
        return torch.hypot(self.spread.std, self.spread.mean / 4) + self.spread.eps
