"""A run's checkpoints and replay files. `env_state.py` has the env's part of a checkpoint."""

from typing import Any

import torch

Values = dict[str, Any]


def upgrade_checkpoint(checkpoint: Values) -> Values:
    """Version 1 might lack its other ranks, didn't name its device, and had one replay file."""
    if checkpoint["version"] > 1:
        return checkpoint
    others = enumerate(checkpoint.get("other_ranks", []), 1)
    return _of_rank(0, checkpoint) | {"other_ranks": [_of_rank(*other) for other in others]}


def _of_rank(rank: int, state: Values) -> Values:
    if "algorithm" in state:  # PPO saved the scale of its rewards only if it used that
        state = state | {"algorithm": {"scaler": {}} | state["algorithm"]}
    replay = {f"replay_{state['env_steps']:012d}_{rank}.pt": 0}
    return {"hardware": "CPU" if state["cuda_rng"] is None else "GPU", "replay": replay} | state


def replay_segments(content: Values) -> list[Values]:
    """A file's steps, the oldest first. Version 1 stored the whole ring, with its cursor."""
    if content["version"] > 1:
        return [content]

    def images(saved: Values, slots: slice) -> Values:
        pool = saved["pool"]
        if "main" in pool:
            pool = {"frames": torch.cat([pool["main"], pool["overflow"]])}
        return {"codec": saved["layout"]["codec"], "ids": saved["ids"][slots], "pool": pool}

    return [
        {
            "tables": {name: table[slots] for name, table in content["tables"].items()},
            "frames": {name: images(saved, slots) for name, saved in content["frames"].items()},
        }
        for slots in (slice(content["step"], None), slice(content["step"]))
    ]
