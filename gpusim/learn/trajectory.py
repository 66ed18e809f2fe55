"""`trajectory.npz`: what the envs did in an evaluation's first episodes."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.files import TRAJECTORY_VERSION, write_atomically


class Trajectory:
    """Arrays are (steps, envs, ...). A step has the state before it, its action and its reward."""

    def __init__(self, env: VectorEnv) -> None:
        self._env, self._arrays = env, defaultdict[str, list[np.ndarray]](list)

    def add_state(self) -> None:
        env = self._env
        vectors = {k: x for k, x in env.observe().items() if k not in env.frame_stacks}
        self.add(**{f"obs/{name}": x for name, x in vectors.items()})
        if env.sim is not None:
            self.add(qpos=env.sim.qpos.float(), qvel=env.sim.qvel.float())
        if isinstance(env, Env):
            self.add(**{f"command/{name}": x for name, x in env.commands.items()})

    def add(self, **values: Tensor) -> None:
        for name, value in values.items():
            self._arrays[name].append(value.cpu().numpy().copy())

    def write(self, path: Path) -> None:
        content: dict[str, Any] = {name: np.stack(rows) for name, rows in self._arrays.items()}
        content |= {"version": TRAJECTORY_VERSION, "fps": 1 / self._env.dt}
        if self._env.sim is not None:
            model = self._env.sim.model
            content["joint_names"] = [model.joint(k).name for k in range(model.njnt)]
            content["joint_qpos_address"] = model.jnt_qposadr
        write_atomically(path, lambda file: np.savez(file, **content))
