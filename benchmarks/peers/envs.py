"""Each library's way to step a task: a generator that yields the step, and then cleans up.

Every step resets the envs that finish. Actions are uniform, drawn ahead of the timing, and of the
type that the library takes fastest.

The three Go1 tasks follow velocity commands on flat ground at 50 Hz, but differ otherwise:

                   gpusim          EnvPool 1.2.5     mjlab 1.6.0
    engine         fused, float32  C MuJoCo, float64 MuJoCo Warp, float32
    substeps       4 of 5 ms       5 of 4 ms         4 of 5 ms
    iterations     up to 10        1                 up to 10
    contacts       body on ground  feet on ground    body on ground and itself
    friction       pyramidal       pyramidal         elliptic, with torsion and rolling
    observations   48              48 + 123 (critic) 48 + 72 (critic)
"""

import itertools
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gpusim.config.task import TaskSpec
from gpusim.env.adapters import to_gymnasium, to_sb3
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError
from gpusim.tasks import make_env

GO1 = "go1_flat"
IDS = {
    "cartpole": "CartPole-v1",
    "pendulum": "Pendulum-v1",
    "ant": "Ant-v5",
    "humanoid": "Humanoid-v5",
    GO1: "Go1JoystickFlatTerrain-v1",  # EnvPool's
}
Steps = Iterator[Callable[[], object]]

_DRAWN = 2**18  # actions over all envs: with few envs, a short cycle would repeat one episode
# Workers that are spawned would each import PyTorch again.
_START = "fork" if "fork" in multiprocessing.get_all_start_methods() else "spawn"


