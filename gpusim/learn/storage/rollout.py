"""One rollout of an on-policy algorithm, with each image frame stored once."""

from collections.abc import Collection

import torch
from torch import Tensor

from gpusim.config.algo import AlgoConfig
from gpusim.env.base import Observations, VectorEnv
from gpusim.learn.storage.images import choose_codec, make_image_stores


class Rollout:
    """Tables of shape (steps, envs, ...). A sample's row is step * envs + env."""

    def __init__(self, config: AlgoConfig, env: VectorEnv, groups: Collection[str]) -> None:
        self.steps, self.num_envs, self.device = config.steps_per_env, env.num_envs, env.device
        self.size = self.steps * self.num_envs
        self._tables: list[Tensor] = []
        obs = {name: x for name, x in env.observe().items() if name in groups}
        codec = choose_codec(config, env.device)
        self.frames = make_image_stores(
            obs, env.frame_stacks, self.steps, codec, env.device, with_next=False
        )
        self.vectors = {
            name: self.table(*x.shape[1:]) for name, x in obs.items() if name not in self.frames
        }
        self.dones = self.table(dtype=torch.bool)

    def table(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A new one, of zeros."""
        size = (self.steps, self.num_envs, *shape)
        self._tables.append(torch.zeros(size, dtype=dtype, device=self.device))
        return self._tables[-1]

    @property
    def capturable(self) -> bool:
        return all(frames.capturable for frames in self.frames.values())

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in (*self._tables, *self.frames.values()))

    def add(self, t: int, obs: Observations, dones: Tensor) -> None:
        for name, table in self.vectors.items():
            table[t] = obs[name]
        for name, frames in self.frames.items():
            frames.add(obs[name], None, dones)
        self.dones[t] = dones

    def observations(self, rows: Tensor, groups: Collection[str]) -> Observations:
        obs = {name: take(x, rows) for name, x in self.vectors.items() if name in groups}
        for name in self.frames.keys() & groups:
            obs[name] = self.frames[name].observations(rows // self.num_envs, rows % self.num_envs)
        return obs

    def all_vectors(self) -> Observations:
        """Less the images, which no normaliser needs."""
        return {name: table.flatten(0, 1) for name, table in self.vectors.items()}


def take(table: Tensor, rows: Tensor) -> Tensor:
    """`index_select` copies rows several times as fast as indexing does."""
    return table.flatten(0, 1).index_select(0, rows)
