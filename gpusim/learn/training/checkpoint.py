"""Saving and restoring all that a run needs to go on, for each of its ranks."""

from contextlib import ExitStack
from typing import Any

from gpusim.errors import GpusimError
from gpusim.learn.learner import Learner
from gpusim.learn.ranks import Ranks
from gpusim.learn.runs.run import Run
from gpusim.learn.training.replay_files import ReplayFiles


class Checkpoints:
    """`record` has the history for the learning curve, the wall time, and the diverged envs."""

    def __init__(self, learner: Learner, run: Run, ranks: Ranks, keep: int | None) -> None:
        self._learner, self._run, self._ranks, self._keep = learner, run, ranks, keep
        self.record: dict[str, Any] = {"history": [], "wall_s": 0.0, "diverged": 0}
        self._replay = learner.replay and ReplayFiles(learner.replay, run, ranks.rank)

    def save(self, with_env: bool = True) -> None:
        learner, steps = self._learner, self._learner.env_steps
        with ExitStack() as stack:
            chain = {}
            if self._replay and getattr(learner.config, "save_replay", False):
                chain = stack.enter_context(self._replay.saving(steps))
            state = learner.state_dict(with_env) | {"replay": chain}
            state |= {"other_ranks": self._ranks.gather(state)[1:], "record": self.record}
            self._ranks.by_leader(lambda: self._run.save(steps, state, self._keep))

    def restore(self) -> None:
        checkpoint, folder = self._run.load(), self._run.folder
        states = [checkpoint, *checkpoint["other_ranks"]]
        if len(states) != self._ranks.size:
            raise GpusimError(
                f"{folder} was trained by {len(states)} ranks, and this job has {self._ranks.size}."
                f" Resume it with torchrun and {len(states)} in all."
            )
        try:
            self._learner.load_state_dict(states[self._ranks.rank])
            if self._replay:
                self._replay.restore(states[self._ranks.rank])
        except (RuntimeError, KeyError, ValueError, IndexError) as error:
            raise GpusimError(
                f"the checkpoint in {folder} doesn't fit its config.yaml. Undo any change to"
                f" that file or to the robot's. ({' '.join(str(error).split())[:160]})"
            ) from error
        self.record = checkpoint["record"]
