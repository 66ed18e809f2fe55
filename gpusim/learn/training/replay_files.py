"""A replay buffer on disk: a chain of files, so that a checkpoint writes only the new steps."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpusim.compat.checkpoint import replay_segments
from gpusim.errors import notice
from gpusim.learn.runs.run import Run
from gpusim.learn.runs.tensor_files import read_tensors, write_tensors
from gpusim.learn.storage.replay import Replay, Segment

_SMALL = 64e6  # bytes. Up to here, one whole file is simpler than many.
_NAME = re.compile(r"replay_[0-9]{12,}_[0-9]+\.pt")  # a user's copies have other names


class ReplayFiles:
    def __init__(self, replay: Replay, run: Run, rank: int) -> None:
        self._replay, self._folder, self._rank = replay, run.folder / "checkpoints", rank
        self._chain: dict[str, int] = {}  # each file's number of steps, the oldest first
        self._saved = 0  # the steps that had been added by the last file

    @contextmanager
    def saving(self, env_steps: int) -> Iterator[dict[str, int]]:
        """Yields the chain, for the checkpoint. Other files go once that has been saved."""
        replay, name, added = self._replay, self._name(env_steps), self._replay.steps_added()
        if added > self._saved and name not in self._chain:
            if replay.nbytes * min(added / replay.num_slots, 1) < _SMALL:
                self._chain, self._saved = {}, 0
            segment = replay.export(added - self._saved)
            write_tensors(self._folder / name, segment)
            self._chain[name], self._saved = len(segment["tables"]["dones"]), added
            while sum(list(self._chain.values())[1:]) >= replay.num_slots:
                del self._chain[next(iter(self._chain))]
        yield self._chain
        for path in self._folder.glob(f"replay_*_{self._rank}.pt"):
            if _NAME.fullmatch(path.name) and path.name not in self._chain:
                path.unlink()

    def restore(self, state: dict[str, Any]) -> None:
        """Load the files of a rank's checkpoint, from after the last that is lost."""
        names = list(state["replay"])
        found: dict[str, list[Segment]] = {}
        for name in reversed(names):
            path = self._folder / name
            # Mapped, or the buffer would need its memory twice.
            if not (
                content := _NAME.fullmatch(name)
                and path.exists()
                and read_tensors(path, mapped=True)
            ):
                break
            found[name] = replay_segments(content)
        if not found:
            notice("this checkpoint has no replay buffer, so the warm-up is repeated.")
        elif len(found) < len(names):
            notice("the older part of this checkpoint's replay buffer is gone.")
        for name, segments in reversed(found.items()):
            for segment in segments:
                self._replay.load(segment)
            self._chain[name] = sum(len(segment["tables"]["dones"]) for segment in segments)
        self._saved = self._replay.steps_added()

    def _name(self, env_steps: int) -> str:
        return f"replay_{env_steps:012d}_{self._rank}.pt"
