"""Terrain trials: how often a policy walks from a tile's centre to its edge without falling."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gpusim.config.task import TaskSpec
from gpusim.env.base import Observations, VectorEnv
from gpusim.env.env import Env
from gpusim.env.state.ground import RoughGround
from gpusim.errors import GpusimError
from gpusim.terrain import make_terrain

_SPEED = 0.7  # m/s straight ahead, from a random heading; less if the task never asks for that
_TRIALS_PER_TILE = 16


def count_envs(task: TaskSpec, trials: int | None) -> int:
    """An env count that gives every tile the same number of trials."""
    if task.kind != "legged":
        raise GpusimError(f"crossings=true is for legged tasks, and {task.name} isn't one.")
    if task.terrain is None:
        raise GpusimError("crossings=true needs a terrain. Add one, as with task.terrain.levels=5.")
    tiles = make_terrain(task.terrain).origins[..., 0].size
    return tiles * (_TRIALS_PER_TILE if trials is None else -(-trials // tiles))


@torch.no_grad()
def measure(env: VectorEnv, policy: Callable[[Observations], Tensor]) -> dict[str, Any]:
    assert isinstance(env, Env)  # count_envs has checked
    ground, terrain = env.ground, env.scene.terrain
    assert isinstance(ground, RoughGround) and terrain is not None
    env.commands.hold((min(_SPEED, env.get("commands.forward")[1]), 0.0, 0.0))
    left_tile = env.progress.left_tile
    obs, _ = env.reset()
    running, crossed = torch.ones_like(left_tile), torch.zeros_like(left_tile)
    while running.any():
        obs, _, terminated, truncated, _ = env.step(policy(obs))
        crossed |= running & left_tile
        running &= ~(terminated | truncated | crossed)
    env.sim.check()

    def by_level(kind: str) -> list[float]:
        columns = torch.tensor([name == kind for name in terrain.kinds], device=env.device)
        chosen = (columns[ground.column] & (ground.level == k) for k in range(ground.levels))
        return [crossed[envs].double().mean().item() for envs in chosen]

    return {
        "success": crossed.double().mean().item(),
        "success_by_level": {kind: by_level(kind) for kind in dict.fromkeys(terrain.kinds)},
        "episodes": env.num_envs,
        "backend": env.sim.backend,
    }
