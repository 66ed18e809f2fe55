"""Saving and restoring all that a run needs to go on, for each of its ranks."""

from contextlib import nullcontext
from typing import Any

from gpusim.errors import GpusimError, notice
from gpusim.learn.learner import Learner
from gpusim.learn.ranks import Ranks
from gpusim.learn.runs.run import Run

Record = dict[str, Any]  # the history for the learning curve, the wall time, and diverged envs


def save(learner: Learner, record: Record, run: Run, ranks: Ranks, with_env: bool = True) -> None:
    steps, state, replay = learner.env_steps, learner.state_dict(with_env), learner.saved_replay
    with run.saving_replay(steps, ranks.rank, replay.state_dict()) if replay else nullcontext():
        others = ranks.gather(state)[1:]
        ranks.by_leader(lambda: run.save(steps, state | {"record": record, "other_ranks": others}))


def restore(learner: Learner, run: Run, ranks: Ranks) -> Record:
    checkpoint = run.load()
    states = [checkpoint, *checkpoint.get("other_ranks", [])]
    if len(states) != ranks.size:
        raise GpusimError(
            f"{run.folder} was trained by {len(states)} ranks, and this job has {ranks.size}."
            f" Resume it with torchrun and {len(states)} in all."
        )
    try:
        learner.load_state_dict(states[ranks.rank])
        if learner.saved_replay:
            if saved := run.load_replay(learner.env_steps, ranks.rank):
                learner.saved_replay.load_state_dict(saved)
            else:
                notice("this checkpoint has no replay buffer, so the warm-up is repeated.")
    except (RuntimeError, KeyError, ValueError) as error:
        raise GpusimError(
            f"the checkpoint in {run.folder} doesn't fit its config.yaml. Undo any change to"
            f" that file or to the robot's. ({' '.join(str(error).split())[:160]})"
        ) from error
    return checkpoint["record"]
