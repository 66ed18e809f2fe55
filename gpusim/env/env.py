"""One env for any task: what terms, learners and users see of it. `step.py` has the step."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.devices import require_memory, resolve_device, resolve_threads
from gpusim.backends.factory import make_sim
from gpusim.backends.simulator import Simulator, assign
from gpusim.config.task import TaskSpec
from gpusim.env import saving
from gpusim.env.base import Observations, State, Transition, VectorEnv
from gpusim.env.cameras import Rig
from gpusim.env.choices import choices_as_floats
from gpusim.env.kinds.actions import Actuators
from gpusim.env.kinds.actuators import ActuatorTerms
from gpusim.env.kinds.commands import Commands
from gpusim.env.kinds.episodes import Episodes
from gpusim.env.kinds.events import Events
from gpusim.env.kinds.metrics import Metrics
from gpusim.env.kinds.observations import Observer
from gpusim.env.kinds.rewards import Rewards
from gpusim.env.mirror import MirrorMap
from gpusim.env.scene import Scene
from gpusim.env.sensors import Imu, SharedObjects
from gpusim.env.staleness import StalenessCheck
from gpusim.env.state.ground import Ground, RoughGround
from gpusim.env.state.indices import Parts
from gpusim.env.state.term_memory import TermMemory
from gpusim.env.step import Step
from gpusim.env.symmetry import mirror_map
from gpusim.env.terms.runner import Caller
from gpusim.env.terms.tables import ActionTerm, CurriculumTerm, EventTerm, Term, Terms
from gpusim.errors import GpusimError
from gpusim.runtime import as_tensor
from gpusim.runtime.torch_internals import unwatched
from gpusim.tracing import Fuser

T = TypeVar("T")

BYTES_PER_ENV = 6_000  # the simulator, the env's tensors and a step's temporaries, for 12 joints
_STARTUP_SEEDS = 2**40  # added to the seed, or start-up would draw what the first reset draws


class Env(VectorEnv):
    """A batch of scenes, and the terms of a task. Made by `gpusim.make`.

    `docs/tasks.md` lists what terms may read. They must not change it: events write the state with
    `write_state`, and a term keeps what it needs of earlier steps in `memory`.
    """

    config: TaskSpec
    sim: Simulator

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
        require_memory(num_envs, BYTES_PER_ENV, resolve_device(device, backend))
        self.config, self.scene, self.terms, self.num_envs = config, scene, terms, num_envs
        self.robot, self.dt, self.seed = scene.robot, scene.dt, seed
        self.max_episode_steps = config.episode_length(self.dt)
        self._actuator_terms = ActuatorTerms(self, terms.actuators, resolve_device(device, backend))
        self.sim = sim = make_sim(
            scene.spec,
            num_envs,
            backend,
            device,
            threads,
            per_env=scene.per_env,
            report=config.report,
            contacts=config.contacts,
            nconmax=config.nconmax,
            njmax=config.njmax,
            actuator_models=self._actuator_terms.models,
        )
        self.device, self.backend = sim.device, sim.backend
        self.capturable = config.fuse and sim.capturable
        self._allocate(seed)
        self._fuser = Fuser(
            self.memory,
            sim,
            forget=self.read_state,
            threads=resolve_threads(threads),
            enabled=config.fuse,
        )
        self._bind_terms()
        self._step = Step(
            self, self._events, self._rewards, self._metrics, self._shared, self._fuser
        )
        self._check_staleness = StalenessCheck(self._fuser, self._users_values)
        self._rig: Rig | None = None
        self.cameras = {}
        if any(config.cameras.values()):
            taken, memory = terms.observations, self.memory
            self._rig = Rig(sim.model, sim.spec, config.cameras, taken, sim.qpos, memory, threads)
            self.cameras, self.frame_stacks = self._rig.cameras, self._rig.frame_stacks
        self.reset(seed)

    def _allocate(self, seed: int) -> None:
        """Make all that terms may read."""
        scene, model = self.scene, self.sim.model
        self.memory = memory = TermMemory(self.num_envs, self.device, seed + _STARTUP_SEEDS)
        self._constants: dict[Hashable, Tensor] = {}
        self._shared = SharedObjects(self)
        self.total_steps: Tensor = memory.counter("total_steps").value
        self.parts = Parts(self.robot, model, memory)
        self.ground = (
            RoughGround(memory, scene.terrain, scene.start_level)
            if scene.terrain
            else Ground(memory, scene.floor)
        )
        self.episodes = episodes = Episodes(self)
        self.steps = episodes.steps
        self.terminated, self.truncated = episodes.terminated, episodes.truncated
        self.actuators = actuators = Actuators(self, self.terms.actions)
        self.action, self.previous_action = actuators.action, actuators.previous_action
        self.previous_qvel = memory.zeros("previous_qvel", model.nv)
        self.commands = Commands()
        self.sim.reset(scene.qpos)
        self.sim.reset_mask.zero_()
        self.read_state()
        for name, sensor in scene.sensors.items():
            setattr(self, name, self.shared(sensor))

    def _bind_terms(self) -> None:
        """Each term is tried once here, so that a mistake is reported with the term's name."""
        terms = self.terms
        self._caller = caller = Caller(self, self._fuser)
        with self.memory.trial():
            self.commands.bind(self, terms.commands, caller)
            self.actuators.bind(caller, self._actuator_terms.bind(caller))
            self._events = Events(self, terms.events, caller)
            self.episodes.bind(terms.terminations, caller)
            self._rewards = Rewards(self, terms.rewards, caller)
            self.observer = Observer(self, terms.observations, caller)
            self._metrics = Metrics(self, terms.metrics, caller)
        for term in terms.curriculum.values():
            caller.parameters(term)
        choices = self.actuators.choices
        self.num_actions = choices or self.actuators.size
        self.action_range = None if choices else self.constant(self.actuators.range())
        self._events.start()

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
        if self._rig:
            self._rig.reset(self.sim.qpos)
            obs |= self._rig.observe()
        return obs, {}

    def step(self, actions: Any) -> Transition:
        actions = self._checked(actions)
        if self.action_range is None:
            actions = choices_as_floats(actions, self.num_actions)
        transition = self._step.run(actions)
        self.read_state()
        if self._rig and (final_qpos := self._step.final_qpos) is not None:
            return self._rig.step(transition, final_qpos, self.sim.qpos, self.sim.reset_mask)
        return transition

    @property
    def stages(self) -> Step:
        """The parts of a step, for an export to record."""
        return self._step

    def read_state(self) -> None:
        """Forget what `state` has computed, as the simulator's tensors have changed."""
        self.state = self.scene.readings(self)

    # For terms

    @property
    def command(self) -> Tensor:
        return self.commands["velocity"]

    def constant(self, values: Any) -> Tensor:
        """Numbers as a float32 tensor on the env's device, which is made once."""
        array = np.asarray(values, np.float32)
        key = array.shape, array.tobytes()
        if key not in self._constants:
            with unwatched():  # a real tensor, even if a trace is the first to ask
                self._constants[key] = self.memory.constant(array)
        return self._constants[key]

    def shared(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """`make(env, *arguments)`, made once for all the terms that ask, with its own memory."""
        return self._shared.get(make, arguments)

    def imu(self, site: str) -> Imu:
        return self.shared(Imu, site)

    def write_state(self, mask: Tensor, qpos: Any = None, qvel: Any = None) -> None:
        """Put the envs of `mask` in this state, given per env or once for all."""
        sim, term = self.sim, self._caller.running
        in_step = isinstance(term, EventTerm | ActionTerm)
        if term and not in_step and not isinstance(term, CurriculumTerm):
            raise GpusimError("only an event may call write_state. Move this to task.events.")
        if as_tensor("mask", mask, self.device).dtype != torch.bool:
            raise GpusimError("write_state takes a mask with a boolean for each env, not indices.")
        mask = self._fitted("mask", mask, self.terminated)
        if isinstance(term, EventTerm) and term.when == "reset":
            mask = mask & sim.reset_mask
        given = [("qpos", qpos, sim.qpos), ("qvel", qvel, sim.qvel)]
        changes = [(to, self._fitted(name, x, to)) for name, x, to in given if x is not None]
        for target, value in changes:
            assign(target, value.clone(), mask)
        self.read_state()
        if not in_step:
            with torch.inference_mode(False), torch.no_grad():
                sim.reset(sim.qpos, sim.qvel, mask)
                assign(self.previous_qvel, self.state.qvel, mask)
                self.observer.amend(mask)

    def _fitted(self, name: str, value: Any, like: Tensor) -> Tensor:
        tensor = as_tensor(name, value, self.device, like.dtype)
        if tensor.shape not in (like.shape, like.shape[1:]):
            raise GpusimError(
                f"write_state got {name} of shape {tuple(tensor.shape)}, but needs"
                f" {tuple(like.shape)}, or {tuple(like.shape[1:])} for all envs."
            )
        return tensor.expand(like.shape)

    def set_state(self, qpos: Any, qvel: Any) -> None:
        """Put all envs in this state, as Gymnasium's `set_state` does. Their episodes go on."""
        self.write_state(torch.ones_like(self.terminated), qpos, qvel)

    # Between steps

    def get(self, key: str) -> Any:
        """The present value of a number that `set` takes."""
        return self._caller.find(key).value()

    def parameters(self, term: Term) -> dict[str, Any]:
        """The present values of those that the config gives."""
        values = self._caller.values(term)
        return {name: values[name] for name in term.params}

    def set(self, key: str, value: Any) -> None:
        """Change a weight, a float parameter or a range, such as "rewards.tilt.weight".

        The value takes the place of any schedule, and checkpoints hold it.
        """
        number = self._caller.find(key, to_set=True)
        number.set(value)
        self._events.start(lambda other: other is number)

    def set_ranks(self, ranks: int) -> None:
        self._step.ranks = ranks

    def observe(self) -> Observations:
        with torch.inference_mode(False):
            own = self.observer.current().items()
            obs = {name: x.clone(memory_format=torch.contiguous_format) for name, x in own}
            return obs | (self._rig.observe() if self._rig else {})

    @property
    def fused(self) -> dict[str, bool]:
        """For each term that runs in a step, whether it is part of a kernel."""
        return self._fuser.fused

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
        """This ends an iteration: the curricula run on the log."""
        self.sim.check()
        log, steps = self.episodes.pop_log()
        self.read_state()
        log |= self._rewards.pop_log(steps) | self._metrics.pop_log() | self.ground.log()
        for term in self.terms.curriculum.values():
            self._caller.run(term, log)
        self._events.start(lambda number: number.scheduled)
        self._check_staleness()
        return log | self._caller.log()

    def _users_values(self) -> list[object]:
        """The users' terms, and what they may have left on the env or in its shared objects."""
        kept = [value for name, value in vars(self).items() if name != "_constants"]
        kept += self._shared.objects()
        theirs = [value for value in kept if not type(value).__module__.startswith("gpusim.")]
        return [*self._caller.users_terms, *theirs]

    def mirror(self) -> MirrorMap:
        return mirror_map(self) if self.has_mirror else super().mirror()

    def command_columns(self) -> dict[str, list[bool]]:
        return {name: group.command_columns() for name, group in self.observer.groups.items()}

    def state_dict(self) -> State:
        return saving.save(self, self._caller) | (self._rig.state_dict() if self._rig else {})

    def load_state_dict(self, state: State) -> None:
        saving.load(self, self._caller, state)
        if self._rig:
            self._rig.load_state_dict(state)
        self.read_state()

    def load_progress(self, state: State, kept: Callable[[str], bool]) -> bool:
        """Take `total_steps`, and the `kept` numbers that were set, from a run of any size.

        Returns whether the task has numbers that these change.
        """
        saving.load_progress(self, self._caller, state, kept)
        self._events.start(lambda number: number.changes)
        return any(number.changes for number in self._caller.numbers.values())

    def close(self) -> None:
        self._step.close()
