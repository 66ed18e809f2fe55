"""A transformer over the last frames, which also learns to estimate the base's velocity.

    gpusim train task=sim2real robot=go1 task.history.policy=5 --config-dir examples \\
        'algo.actor={func: history_transformer.Actor, frames: 5}'
"""

import torch
from torch import Tensor, nn


class Actor(nn.Module):
    def __init__(
        self, inputs: dict[str, tuple[int, ...]], outputs: int, frames: int, width: int = 32
    ) -> None:
        super().__init__()
        self.frames, size = frames, inputs["policy"][0] // frames
        self.embed = nn.Linear(size, width)
        self.positions = nn.Parameter(0.1 * torch.randn(frames, width))
        self.encoder = nn.TransformerEncoderLayer(width, 2, 2 * width, 0.0, batch_first=True)
        self.estimator = nn.Linear(width, 3)
        self.head = nn.Sequential(
            nn.Linear(size + width + 3, 128), nn.SiLU(), nn.Linear(128, outputs)
        )
        nn.init.zeros_(self.head[-1].weight)  # so that it starts by standing

    def encode(self, obs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The newest frame, and what the transformer makes of them all."""
        history = obs["policy"].reshape(obs["policy"].shape[0], self.frames, -1)
        return history[:, -1], self.encoder(self.embed(history) + self.positions)[:, -1]

    def forward(self, obs: dict[str, Tensor]) -> Tensor:
        newest, summary = self.encode(obs)
        return self.head(torch.cat([newest, summary, self.estimator(summary).detach()], 1))

    def loss(self, obs: dict[str, Tensor]) -> Tensor:
        """The critic's group begins with the base's linear velocity."""
        return nn.functional.mse_loss(self.estimator(self.encode(obs)[1]), obs["critic"][:, :3])
