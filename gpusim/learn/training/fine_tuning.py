"""`init=RUN`: a new run that starts from another's weights and normalisers."""

from pathlib import Path
from typing import Any

from gpusim.config import to_plain
from gpusim.errors import GpusimError
from gpusim.learn.learner import Learner
from gpusim.learn.runs.layout import layout_difference, require_same_layout
from gpusim.learn.runs.run import Run

_OF_THE_WEIGHTS = (
    "hidden_dims",
    "activation",
    "rnn",
    "rnn_size",
    "cnn",
    "critic_bins",
    "command_gain",
    "actor",
    "critic",
)


def inherited_keys(folder: str) -> dict[str, Any]:
    """The keys of `algo` that follow that run unless they are given."""
    algo = to_plain(Run(Path(folder).expanduser()).config().algo)
    keys = {key: algo[key] for key in _OF_THE_WEIGHTS if key in algo}
    return keys if _is_tied(algo) else keys | {"symmetry_method": "augmentation"}


def start_from(learner: Learner, folder: str) -> None:
    run = Run(Path(folder).expanduser())
    state, theirs, ours = run.load(), to_plain(run.config().algo), to_plain(learner.config)
    require_same_layout(run, learner.env)
    if _is_tied(ours) and not _is_tied(theirs):
        raise GpusimError(
            f"the weights of {folder} aren't tied to their mirror image, and tying them would"
            " undo its training. Leave out algo.symmetry_method."
        )
    try:
        learner.algorithm.policy.load_state_dict(state["policy"])
    except RuntimeError as error:
        raise GpusimError(
            f"init={folder} needs a task with the same observations and actions, and the same"
            f" kind of policy: {str(error).splitlines()[1].strip()}"
        ) from error
    critic_differs = layout_difference(run.config().task, learner.env, "critic", "critic")
    learner.algorithm.start_from({} if critic_differs else state["algorithm"])


def _is_tied(algo: dict[str, Any]) -> bool:
    return algo.get("symmetry") is True and algo["symmetry_method"] == "weights"
