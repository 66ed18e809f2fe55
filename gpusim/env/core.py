"""The part of an env that its terms, and the code around them, read."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.simulator import Simulator
from gpusim.config.task import TaskSpec
from gpusim.env.base import VectorEnv
from gpusim.env.scene import Scene
from gpusim.env.state.clock import Clock
from gpusim.env.state.ground import Ground, RoughGround
from gpusim.env.state.indices import ModelIndices
from gpusim.env.state.loops import Loops
from gpusim.env.state.readings import Readings
from gpusim.env.state.term_memory import TermMemory
from gpusim.errors import GpusimError
from gpusim.robots.robot import Robot
from gpusim.runtime.torch_internals import unwatched

_STARTUP_SEEDS = 2**40  # added to the seed, or start-up would draw what the first reset draws


class EnvCore(VectorEnv):
    """A simulated scene and its memory. `Env` adds the terms, and the step that calls them."""

    config: TaskSpec
    sim: Simulator
    state: Readings  #: The current state of the scene.
    memory: TermMemory  #: What terms keep between steps.
    parts: ModelIndices  #: Where joints and bodies are in the tensors.
    ground: Ground  #: The ground's height, and each env's place on it.
    loops: Loops  #: The robot's closed loops and mimic joints.
    clock: Clock  #: How far the run has come.
    robot: Robot  #: The robot as import has prepared it, with its MuJoCo `model`.
    action: Tensor  #: The latest action, (envs, num_actions).
    previous_qvel: Tensor  #: `qvel` as the latest step began.
    steps: Tensor  #: Each env's steps since its episode began.
    total_steps: Tensor  #: One int64: the run's env steps, over all envs and ranks.
    terminated: Tensor  #: For terms: true for the envs that have failed in this step.
    truncated: Tensor  #: For terms: true for the envs whose time is up in this step.

    def __init__(self, config: TaskSpec, scene: Scene, num_envs: int, seed: int) -> None:
        self.config, self.scene, self.num_envs, self.seed = config, scene, num_envs, seed
        self.robot, self.dt, self.kinematics = scene.robot, scene.dt, scene.kinematics
        self.max_episode_steps = config.episode_length(self.dt)

    def _attach(self, sim: Simulator) -> None:
        self.sim, self.device, self.backend = sim, sim.device, sim.backend
        scene = self.scene
        self.memory = memory = TermMemory(self.num_envs, self.device, self.seed + _STARTUP_SEEDS)
        self._constants: dict[Hashable, Tensor] = {}
        self.sensors_read: set[str] = set()
        self.clock = Clock(memory, self.dt)
        self.total_steps = self.clock.total_steps
        self.parts = ModelIndices(self.robot, sim.model, memory)
        self.loops = Loops(sim.model, scene.qpos, self.robot.joints, self.constant)
        self.ground = (
            RoughGround(memory, scene.terrain, scene.start_level)
            if scene.terrain
            else Ground(memory, scene.floor)
        )
        self.steps = memory.zeros("steps", dtype=torch.int32)
        # These two hold from the physics of a step to the end of its resets.
        self.terminated = memory.scratch(dtype=torch.bool)
        self.truncated = memory.scratch(dtype=torch.bool)
        self.previous_qvel = memory.zeros("previous_qvel", sim.model.nv)
        sim.reset(scene.qpos)
        sim.reset_mask.zero_()
        self.read_state()

    def sensor(self, name: str) -> Tensor:
        """The reading of a sensor of the robot's file or of `task.sensors`, (envs, n)."""
        if not self.kinematics:
            raise GpusimError("this task doesn't compute its sensors. Read state.qpos.")
        self.sensors_read.add(name)
        self.sim.track_sensors([name])
        return self.sim.sensor(name).float()

    def read_state(self) -> None:
        """Forget what `state` has computed, as the simulator's tensors have changed."""
        self.state = self.scene.readings(self)

    def constant(self, values: Any) -> Tensor:
        """Numbers as a float32 tensor on the env's device, which is made once."""
        array = np.asarray(values, np.float32)
        key = array.shape, array.tobytes()
        if key not in self._constants:
            with unwatched():  # a real tensor, even if a trace is the first to ask
                self._constants[key] = self.memory.constant(array)
        return self._constants[key]
