"""One env for any task: what terms, learners and users see of it. `step.py` has the step."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor

from gpusim.backends.devices import resolve_device, resolve_threads
from gpusim.backends.factory import make_sim
from gpusim.backends.simulator import Simulator, assign
from gpusim.config.task import TaskSpec
from gpusim.env import saving
from gpusim.env.base import Observations, State, Transition
from gpusim.env.cameras import CameraGroups
from gpusim.env.choices import as_choices, require_choices
from gpusim.env.core import EnvCore
from gpusim.env.kinds.actions import Actuators
from gpusim.env.kinds.actuators import ActuatorTerms
from gpusim.env.kinds.blind import measurable
from gpusim.env.kinds.commands import Commands
from gpusim.env.kinds.episodes import Episodes
from gpusim.env.kinds.events import Events
from gpusim.env.kinds.metrics import Metrics
from gpusim.env.kinds.observations import Observer
from gpusim.env.kinds.rewards import Rewards
from gpusim.env.lidars import Lidars
from gpusim.env.mirror import MirrorMap
from gpusim.env.scene import Scene
from gpusim.env.sensors import Imu, SharedObjects
from gpusim.env.step import Step
from gpusim.env.symmetry import mirror_map
from gpusim.env.terms.runner import TermRunner
from gpusim.env.terms.tables import ActionTerm, CurriculumTerm, EventTerm, Term, Terms
from gpusim.errors import GpusimError
from gpusim.render.camera import Camera
from gpusim.runtime import as_tensor
from gpusim.tracing import Fuser

T = TypeVar("T")


class Env(EnvCore):
    """A batch of scenes, with the terms of a task. `gpusim.make` makes one.

    Terms may read all of it, but must not change it. An event writes the state with `write_state`,
    and a term keeps what it needs from earlier steps in `memory`.
    """

    commands: Commands  #: `env.commands[name]` is the value of a command, of shape (envs, n).
    previous_action: Tensor  #: The action before `action`.
    cameras: dict[str, Camera]  #: The task's cameras. Each has its newest picture in `frames`.

    @torch.inference_mode(False)
    @torch.no_grad()
    def __init__(
        self,
        config: TaskSpec,
        scene: Scene,
        terms: Terms,
        num_envs: int,
        seed: int = 0,
        backend: str = "auto",
        device: str | torch.device = "auto",
        threads: int | None = None,
    ) -> None:
        super().__init__(config, scene, num_envs, seed)
        self.terms = terms
        self.actuator_terms = ActuatorTerms(self, terms.actuators, resolve_device(device, backend))
        sim = make_sim(
            scene.spec,
            num_envs,
            backend,
            device,
            threads,
            per_env=scene.per_env,
            report=config.report,
            contacts=config.contacts,
            sensors=True,
            nconmax=config.nconmax,
            njmax=config.njmax,
            actuator_models=self.actuator_terms.models,
        )
        self.capturable = config.fuse and sim.capturable
        self._attach(sim)
        self.lidars = Lidars(self, threads)  #: The task's lidars, by name.
        self._fuser = Fuser(
            self.memory,
            sim,
            forget=self.read_state,
            threads=resolve_threads(threads),
            enabled=config.fuse,
            reachable=self._users_values,
        )
        self._bind_terms()
        self._images = CameraGroups(sim, config.cameras, terms.observations, self.memory, threads)
        self.cameras, self.frame_stacks = self._images.cameras, self._images.frame_stacks
        self.reset(seed)

    def _attach(self, sim: Simulator) -> None:
        """Make all that terms may read."""
        super()._attach(sim)
        self._shared = SharedObjects(self)
        self.episodes = Episodes(self)
        self.actuators = actuators = Actuators(self, self.terms.actions)
        self.action, self.previous_action = actuators.action, actuators.previous_action
        self.commands = Commands()
        for name, sensor in self.scene.sensors.items():
            setattr(self, name, self.shared(sensor))

    def _bind_terms(self) -> None:
        """Each term is tried once here, so that a mistake is reported with the term's name."""
        terms = self.terms
        self.runner = runner = TermRunner(self, self._fuser)
        with self.memory.trial():
            self.commands.bind(self, terms.commands, runner)
            self.actuators.bind(runner, self.actuator_terms.bind(runner, self.actuators.strength))
            self._events = Events(self, terms.events, runner)
            self.episodes.bind(terms.terminations, runner)
            self._rewards = Rewards(self, terms.rewards, runner)
            if self.config.blind and (seen := terms.observations.get("policy")):
                terms.observations["policy"] = measurable(self, seen, runner, self._shared)
            self.observer = Observer(self, terms.observations, runner)
            self._metrics = Metrics(self, terms.metrics, runner)
        for term in terms.curriculum.values():
            runner.parameters(term)
        choices = self.actuators.choices
        self.num_actions = choices or self.actuators.size
        self.action_range = None if choices else self.constant(self.actuators.range())
        self._events.start()
        self._step = Step(
            self,
            self._fuser,
            shared=self._shared,
            commands=self.commands,
            actuators=self.actuators,
            events=self._events,
            episodes=self.episodes,
            rewards=self._rewards,
            observer=self.observer,
            metrics=self._metrics,
            lidars=self.lidars,
        )

    if TYPE_CHECKING:  # the scene's sensors

        def __getattr__(self, name: str) -> Any: ...

    # Stepping

    @torch.inference_mode(False)
    def reset(self, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        if seed is not None:
            self.memory.seed(seed)
        self.sim.reset_mask.fill_(True)
        obs = self._step.reset_and_observe()[0]
        self.read_state()
        self._images.reset()
        return obs | self._images.observe(), {}

    def step(self, actions: Any) -> Transition:
        actions = self._checked(actions)
        if self.action_range is None:
            actions = as_choices(actions)
            if actions.is_cpu:
                require_choices(actions, self.num_actions)
        transition = self._step.run(actions)
        self.read_state()
        if self._step.final:
            self._images.add_to(transition, self._step.final)
        return transition

    @property
    def stages(self) -> Step:
        """The parts of a step, for an export to record."""
        return self._step

    # For terms

    @property
    def command(self) -> Tensor:
        """The velocity command, (envs, 3): forward and sideways speed, and yaw rate."""
        return self.commands["velocity"]

    def shared(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """Call `make(env, *arguments)` once, and give its result to all terms that ask.

        Use it for a loaded file, or for memory that several terms use.
        """
        return self._shared.get(make, arguments)

    def imu(self, site: str) -> Imu:
        """An IMU at this site of the model."""
        return self.shared(Imu, site)

    def write_state(
        self,
        mask: Tensor,
        qpos: Any = None,
        qvel: Any = None,
        mocap_pos: Any = None,
        mocap_quat: Any = None,
    ) -> None:
        """Put the envs of `mask` in this state, given per env or once for all."""
        sim, term = self.sim, self.runner.running
        in_step = isinstance(term, EventTerm | ActionTerm)
        if term and not in_step and not isinstance(term, CurriculumTerm):
            raise GpusimError("only an event may call write_state. Move this to task.events.")
        if as_tensor("mask", mask, self.device).dtype != torch.bool:
            raise GpusimError("write_state takes a mask with a boolean for each env, not indices.")
        mask = self._fitted("mask", mask, self.terminated)
        if isinstance(term, EventTerm) and term.when == "reset":
            mask = mask & sim.reset_mask
        given = [("qpos", qpos, sim.qpos), ("qvel", qvel, sim.qvel)]
        for name, value in (("mocap_pos", mocap_pos), ("mocap_quat", mocap_quat)):
            if value is not None:
                if name not in sim.state:
                    raise GpusimError(f'write_state got {name}, but no body has mocap="true".')
                given.append((name, value, sim.state[name]))
        changes = [(to, self._fitted(name, x, to)) for name, x, to in given if x is not None]
        for target, value in changes:
            assign(target, value.clone(), mask)
        self.read_state()
        if not in_step:
            with torch.inference_mode(False), torch.no_grad():
                if qpos is not None or qvel is not None:
                    sim.reset(sim.qpos, sim.qvel, mask)
                    assign(self.previous_qvel, self.state.qvel, mask)
                sim.moved()
                sim.bodies  # noqa: B018, as a kernel reads them without asking
                self.lidars.scan(mask)
                self.observer.amend(mask)

    def _fitted(self, name: str, value: Any, like: Tensor) -> Tensor:
        tensor = as_tensor(name, value, self.device, like.dtype)
        if tensor.shape not in (like.shape, like.shape[1:]):
            raise GpusimError(
                f"write_state got {name} of shape {tuple(tensor.shape)}, but needs"
                f" {tuple(like.shape)}, or {tuple(like.shape[1:])} for all envs."
            )
        return tensor.expand(like.shape)

    def set_state(self, qpos: Any, qvel: Any = None) -> None:
        """Put all envs in this state, as Gymnasium's `set_state` does. Their episodes go on.

        A single array, as CartPole's `state` is, has each joint's position and then its velocity.
        """
        if qvel is None:
            state = as_tensor("state", qpos, self.device)
            qpos, qvel = state[..., 0::2], state[..., 1::2]
        self.write_state(torch.ones_like(self.terminated), qpos, qvel)

    # Between steps

    def get(self, key: str) -> Any:
        """The present value of a number that `set` takes."""
        return self.runner.find(key).value()

    def parameters(self, term: Term) -> dict[str, Any]:
        """The present values of those that the config gives."""
        return self.runner.given(term)

    def set(self, key: str, value: Any) -> None:
        """Change a weight, a float parameter or a range, such as "rewards.tilt.weight".

        The value takes the place of any schedule, and checkpoints hold it.
        """
        number = self.runner.find(key, to_set=True)
        number.set(value)
        self._events.start(lambda other: other is number)

    def set_ranks(self, ranks: int) -> None:
        self.clock.set_ranks(ranks)

    def observe(self) -> Observations:
        with torch.inference_mode(False):
            own = self.observer.current().items()
            obs = {name: x.clone(memory_format=torch.contiguous_format) for name, x in own}
            return obs | self._images.observe()

    @property
    def fused(self) -> dict[str, bool]:
        """For each term that runs in a step, whether it is part of a kernel."""
        return self._fuser.fused

    @property
    def final_metrics(self) -> list[str]:
        return [name for name, term in self.terms.metrics.items() if term.when == "end"]

    def reward_terms(self) -> dict[str, Tensor]:
        """Each term's part of the last reward, before `clip_reward` and `fall_penalty`."""
        return self._rewards.last()

    @torch.no_grad()
    def metrics(self) -> dict[str, Tensor]:
        self.read_state()  # a graph's replay changes the state without running `step`
        return self._metrics.values()

    def stagger(self) -> None:
        self.episodes.stagger()

    def pop_log(self) -> dict[str, float]:
        """Return the statistics since the last call, and run the curricula on them."""
        self.sim.check()
        log, steps = self.episodes.pop_log()
        self.read_state()
        log |= self._rewards.pop_log(steps) | self._metrics.pop_log() | self.ground.log()
        log |= self._shared.log()
        for term in self.terms.curriculum.values():
            self.runner.run(term, log)
        self._events.start(lambda number: number.scheduled)
        self._fuser.check()
        return log | self.runner.log()

    def _users_values(self) -> list[object]:
        """The users' terms, and what they may have left on the env or in its shared objects."""
        kept = [value for name, value in vars(self).items() if name != "_constants"]
        kept += self._shared.objects()
        theirs = [value for value in kept if not type(value).__module__.startswith("gpusim.")]
        return [*self.runner.users_terms, *theirs]

    def mirror(self) -> MirrorMap:
        if not self.has_mirror:
            return super().mirror()
        return mirror_map(
            self, self.terms, self.runner, self.commands, self.actuators, self.observer
        )

    def command_columns(self) -> dict[str, list[bool]]:
        return {name: group.command_columns() for name, group in self.observer.groups.items()}

    def state_dict(self) -> State:
        return saving.save(self, self.runner) | self._images.state_dict()

    def load_state_dict(self, state: State) -> None:
        saving.load(self, self.runner, state)
        self._images.load_state_dict(state)
        self.read_state()

    def load_progress(self, state: State, kept: Callable[[str], bool]) -> bool:
        """Take the clock, and the `kept` numbers that were set, from a run of any size.

        Returns whether the task has numbers that these change.
        """
        saving.load_progress(self, self.runner, state, kept)
        self._events.start(lambda number: number.changes)
        return any(number.changes for number in self.runner.numbers.values())

    def close(self) -> None:
        self._step.close()
