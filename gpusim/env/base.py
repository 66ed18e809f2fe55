"""What learners, bridges, benchmarks and the server need from a batch of envs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor

from gpusim.env.mirror import MirrorMap
from gpusim.errors import GpusimError
from gpusim.runtime import as_tensor

Observations = dict[str, Tensor]
Transition = tuple[Observations, Tensor, Tensor, Tensor, dict[str, Any]]
State = dict[str, dict[str, Tensor]]

CURRICULUM_STEPS = 16


class VectorEnv(ABC):
    """`num_envs` envs that step together. A tensor that one returns is the caller's to keep.

    An observation group is float32 of shape (envs, n), or if it is in `frame_stacks`, uint8 of
    shape (envs, frames * channels, height, width). The oldest frame comes first, and an episode
    starts with copies of its first.
    """

    config: Any  # the task's TaskSpec
    num_envs: int  #: How many envs step together.
    num_actions: int  #: The length of an action, or for discrete actions the number of choices.
    #: The lowest and highest useful actions, of shape (2, num_actions). None if they are discrete.
    action_range: Tensor | None
    device: torch.device  #: The device of all tensors.
    backend: str  #: The name of the physics engine in use.
    dt: float  #: The control period: simulated seconds per step.
    max_episode_steps: int  #: The time limit, in steps.
    sim: Any = None  #: The `Simulator`, if the env has one in this process.
    frame_stacks: Mapping[str, int] = MappingProxyType({})
    capturable: bool = False  # whether a caller's CUDA graph may record `step`

    @property
    def discrete(self) -> bool:
        """Whether actions are integers of shape (envs,), not floats of (envs, num_actions)."""
        return self.action_range is None

    @property
    def has_mirror(self) -> bool:
        """Whether the task is meant to be the same on the left and on the right."""
        return self.config.has_mirror

    @property
    def final_metrics(self) -> list[str]:
        """The metrics whose value is that at the end of each env's last episode."""
        terms = getattr(self.config, "metrics", {}).items()
        return [name for name, term in terms if term and term.get("when") == "end"]

    @property
    def log_interval(self) -> int | None:
        """The steps between two calls of `pop_log` that the task's curricula count on, if any."""
        has_terms = any(isinstance(entry, dict) for entry in self.config.curriculum.values())
        return CURRICULUM_STEPS if has_terms else None

    @abstractmethod
    def reset(self, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        """Start a new episode in every env. Returns the observations by group, and an info dict."""

    @abstractmethod
    def step(self, actions: Any) -> Transition:
        """Returns (obs, reward, terminated, truncated, info), and resets the envs that finish.

        `info["final_obs"]` is the observation before that reset. `info["diverged"]` marks envs
        whose physics blew up: they count as terminated, with zero reward and final observation.
        """

    @abstractmethod
    def observe(self) -> Observations:
        """What the last step or reset returned."""

    @abstractmethod
    def pop_log(self) -> dict[str, float]:
        """Statistics since the last call. This waits for the device.

        There is always `episode/diverged`, and once an episode has ended `episode/return`.
        """

    @abstractmethod
    def state_dict(self) -> State:
        """A copy of all that decides what happens next."""

    @abstractmethod
    def load_state_dict(self, state: State) -> None: ...

    def metrics(self) -> dict[str, Tensor]:
        """The task's metrics for the current state, one value per env."""
        return {}

    def mirror(self) -> MirrorMap:
        """How observations and actions look in a mirror. Raises `GpusimError` if it can't tell."""
        raise GpusimError(f"{self.config.name} has no left and right to mirror.")

    def command_columns(self) -> dict[str, list[bool]]:
        """By observation group: which of its columns hold a command."""
        return {}

    def set_ranks(self, ranks: int) -> None:  # noqa: B027
        """This many batches train together, so schedules count the steps of them all."""

    def stagger(self) -> None:  # noqa: B027
        """Shorten the current episodes at random, so that time-outs don't all come together."""

    def close(self) -> None:  # noqa: B027
        """Release what the env holds outside this process."""

    def _checked(self, actions: Any) -> Tensor:
        """The actions as a tensor on the env's device."""
        dtype = None if self.discrete else torch.float32
        actions = as_tensor("actions", actions, self.device, dtype)
        expected = (self.num_envs,) if self.discrete else (self.num_envs, self.num_actions)
        if actions.shape != expected:
            raise GpusimError(
                f"actions have shape {tuple(actions.shape)}, but must have {expected}."
            )
        return actions
