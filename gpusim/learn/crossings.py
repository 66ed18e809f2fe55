"""Terrain trials: how often a policy walks from a tile's centre to its edge without falling."""

import dataclasses
from typing import Any

import torch
from rsl_rl.models import MLPModel

from gpusim.env.base import VectorEnv
from gpusim.env.config import CommandConfig, TaskConfig
from gpusim.env.env import Env
from gpusim.env.ground import RoughGround
from gpusim.errors import GpusimError
from gpusim.learn.policy import batch
from gpusim.tasks import AnyTask
from gpusim.terrain import make_terrain

_SPEED = 0.7  # m/s straight ahead, from a random heading; less if the task never asks for that
_TRIALS_PER_TILE = 16


def trial_task(task: AnyTask, trials: int | None) -> tuple[TaskConfig, int]:
    """The task with its commands fixed, and an env count that gives every tile the same trials."""
    if not isinstance(task, TaskConfig):
        raise GpusimError(f"crossings=true is for legged tasks, and {task.name} isn't one.")
    if task.terrain is None:
        raise GpusimError("crossings=true needs a terrain. Add one, as with task.terrain.levels=5.")
    speed, still = min(_SPEED, task.commands.forward[1]), (0.0, 0.0)
    commands = CommandConfig((speed, speed), still, still, task.episode_seconds, 0.0, False)
    tiles = make_terrain(task.terrain).origins[..., 0].size
    each = _TRIALS_PER_TILE if trials is None else -(-trials // tiles)
    return dataclasses.replace(task, commands=commands), tiles * each


@torch.no_grad()
def measure(env: VectorEnv, policy: MLPModel) -> dict[str, Any]:
    assert isinstance(env, Env)  # trial_task has checked
    ground, terrain = env.ground, env.scene.terrain
    assert isinstance(ground, RoughGround) and terrain is not None
    obs, _ = env.reset()
    running, crossed = torch.ones_like(ground.left_tile), torch.zeros_like(ground.left_tile)
    while running.any():
        obs, _, terminated, truncated, _ = env.step(policy(batch(obs)))
        crossed |= running & ground.left_tile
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
