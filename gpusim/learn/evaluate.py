"""Evaluating a deterministic policy over whole episodes."""

from collections import defaultdict
from typing import Any

import torch
from rsl_rl.models import MLPModel
from tqdm import tqdm

from gpusim.env.base import VectorEnv
from gpusim.learn.policy import batch
from gpusim.learn.trajectory import Trajectory


@torch.no_grad()
def evaluate(
    env: VectorEnv, policy: MLPModel, episodes: int, trajectory: Trajectory | None = None
) -> dict[str, Any]:
    """Each env runs one episode per round, so that short episodes aren't counted more often."""
    totals: dict[str, torch.Tensor] = defaultdict(
        lambda: torch.zeros((), dtype=torch.float64, device=env.device)
    )

    def add_metrics(counted: torch.Tensor, final: bool) -> None:
        for name, value in env.metrics().items():
            if (name in env.final_metrics) == final:
                totals[f"metric/{name}"] += (value * counted).sum()

    for first in range(0, episodes, env.num_envs):
        obs, _ = env.reset()
        policy.reset()
        running = torch.arange(first, first + env.num_envs, device=env.device) < episodes
        for _ in tqdm(range(env.max_episode_steps), "evaluating", leave=False, disable=None):
            # Before the step, as an env that ends has been reset by the time it returns.
            add_metrics(running, final=False)
            if trajectory and not first:
                trajectory.add_state()
            actions = policy(batch(obs))
            obs, reward, terminated, truncated, info = env.step(actions)
            if trajectory and not first:
                trajectory.add(action=actions, reward=reward, running=running, fell=terminated)
            totals["steps"] += running.sum()
            totals["return"] += (reward * running).sum()
            totals["fell"] += (terminated & running).sum()
            totals["diverged"] += (info["diverged"] & running).sum()
            if env.final_metrics:
                add_metrics(running & (terminated | truncated), final=True)
            running &= ~(terminated | truncated)
            if not running.any():
                break
    env.pop_log()  # raises what the simulator has to report
    sums = {name: total.item() for name, total in totals.items()}
    return {
        "return": sums["return"] / episodes,
        "survival": 1 - sums["fell"] / episodes,
        **{
            name: sums[f"metric/{name}"]
            / (episodes if name in env.final_metrics else sums["steps"])
            for name in env.metrics()
        },
        "episodes": episodes,
        "diverged": int(sums["diverged"]),
        "backend": env.backend,
    }
