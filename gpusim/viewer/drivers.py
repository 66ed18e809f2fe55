"""What chooses the actions at play: a run's policy, or a stand-in for one."""

from pathlib import Path

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from gpusim.env.base import Observations
from gpusim.env.env import Env
from gpusim.errors import GpusimError, notice
from gpusim.learn.policy import batch, load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.trained import load_progress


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
        self._tried: Path | None = None
        if run.checkpoint is not None:
            self._load(run, f"checkpoint {run.checkpoint}")
        elif not self.refresh() and self._tried:
            self._load(run, "the newest checkpoint that is whole")

    def __call__(self, obs: Observations) -> Tensor:
        if self._policy is None:
            return super().__call__(obs)
        with torch.no_grad():
            return self._policy(batch(obs))

    def reset(self) -> None:
        if self._policy is not None:
            self._policy.reset()

    def refresh(self) -> bool:
        newest = max(self._run.checkpoints(), default=None)
        if self._run.checkpoint is not None or newest in (None, self._tried):
            return False
        assert newest is not None
        self._tried, steps = newest, int(newest.stem.removeprefix("step_"))
        try:
            self._load(Run(self._run.folder, steps), f"the newest checkpoint, at {steps:,} steps")
        except GpusimError as error:  # damaged, or deleted by the training meanwhile
            if self._policy is not None:
                notice(f"keeping the policy that is playing: {error}")
            return False
        return True

    def _load(self, run: Run, label: str) -> None:
        self._policy, self.label = load_policy(run, self._env), label
        load_progress(run, run.load()["env"], self._env.config, self._env)
