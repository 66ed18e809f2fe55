"""An env's step as calls in a plan, where it is nothing but kernels.

Envs are independent, so a thread can take a block of them through a whole rollout, policy
included, while their state stays in its cache. This is the CPU's counterpart of a CUDA graph.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from torch import Tensor

from gpusim.backends.fused.simulator import FusedSimulator
from gpusim.env.base import Transition, VectorEnv
from gpusim.env.env import Env
from gpusim.runtime.graph import Graph, drop_with_graphs
from gpusim.runtime.launches import Launch, count_launches, watching
from gpusim.runtime.plans.blocks import STEP, Block, Word
from gpusim.runtime.plans.calls import Call, vector_width

_BLOCKS_PER_THREAD = 16  # so that the last one to finish keeps the others waiting only a little
_BLOCK_SIZES = (64, 32, 16)  # envs. With fewer, two threads would write the same cache lines.


def block_size(env: VectorEnv, threads: int) -> int:
    """Physics that sorts its envs can do so only within a block, so it gets few and large ones."""
    sorts = isinstance(env, Env) and isinstance(env.sim, FusedSimulator) and env.sim.source.sorting
    sizes, blocks = ((128, *_BLOCK_SIZES), 1) if sorts else (_BLOCK_SIZES, _BLOCKS_PER_THREAD)
    enough = (size for size in sizes if env.num_envs >= size * threads * blocks)
    return max(next(enough, _BLOCK_SIZES[-1]), vector_width())


class StepRecording:
    """`step` is the env's, and records it once. Then, if `replayable`, `calls` repeat it."""

    def __init__(self, env: VectorEnv, steps: int) -> None:
        self._env = env
        self._clock = np.zeros(steps + 1, np.int64)  # `total_steps` before each step of a replay
        self.close()
        drop_with_graphs(self)

    def close(self) -> None:
        """The next step is recorded anew."""
        self._launches: list[tuple[Launch, list[int], bool]] = []
        self._tried = False
        self.transition: Any = None  # the recorded step's results

    @property
    def replayable(self) -> bool:
        return self.transition is not None

    def step(self, actions: Tensor) -> Transition:
        env = self._env
        if self._tried or not isinstance(env, Env):
            return env.step(actions)
        self._tried, before = True, int(env.total_steps)
        if not (env.capturable and all(env.fused.values())) or env.cameras:
            return env.step(actions)
        clock = env.total_steps.numpy()

        def note(launch: Launch) -> None:
            self._launches.append((launch, launch.kernel.words, bool(clock != before)))

        with count_launches() as launches, watching(note):
            transition = env.step(actions)
        # If the actions were converted on the way, a replay would read that old copy.
        # A lidar's inputs are the simulator's own fields.
        scans = [kernel for lidar in env.lidars.values() for kernel in lidar.kernels]
        others = [(x.kernel, words) for x, words, _ in self._launches if x.kernel not in scans]
        inputs = {address for kernel, words in others for address in kernel.inputs_of(words)}
        if all(launch.kernel for launch in launches) and inputs == {actions.data_ptr()}:
            self.transition, self._actions = transition, actions
            self._tick, self._total_steps = int(clock) - before, clock
        return transition

    def calls(
        self, first: Word, count: int, actions: Block, results: Mapping[Tensor, Block]
    ) -> list[Call]:
        """Step number STEP of `count` envs. `results` has places for tensors of `transition`.

        All the blocks begin at env 0.
        """
        moved = {x.data_ptr(): to.address for x, to in results.items()}
        moved[self._actions.data_ptr()] = actions.address
        calls = []
        for launch, words, ticked in self._launches:
            now = Block.of(self._clock).at(0, STEP + int(ticked))
            moved[self._total_steps.ctypes.data] = now.address
            replaced = launch.kernel.words_for(words, first, count, moved)
            calls.append(Call(launch.kernel.function, replaced, (launch, self.transition)))
        return calls

    def replay(self, run: Callable[[], None]) -> None:
        """`run` makes the `calls` for all the steps. This does what Python would have."""
        assert isinstance(self._env, Env)
        self._clock[:] = self._total_steps + self._tick * np.arange(len(self._clock))
        run()
        self._total_steps[...] = self._clock[-1]
        Graph.generation += 1
        self._env.read_state()
