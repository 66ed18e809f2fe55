"""What chooses the actions at play: a run's policy, or a stand-in for one."""

from contextlib import suppress
from pathlib import Path

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from gpusim.env.base import Observations
from gpusim.env.env import Env
from gpusim.errors import GpusimError, notice
from gpusim.learn.policy import batch, load_policy
from gpusim.learn.runs.run import NoCheckpoint, Run
from gpusim.learn.trained import load_progress

Stamps = list[tuple[Path, int, int]]  # each checkpoint, with its size and its time of change


class Zero:
    label = "zero actions"

    def __init__(self, env: Env) -> None:
        self._env = env

    def __call__(self, obs: Observations) -> Tensor:
        env = self._env
        return torch.zeros(1, dtype=torch.long) if env.discrete else torch.zeros(1, env.num_actions)

    def reset(self) -> None:
        """An episode has ended."""

    def refresh(self) -> bool:
        """Take up a newer policy. Returns whether there was one."""
        return False


class Random(Zero):
    label = "random actions"

    def __init__(self, env: Env, seed: int) -> None:
        super().__init__(env)
        self._generator = torch.Generator().manual_seed(seed)

    def __call__(self, obs: Observations) -> Tensor:
        count, bounds = self._env.num_actions, self._env.action_range
        if bounds is None:
            return torch.randint(count, (1,), generator=self._generator)
        low, high = bounds.cpu().clamp(-1.0, 1.0)
        return low + (high - low) * torch.rand(1, count, generator=self._generator)


class Trained(Zero):
    """The run's chosen checkpoint, or its newest. Until it has one, the actions are zero."""

    label = "zero actions, until the first checkpoint"

    def __init__(self, env: Env, run: Run) -> None:
        super().__init__(env)
        self._run = run
        self._policy: MLPModel | None = None
        self._tried = _stamps(run)
        if run.checkpoint is not None:
            self._load()
        elif self._tried:
            with suppress(NoCheckpoint):  # the only one may be on its way
                self._load()

    def __call__(self, obs: Observations) -> Tensor:
        if self._policy is None:
            return super().__call__(obs)
        with torch.no_grad():
            return self._policy(batch(obs))

    def reset(self) -> None:
        if self._policy is not None:
            self._policy.reset()

    def refresh(self) -> bool:
        if self._run.checkpoint is not None or not (stamps := _stamps(self._run)):
            return False
        if stamps == self._tried:  # a file that is being copied here changes its stamp
            return False
        self._tried, playing = stamps, self.label
        try:
            self._load()
        except GpusimError as error:  # damaged, or deleted by the training meanwhile
            if self._policy is not None:
                notice(f"keeping the policy that is playing: {error}")
            return False
        return self.label != playing

    def _load(self) -> None:
        state = self._run.load()
        steps = state["env_steps"]
        self._policy = load_policy(self._run, self._env, state=state)
        chosen = self._run.checkpoint
        newest = f"the newest checkpoint, at {steps:,} steps"
        self.label = newest if chosen is None else f"checkpoint {chosen}"
        load_progress(self._run, state["env"], self._env)


def _stamps(run: Run) -> Stamps:
    try:
        return [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in run.checkpoints()]
    except FileNotFoundError:  # the training has just deleted one
        return []