@dataclass(frozen=True)
class Point:
    task: TaskSpec
    num_envs: int
    seed: int
    threads: int
    device: torch.device
    mjlab_python: str = ""

    @property
    def id(self) -> str:
        return IDS[self.task.name]

    def actions(self, bounds: Any, dtype: Any = None) -> list[np.ndarray]:
        """Batches within `bounds`: the number of choices, or the lows and the highs."""
        rng = np.random.default_rng(self.seed)
        shape = (min(max(_DRAWN // self.num_envs, 16), 1021), self.num_envs)
        if isinstance(bounds, int):
            return list(rng.integers(bounds, size=shape).astype(dtype or np.int64))
        low, high = bounds
        return list(rng.uniform(low, high, (*shape, len(low))).astype(dtype or np.float32))


def _bounds(space: Any) -> Any:
    return int(space.n) if hasattr(space, "n") else (space.low, space.high)


def _cycling(step: Callable[[Any], object], actions: list[Any]) -> Callable[[], object]:
    return map(step, itertools.cycle(actions)).__next__  # adds no Python frame to the timing


def _ours(point: Point) -> tuple[VectorEnv, list[np.ndarray]]:
    env = make_env(point.task, point.num_envs, point.seed, "auto", point.device, point.threads)
    if env.action_range is None:
        return env, point.actions(env.num_actions)
    if point.task.name == GO1:  # the range that its peers take
        return env, point.actions(np.outer([-1, 1], np.ones(env.num_actions)))
    return env, point.actions(env.action_range.numpy(force=True))


def gpusim(point: Point) -> Steps:
    env, actions = _ours(point)
    yield _cycling(env.step, [torch.from_numpy(batch).to(env.device) for batch in actions])


def _bridged(bridge: Callable[[VectorEnv], Any], point: Point) -> Steps:
    env, actions = _ours(point)
    yield _cycling(bridge(env).step, actions)


gpusim_gymnasium, gpusim_sb3 = partial(_bridged, to_gymnasium), partial(_bridged, to_sb3)


def gymnasium_single(point: Point) -> Steps:
    import gymnasium

    def step(action: int) -> None:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()

    env = gymnasium.make(point.id)
    env.reset(seed=point.seed)
    yield _cycling(step, [batch.item() for batch in point.actions(_bounds(env.action_space))])


def _gymnasium(mode: str, point: Point, **options: Any) -> Steps:
    import gymnasium

    with closing(gymnasium.make_vec(point.id, point.num_envs, mode, options)) as envs:
        envs.reset(seed=point.seed)
        yield _cycling(envs.step, point.actions(_bounds(envs.single_action_space)))


gymnasium_sync = partial(_gymnasium, "sync")
gymnasium_async = partial(_gymnasium, "async", context=_START)
gymnasium_numpy = partial(_gymnasium, "vector_entry_point")


def _sb3(kind: str, point: Point, **options: Any) -> Steps:
    import gymnasium
    from stable_baselines3.common import vec_env

    makers = [partial(gymnasium.make, point.id)] * point.num_envs
    with closing(getattr(vec_env, kind)(makers, **options)) as envs:
        envs.seed(point.seed)
        envs.reset()
        yield _cycling(envs.step, point.actions(_bounds(envs.action_space)))


sb3_dummy = partial(_sb3, "DummyVecEnv")
sb3_subprocess = partial(_sb3, "SubprocVecEnv", start_method=_START)


def torchrl(point: Point) -> Steps:
    """A `GymEnv`, or a `SerialEnv` of several."""
    from torchrl.envs import GymEnv, SerialEnv

    one = partial(GymEnv, point.id, categorical_action_encoding=True)
    with closing(one() if point.num_envs == 1 else SerialEnv(point.num_envs, one)) as envs:
        envs.set_seed(point.seed)
        state = envs.reset()

        def step(action: torch.Tensor) -> None:
            nonlocal state
            _, state = envs.step_and_maybe_reset(state.set("action", action))

        actions = point.actions(_bounds(one().action_space))
        yield _cycling(step, [torch.from_numpy(a).view(envs.action_spec.shape) for a in actions])


def rlox(point: Point) -> Steps:
    os.environ["RAYON_NUM_THREADS"] = str(point.threads)
    from rlox import VecEnv

    envs = VecEnv(point.num_envs, point.seed, point.id)
    envs.reset_all()
    space = envs.action_space
    if space["type"] == "discrete":
        yield _cycling(envs.step_all, point.actions(space["n"], np.uint32))
    else:
        yield _cycling(envs.step_all, point.actions((space["low"], space["high"])))


def rlox_single(point: Point) -> Steps:
    from rlox import CartPole

    def step(action: int) -> None:
        result = env.step(action)
        if result["terminated"] or result["truncated"]:
            env.reset()

    env = CartPole(point.seed)
    env.reset()
    yield _cycling(step, [batch.item() for batch in point.actions(2)])


def envpool(point: Point) -> Steps:
    from envpool import make_gymnasium

    threads = min(point.threads, point.num_envs)
    envs = make_gymnasium(point.id, num_envs=point.num_envs, num_threads=threads, seed=point.seed)
    with closing(envs):
        envs.reset()
        space = envs.action_space
        dtype = np.int32 if hasattr(space, "n") else space.dtype
        yield _cycling(envs.step, point.actions(_bounds(space), dtype))


def mjlab(point: Point) -> Steps:
    """In its own Python, which takes a step for each line that it reads."""
    script = Path(__file__).with_name("mjlab_steps.py")
    arguments = map(str, (point.num_envs, point.seed, point.threads, point.device))
    command = [point.mjlab_python, "-P", str(script), *arguments]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=log) as child,
    ):
        assert child.stdin and child.stdout
        send, receive = child.stdin.write, child.stdout.readline

        def wait() -> None:
            if not receive():
                code = child.wait()
                log.seek(0)
                last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise GpusimError(f"mjlab ended with exit code {code}: {last}")

        def step() -> None:
            send(b"\n")
            wait()

        wait()
        yield step


def default_mjlab_python() -> str:
    """Where `make peers` puts it."""
    return str(Path(sys.prefix, "mjlab", "bin", "python"))
