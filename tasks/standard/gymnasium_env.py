"""Any registered Gymnasium env as a `VectorEnv`. The copies step one after another."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.devices import resolve_device
from gpusim.config.task import TaskSpec
from gpusim.env.base import Observations, State, Transition, VectorEnv
from gpusim.env.choices import as_choices, require_choices
from gpusim.env.kinds.episodes import episode_log
from gpusim.errors import GpusimError, import_extra, notice, unknown

_DEFAULT_EPISODE_STEPS = 1000


class GymnasiumEnv(VectorEnv):
    """Observations are flattened, and continuous actions are clipped to their space."""

    config: TaskSpec
    backend = "gymnasium"

    def __init__(
        self,
        config: TaskSpec,
        num_envs: int,
        seed: int,
        backend: str,
        device: str | torch.device,
    ) -> None:
        if backend not in ("auto", self.backend):
            raise GpusimError(
                f"{config.id} brings its own physics, so it can't run on backend={backend}."
                " Use backend=auto."
            )
        self._gym = import_extra("gymnasium", "gym", "task=gymnasium")
        self.config, self.num_envs, self.device = config, num_envs, resolve_device(device)
        first = self._make()
        self._read_spaces(first)
        self.dt = _step_seconds(first)
        self.max_episode_steps = first.spec.max_episode_steps or _DEFAULT_EPISODE_STEPS
        if not first.spec.max_episode_steps:
            notice(
                f"{config.id} has no time limit, so episodes are cut at {self.max_episode_steps}"
                " steps. Set another with task.episode_steps."
            )
        self.envs = [first, *(self._make() for _ in range(num_envs - 1))]
        size = self._gym.spaces.flatdim(self._observation_space)
        self._obs = np.zeros((num_envs, size), np.float32)
        self._steps, self._returns = np.zeros(num_envs, np.int64), np.zeros(num_envs)
        self._totals = np.zeros(5)  # for `episode_log`
        self._generator = torch.Generator()
        self.reset(seed)

    def _make(self) -> Any:
        gym, config = self._gym, self.config
        limit = {"max_episode_steps": config.episode_steps} if config.episode_steps else {}
        try:
            return gym.make(config.id, **config.kwargs | limit)
        except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv) as error:
            raise unknown("Gymnasium id", config.id, gym.registry) from error
        except (gym.error.Error, ImportError, OSError, TypeError, ValueError) as error:
            raise GpusimError(
                f"Gymnasium can't make {config.id}: {error} Check task.id and task.kwargs, and"
                " that the env's packages are installed."
            ) from error

    def _read_spaces(self, env: Any) -> None:
        self._observation_space, space = env.observation_space, env.action_space
        self._action_space = space
        if not self._observation_space.is_np_flattenable:
            raise GpusimError(
                f"{self.config.id} observes {self._observation_space}, which has no fixed size."
                " Register it with a wrapper that gives it one."
            )
        if isinstance(space, self._gym.spaces.Discrete):
            self.num_actions, self.action_range = int(space.n), None
        elif isinstance(space, self._gym.spaces.Box):
            low, high = (bound.ravel().astype(np.float32) for bound in (space.low, space.high))
            if not space.is_bounded():
                notice(f"{self.config.id} has unbounded actions. Their range is taken as 2 wide.")
                low = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
                high = np.where(np.isfinite(high), high, low + 2)
            self.num_actions, self.action_range = len(low), self._tensor(np.stack([low, high]))
        else:
            raise GpusimError(
                f"{self.config.id} takes actions from {space}, but only Box and Discrete are"
                " supported. Register it with an ActionWrapper that converts from one of those."
            )

    def reset(self, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        if seed is not None:
            self._generator.manual_seed(seed)
        for index in range(self.num_envs):
            self._restart(index, self._draw_seed())
        return self.observe(), {}

    def _draw_seed(self) -> int:
        return int(torch.randint(2**31, (), generator=self._generator))

    def _restart(self, index: int, seed: int | None = None) -> None:
        self._obs[index] = self._flat(self.envs[index].reset(seed=seed)[0])
        self._steps[index] = self._returns[index] = 0

    def step(self, actions: Any) -> Transition:
        actions, diverged = self._native(self._checked(actions).detach().cpu())
        reward = np.zeros(self.num_envs, np.float32)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        for i in np.flatnonzero(~diverged).tolist():
            obs, reward[i], terminated[i], truncated[i], _ = self.envs[i].step(actions[i])
            self._obs[i] = self._flat(obs)
        diverged |= ~(np.isfinite(self._obs).all(1) & np.isfinite(reward))
        self._obs[diverged] = reward[diverged] = 0
        self._steps += 1
        self._returns += reward
        terminated |= diverged
        truncated = (truncated | (self._steps >= self.max_episode_steps)) & ~terminated
        info = {"final_obs": self.observe(), "diverged": self._tensor(diverged)}
        for i in np.flatnonzero(terminated | truncated).tolist():
            self._totals += (1, terminated[i], diverged[i], self._returns[i], self._steps[i])
            self._restart(i)
        ended = self._tensor(terminated), self._tensor(truncated)
        return self.observe(), self._tensor(reward), *ended, info

    def _native(self, actions: Tensor) -> tuple[Any, np.ndarray]:
        """The actions as members of the env's space, and the envs whose action isn't a number."""
        space = self._action_space
        if self.discrete:
            choices = as_choices(actions).numpy()
            require_choices(choices, self.num_actions)
            return (choices + space.start).tolist(), np.zeros(self.num_envs, bool)
        values = actions.numpy().reshape(-1, *space.shape).clip(space.low, space.high)
        broken = ~np.isfinite(values).reshape(self.num_envs, -1).all(1)
        values[broken] = 0
        return (values if space.dtype.kind == "f" else values.round()).astype(space.dtype), broken

    def _flat(self, observation: Any) -> Any:
        return self._gym.spaces.flatten(self._observation_space, observation)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def observe(self) -> Observations:
        return {"policy": self._tensor(self._obs)}

    def stagger(self) -> None:
        shape = (self.num_envs,)
        self._steps[:] = torch.randint(self.max_episode_steps, shape, generator=self._generator)

    def pop_log(self) -> dict[str, float]:
        totals, self._totals = self._totals, np.zeros_like(self._totals)
        return episode_log(totals.tolist(), self.dt)

    def state_dict(self) -> State:
        """Only a seed: Gymnasium has no way to read an env's state, short of pickling it."""
        # From the current observations, so that each resume starts other episodes.
        words = [self._generator.initial_seed(), *self._obs[:, 0].view(np.uint32), *self._steps]
        seed = np.random.SeedSequence([int(word) for word in words]).generate_state(1)[0]
        return {"env": {"seed": torch.tensor(int(seed))}}

    def load_state_dict(self, state: State) -> None:
        notice(f"the state of {self.config.id} can't be saved, so its episodes start again.")
        self.reset(int(state["env"]["seed"]))

    def close(self) -> None:
        for env in self.envs:
            env.close()


def _step_seconds(env: Any) -> float:
    """Gymnasium has no standard name for it. Without any, a step counts as one second."""
    seconds = getattr(env.unwrapped, "dt", None)
    return seconds if isinstance(seconds, float) else 1 / (env.metadata.get("render_fps") or 1)
