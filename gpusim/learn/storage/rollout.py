"""rsl-rl's rollout storage, with images kept apart so that each frame is stored once."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor

from gpusim.env.base import VectorEnv
from gpusim.learn.config import AlgoConfig
from gpusim.learn.policy import batch
from gpusim.learn.storage.codecs import make_codec
from gpusim.learn.storage.frames import FrameStore

_PLACE = "_place"  # stands in for the images: (slot, env) of each sample


class Rollout(RolloutStorage):
    def __init__(self, kind: str, config: AlgoConfig, env: VectorEnv) -> None:
        obs, steps = env.observe(), config.steps_per_env
        codec = make_codec(config.codec, config.codec_level)
        self.frames = {
            name: FrameStore(
                steps,
                env.num_envs,
                obs[name].shape[1:],
                stack,
                codec,
                env.device,
                torch.get_num_threads(),
            )
            for name, stack in env.frame_stacks.items()
        }
        self._envs = torch.arange(env.num_envs, device=env.device)
        shape = [] if env.discrete else [env.num_actions]
        self.step = 0
        super().__init__(kind, env.num_envs, steps, self._less_images(obs), shape, str(env.device))

    @property
    def nbytes(self) -> int:
        tables = [*vars(self).values(), *self.observations.values(), *self.frames.values()]
        tables += self.distribution_params or ()
        return sum(x.nbytes for x in tables if isinstance(x, Tensor | FrameStore))

    def add_transition(self, transition: RolloutStorage.Transition) -> None:
        for name, frames in self.frames.items():
            frames.add(transition.observations[name], None, transition.dones)
        if self.frames:
            transition.observations = self._less_images(transition.observations)
        super().add_transition(transition)

    def with_images(self, stored: TensorDict) -> TensorDict:
        """Rows of `observations`, as the env gave them."""
        if not self.frames:
            return stored
        place = stored[_PLACE].unbind(1)
        images = {name: frames.observations(*place) for name, frames in self.frames.items()}
        return stored.exclude(_PLACE).update(images)

    def generator(self) -> Iterator[RolloutStorage.Batch]:
        for step in super().generator():
            step.observations = self.with_images(step.observations)
            yield step

    def mini_batch_generator(self, count: int, epochs: int) -> Iterator[RolloutStorage.Batch]:
        """As rsl-rl's, but `index_select` copies rows several times as fast as indexing."""
        order = torch.randperm(self.num_envs * self.num_transitions_per_env, device=self.device)
        for rows in order.tensor_split(count) * epochs:
            take = partial(_take, rows)
            obs = batch({name: take(value) for name, value in self.observations.items()})
            yield RolloutStorage.Batch(
                self.with_images(obs),
                *map(take, (self.actions, self.values, self.advantages, self.returns)),
                old_actions_log_prob=take(self.actions_log_prob),
                old_distribution_params=tuple(map(take, self.distribution_params)),
            )

    def _less_images(self, obs: Any) -> TensorDict:
        kept = {name: value for name, value in obs.items() if name not in self.frames}
        if self.frames:
            kept[_PLACE] = torch.stack([torch.full_like(self._envs, self.step), self._envs], 1)
        return batch(kept)


def _take(rows: Tensor, table: Tensor) -> Tensor:
    return table.flatten(0, 1).index_select(0, rows)


def rollout_bytes(config: AlgoConfig, numbers: int, pixels: int, actions: int) -> int:
    """Per env: the rollout, its normalised copy, and a minibatch's activations and gradients."""
    activations = (6 * sum(config.hidden_dims) + 2 * pixels) // getattr(config, "minibatches", 1)
    return config.steps_per_env * (4 * (3 * numbers + 4 * actions + activations) + pixels)
