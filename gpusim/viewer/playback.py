"""One env, stepped by a driver, with a count of its falls."""

import math
import random

import numpy as np
import torch
from torch import Tensor

from gpusim.env.env import Env
from gpusim.render.filming.shots import Outline, SceneExtras
from gpusim.viewer.drivers import Zero

_FOR_EVER = 2**31 - 1  # steps


class Playback:
    """A fall is an episode that ends by a termination, and not by a time-out."""

    def __init__(self, env: Env, driver: Zero, seed: int) -> None:
        self.env, self.driver, self._random = env, driver, random.Random(seed)
        self.steps = self.falls = self.time_outs = 0
        self.last_fall = ""
        ghosts = (term.declared.display.ghost for term in env.terms.commands.values())
        self._ghost = next(filter(None, ghosts), None)
        self.reset(seed)
        self._beside = Outline(env.sim.model).beside(self.qpos)

    @property
    def qpos(self) -> np.ndarray:
        return _first(self.env.sim.qpos)

    @property
    def ghost(self) -> np.ndarray | None:
        """The pose that the task asks for, moved to the robot's side if its base is free."""
        if self._ghost is None:
            return None
        qpos = _first(self._ghost(self.env))
        if (first := self.env.parts.base_qpos) is not None:
            qpos[first : first + 3] += self._beside
        return qpos

    @property
    def extras(self) -> SceneExtras:
        env, commands = self.env, self.env.terms.commands.items()
        geometry = {name: _first(field) for name, field in env.sim.geometry.items()}
        points = [env.commands[name] for name, term in commands if term.declared.display.point]
        return SceneExtras(geometry, env.sim.varying, [_first(x).tolist() for x in points])

    def status(self) -> dict[str, str]:
        """What the task's commands have to say, such as the clip and the place in it."""
        displays = [term.declared.display for term in self.env.terms.commands.values()]
        return {k: text for d in displays if d.status for k, text in d.status(self.env).items()}

    def lift_time_limit(self) -> None:
        self.env.episodes.time_limit.fill_(_FOR_EVER)

    def reset(self, seed: int | None = None) -> None:
        self._obs, _ = self.env.reset(seed)
        self.driver.reset()

    def step(self) -> None:
        self._obs, _, terminated, truncated, info = self.env.step(self.driver(self._obs))
        self.steps += 1
        if terminated:
            self.falls += 1
            cause = ", when the physics diverged" if info["diverged"] else ""
            self.last_fall = f"at {self.steps * self.env.dt:.1f} s{cause}"
        self.time_outs += bool(truncated)
        if terminated or truncated:
            self.driver.reset()

    def push(self, speed: float) -> None:
        """Add `speed` m/s to a free base, in a random level direction."""
        env, angle = self.env, self._random.uniform(0, math.tau)
        qvel, first = env.state.qvel.clone(), env.parts.base_qvel
        assert first is not None
        qvel[:, first] += speed * math.cos(angle)
        qvel[:, first + 1] += speed * math.sin(angle)
        env.write_state(torch.ones_like(env.terminated), qvel=qvel)
        self._obs = env.observe()


def _first(values: Tensor) -> np.ndarray:
    return values[0].double().cpu().numpy().copy()
