"""The order of a step. It has static shapes, and never reads a value back from the device."""

from collections.abc import Callable

import torch
from torch import Tensor

from gpusim.backends.parameters import MOCAP
from gpusim.backends.simulator import assign
from gpusim.env.base import Transition
from gpusim.env.choices import choices_as_floats
from gpusim.env.core import EnvCore
from gpusim.env.graph import GraphedStep
from gpusim.env.kinds.actions import Actuators
from gpusim.env.kinds.commands import Commands
from gpusim.env.kinds.episodes import Episodes
from gpusim.env.kinds.events import Events
from gpusim.env.kinds.metrics import Metrics
from gpusim.env.kinds.observations import Observer
from gpusim.env.kinds.rewards import Rewards
from gpusim.env.lidars import Lidars
from gpusim.env.sensors import SharedObjects
from gpusim.runtime import Field
from gpusim.tracing import Fuser


class Step:
    """Four stages around the physics. They change each env's own tensors, so each is one kernel."""

    def __init__(
        self,
        env: EnvCore,
        fuser: Fuser,
        *,
        shared: SharedObjects,
        commands: Commands,
        actuators: Actuators,
        events: Events,
        episodes: Episodes,
        rewards: Rewards,
        observer: Observer,
        metrics: Metrics,
        lidars: Lidars,
    ) -> None:
        self._env, self._commands, self._actuators = env, commands, actuators
        self._events, self._episodes, self._rewards = events, episodes, rewards
        self._observer, self._metrics, self._lidars = observer, metrics, lidars
        self._fuser, memory, sim = fuser, env.memory, env.sim
        self.before_physics, self.after_physics = shared.bind_sensors(fuser)
        # The step's results, which outlast its resets.
        self._reward = memory.scratch()
        self._terminated, self._truncated = (memory.scratch(dtype=torch.bool) for _ in range(2))
        drawn = [name for name in ("qpos", *MOCAP) if name in sim.state]  # by the cameras
        drawn = drawn if any(env.config.cameras.values()) else []
        self.final = {name: memory.scratch(*sim.state[name].shape[1:]) for name in drawn}

        self.run: Callable[[Tensor], Transition] = self._run
        given = [Field(kind="i64") if actuators.choices else Field((actuators.size,))]
        if fuser.enabled and not env.scene.kinematics and not (self.final or lidars):
            self._whole_stage = fuser.stage("step", self._without_engine, given)
            self.run = self._run_whole
        else:
            self._actions_stage = fuser.stage("actions", self._take_actions, given)
            self._rewards_stage = fuser.stage("rewards", self.compute_rewards)
        self._resets_stage = fuser.stage("resets", self.start_episodes, where=sim.reset_mask)
        self.observe = fuser.stage("observations", self.compute_observations)
        if env.device.type == "cuda" and env.capturable and not fuser.complete:
            self.run = GraphedStep(self.run, sim)

    def _run(self, actions: Tensor) -> Transition:
        env, sim = self._env, self._env.sim
        self._actions_stage(actions)
        if env.config.physics:
            sim.step(sim.ctrl, env.scene.substeps)
        else:
            sim.reset(sim.qpos, sim.qvel)
        self._lidars.scan()
        env.clock.tick()
        self._rewards_stage()
        return self.reset_and_observe()

    def _run_whole(self, actions: Tensor) -> Transition:
        self._env.clock.tick()
        return self._whole_stage(actions)

    def _without_engine(self, actions: Tensor) -> Transition:
        """All the stages at once."""
        self._take_actions(actions)
        self.compute_rewards()
        self._fuser.where(self._env.sim.reset_mask, self.start_episodes)
        return self.compute_observations()

    def reset_and_observe(self) -> Transition:
        """Start anew in the envs of `sim.reset_mask`, and observe all."""
        self.reset_envs()
        return self.observe()

    def reset_envs(self) -> None:
        sim = self._env.sim
        self._resets_stage()
        sim.reset(sim.qpos, sim.qvel, sim.reset_mask)
        self._lidars.scan(sim.reset_mask)

    def _take_actions(self, actions: Tensor) -> None:
        choices = self._actuators.choices
        self.apply_actions(choices_as_floats(actions, choices) if choices else actions)

    def apply_actions(self, actions: Tensor) -> None:
        env = self._env
        env.read_state()
        self._events.before_step()
        env.previous_qvel.copy_(env.sim.qvel)
        for update in self.before_physics:
            update()
        self._actuators.apply(actions)

    def compute_rewards(self) -> None:
        env, episodes = self._env, self._episodes
        env.read_state()
        env.steps.add_(1)
        for update in self.after_physics:
            update()
        episodes.find_ends()
        fell = env.terminated & ~episodes.diverged
        self._reward.copy_(self._rewards.compute(fell, episodes.diverged))
        episodes.count(self._reward)
        self._terminated.copy_(env.terminated)
        self._truncated.copy_(env.truncated)
        env.sim.reset_mask.copy_(env.terminated | env.truncated)
        self._metrics.finish(env.sim.reset_mask, episodes.diverged)
        for name, kept in self.final.items():
            kept.copy_(env.sim.state[name])

    def start_episodes(self) -> None:
        """This changes nothing outside the mask, so the other envs needn't run it."""
        env, mask = self._env, self._env.sim.reset_mask
        env.read_state()
        self._observer.finish(mask, self._episodes.diverged)
        env.memory.clear(mask)
        self._events.reset(mask)
        self._episodes.restart(mask)
        assign(env.previous_qvel, env.state.qvel, mask)

    def compute_observations(self) -> Transition:
        env, fresh = self._env, self._env.sim.reset_mask
        env.read_state()
        self._commands.update(fresh)
        self._observer.advance(fresh)
        self._metrics.update()
        info = {"final_obs": self._observer.final(fresh), "diverged": self._episodes.diverged}
        return self._observer.current(), self._reward, self._terminated, self._truncated, info

    def close(self) -> None:
        if isinstance(self.run, GraphedStep):
            self.run.close()
