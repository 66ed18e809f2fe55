"""rsl-rl's rollout storage, with images kept apart so that each frame is stored once."""

from collections.abc import Iterator
from typing import Any

import torch
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from gpusim.env.base import VectorEnv
from gpusim.learn.codecs import make_codec
from gpusim.learn.config import AlgoConfig
from gpusim.learn.frames import FrameStore
from gpusim.learn.policy import batch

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
        return map(self._completed, super().generator())

    def mini_batch_generator(self, *sizes: int) -> Iterator[RolloutStorage.Batch]:
        return map(self._completed, super().mini_batch_generator(*sizes))

    def _completed(self, samples: RolloutStorage.Batch) -> RolloutStorage.Batch:
        samples.observations = self.with_images(samples.observations)
        return samples

    def _less_images(self, obs: Any) -> TensorDict:
        kept = {name: value for name, value in obs.items() if name not in self.frames}
        if self.frames:
            kept[_PLACE] = torch.stack([torch.full_like(self._envs, self.step), self._envs], 1)
        return batch(kept)


def rollout_bytes(config: AlgoConfig, numbers: int, pixels: int, actions: int) -> int:
    """Per env: the rollout, its normalised copy, and a minibatch's activations and gradients."""
    activations = (6 * sum(config.hidden_dims) + 2 * pixels) // getattr(config, "minibatches", 1)
    return config.steps_per_env * (4 * (3 * numbers + 4 * actions + activations) + pixels)
