"""The legged env. `step` has static shapes and never reads a value back from the device."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gpusim.backends.devices import require_memory, resolve_device, resolve_threads
from gpusim.backends.factory import make_sim
from gpusim.backends.simulator import Simulator, assign
from gpusim.env.base import Observations, State, Transition, VectorEnv
from gpusim.env.commands import Commands
from gpusim.env.config import TaskConfig
from gpusim.env.gait import Gait
from gpusim.env.graph import GraphedStep
from gpusim.env.ground import Ground, RoughGround
from gpusim.env.memory import Memory
from gpusim.env.observer import Observer
from gpusim.env.randomize import Randomizer, check_model, per_env_fields
from gpusim.env.readings import Parts, Readings
from gpusim.env.scene import build_scene
from gpusim.env.scoreboard import Scoreboard
from gpusim.env.servos import ACTION_LIMIT, Servos
from gpusim.env.spawn import Spawner
from gpusim.env.terms import Terms
from gpusim.tracing import Fuser

EXPLODED_SPEED = 1e3  # m/s or rad/s in any dof
BYTES_PER_ENV = 6_000  # the simulator, the env's tensors and a step's temporaries, for a quadruped


class Env(VectorEnv):
    """A batch of robots that follow velocity commands. Made by `gpusim.make`.

    Terms read `state`, `command`, `action`, `previous_action`, `previous_qvel`, `gait`, `parts`,
    `ground`, `robot`, `steps`, `terminated` and `dt`, and must not change them. They keep what
    they need of earlier steps in `memory`.
    """

    config: TaskConfig
    sim: Simulator

    @torch.inference_mode(False)
    def __init__(
        self,
        config: TaskConfig,
        terms: Terms,
        num_envs: int,
        seed: int = 0,
        backend: str = "auto",
        device: str | torch.device = "auto",
        threads: int | None = None,
    ) -> None:
        require_memory(num_envs, BYTES_PER_ENV, resolve_device(device, backend))
        self.config, self.terms, self.num_envs = config, terms, num_envs
        self.scene = scene = build_scene(config)
        self.robot = robot = scene.robot
        check_model(config, robot.model, robot.base)
        self.sim = make_sim(
            scene.spec,
            num_envs,
            backend,
            device,
            threads,
            per_env=per_env_fields(config),
            nconmax=config.nconmax,
            njmax=config.njmax,
        )
        self.device, self.num_actions, self.dt = self.sim.device, robot.model.nu, scene.dt
        self.backend = self.sim.backend
        self.max_episode_steps = max(1, round(config.episode_seconds / self.dt))

        self.memory = memory = Memory(num_envs, self.device, seed)
        # A tensor, which a kernel reads at run time, so that another length needs no compiling.
        self._time_limit = memory.constant(self.max_episode_steps)
        self.parts = parts = Parts(robot, memory)
        self.ground = (
            RoughGround(memory, scene.terrain, config.curriculum, self._time_limit)
            if scene.terrain
            else Ground(memory)
        )
        self.gait = Gait(memory, len(robot.feet), self.dt)
        scale = memory.constant(robot.action_scale)
        self.servos = Servos(config.randomize, memory, parts.standing, scale)
        travel = torch.stack([parts.low, parts.high]) - parts.standing
        self.action_range = (travel / scale).nan_to_num_().clamp_(-ACTION_LIMIT, ACTION_LIMIT)
        self.commands = Commands(config.commands, memory, self.dt)
        self._spawner = Spawner(config.reset, robot, parts, memory)
        self._randomizer = Randomizer(config, robot, self.sim, parts, memory)
        self.command = self.commands.value
        self.action, self.previous_action = self.servos.action, self.servos.previous_action
        self.previous_qvel = memory.zeros("previous_qvel", robot.model.nv)
        self.final_qpos = (
            memory.scratch(robot.model.nq) if config.cameras else None
        )  # before resets
        self.steps = memory.zeros("steps", dtype=torch.int32)  # in the current episode
        self.terminated = memory.zeros("terminated", dtype=torch.bool)
        # What the stages of a step hand to each other.
        self._given, self._ctrl = (memory.scratch(self.num_actions) for _ in range(2))
        self._done, self._diverged = (memory.scratch(dtype=torch.bool) for _ in range(2))
        self._results = (memory.scratch(), *(memory.scratch(dtype=torch.bool) for _ in range(2)))
        self._read_state()

        for term in (*terms.terminations.values(), *terms.metrics.values()):
            term.probe(self)
        self.observer = Observer(terms.observations, config.history, self)
        self._scoreboard = Scoreboard(terms.rewards, self)
        self._graph: Callable[[Tensor], Transition] | None = None
        if self.device.type == "cuda" and self.sim.capturable and config.fuse:
            self._graph = GraphedStep(self._step, self.sim)
        stages = {"actions": self._act, "rewards": self._judge, "observations": self._look}
        fuser = Fuser(memory, self.sim, self._read_state, resolve_threads(threads), config.fuse)
        self._stages = [fuser.stage(name, stage) for name, stage in stages.items()]
        self.reset()

    @torch.inference_mode(False)
    @torch.no_grad()
    def reset(self, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        if seed is not None:
            self.memory.seed(seed)
        self._done.fill_(True)
        self._restart(graded=False)
        self.sim.reset(self.sim.qpos, self.sim.qvel, self._done)
        self.commands.update(self._done, self._read_state())
        self.observer.draw_noise(self.memory)
        self.observer.restart(self, self._done)
        return self.observer.current(), {}

    @torch.inference_mode(False)
    @torch.no_grad()
    def step(self, actions: Any) -> Transition:
        actions = self._checked(actions)
        transition = (self._graph or self._step)(actions)
        self._read_state()
        return transition

    def _step(self, actions: Tensor) -> Transition:
        """The stages only change tensors in place, each env's alone, so they can be kernels."""
        act, judge, look = self._stages
        self._given.copy_(actions)
        act()
        self.sim.step(self._ctrl, self.scene.substeps)
        judge()
        self.sim.reset(self.sim.qpos, self.sim.qvel, self._done)
        look()
        reward, terminated, truncated = map(Tensor.clone, self._results)
        info = {"final_obs": self.observer.final(), "diverged": self._diverged.clone()}
        return self.observer.current(), reward, terminated, truncated, info

    def _act(self) -> None:
        self._randomizer.before_step(self.dt)
        self.previous_qvel.copy_(self.sim.qvel)
        self._ctrl.copy_(self.servos.control(self._given))

    def _judge(self) -> None:
        """Score the step, and put the envs that it ends at their next start."""
        if self.final_qpos is not None:
            self.final_qpos.copy_(self.sim.qpos)
        self.steps += 1
        state = self._read_state()
        self.gait.update(state.foot_contact)
        finite = (state.qpos.sum(1) + self.action.sum(1)).abs() < math.inf
        sound = finite & (state.qvel.abs().amax(1) < EXPLODED_SPEED)  # NaN fails both
        diverged = self._diverged.copy_(~sound)
        terminated = diverged.clone()
        for term in self.terms.terminations.values():
            terminated.logical_or_(term(self))
        self.terminated.copy_(terminated)
        done = terminated | (self.steps >= self._time_limit)
        outside = self.ground.track(state.base_pos, state.base_lin_vel, self.command)
        done = self._done.copy_(done if outside is None else done | outside)
        reward = self._scoreboard.reward(self, terminated, diverged)
        self._scoreboard.count(reward, self.steps, done, terminated, diverged)
        for result, value in zip(
            self._results, (reward, terminated, done ^ terminated), strict=True
        ):
            result.copy_(value)
        self.observer.draw_noise(self.memory)
        self.observer.advance(self, diverged)
        self._restart(graded=True)

    def _restart(self, graded: bool) -> None:
        mask = self._done
        self.ground.place(mask, graded)
        self._randomizer.reset(mask)
        qpos, qvel = self._spawner.draw(self.ground)
        assign(self.sim.qpos, qpos, mask)
        assign(self.sim.qvel, qvel, mask)
        assign(self.previous_qvel, qvel, mask)
        self.steps.masked_fill_(mask, 0)
        self.terminated.zero_()
        self.servos.reset(mask)
        self.gait.reset(~mask)
        self._scoreboard.reset(mask)

    def _look(self) -> None:
        """Observe the state after the resets."""
        self.commands.update(self._done | self.commands.tick(), self._read_state())
        self.observer.restart(self, self._done)

    def _read_state(self) -> Readings:
        self.state = Readings(self.sim, self.parts, self.ground)
        return self.state

    def observe(self) -> Observations:
        return self.observer.current()

    def stagger(self) -> None:
        self.steps.copy_(self.memory.uniform(1, 0, self.max_episode_steps)[:, 0])

    def metrics(self) -> dict[str, Tensor]:
        return {name: term(self).float() for name, term in self.terms.metrics.items()}

    def pop_log(self) -> dict[str, float]:
        self.sim.check()
        metrics = {f"metric/{name}": value.mean().item() for name, value in self.metrics().items()}
        return self._scoreboard.pop_log() | metrics | self.ground.log()

    def state_dict(self) -> State:
        parts = {"env": self.memory.state_dict(), "sim": self.sim.state, "params": self.sim.params}
        return {
            part: {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
            for part, tensors in parts.items()
        }

    def load_state_dict(self, state: State) -> None:
        self.memory.load_state_dict(state["env"])
        self.sim.set_params(**{name: state["params"][name] for name in self.sim.per_env})
        self.sim.load_state(state["sim"])
        self._read_state()
