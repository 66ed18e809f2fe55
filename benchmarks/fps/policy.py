"""Stepping an env under a trained policy's actions, without timing the policy."""

from collections import deque

from torch import Tensor

from gpusim.benchmarks.timer import Prepared
from gpusim.deploy.policy import Policy
from gpusim.env.base import VectorEnv


def replayed(env: VectorEnv, policy: Policy) -> Prepared:
    """The policy drives the env ahead of the timing. The env is then rewound, and steps again."""
    actions: deque[Tensor] = deque()

    def record(steps: int) -> None:
        start, obs = env.state_dict(), env.observe()
        for _ in range(steps):
            actions.append(policy(obs))
            obs, _, terminated, truncated, _ = env.step(actions[-1])
            policy.reset(terminated | truncated)
        env.load_state_dict(start)

    return Prepared(record, lambda: env.step(actions.popleft()))
