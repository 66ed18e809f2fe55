"""The settings of the standard tasks. `conf/task/` gives their values."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from gpusim import conf
from gpusim.config import Count, build, merged, to_plain
from gpusim.env.config import BaseTask, TaskConfig
from gpusim.errors import GpusimError
from gpusim.text_files import read_yaml


@dataclass
class StandardConfig(BaseTask):
    kind: Literal["cartpole", "pendulum"]
    episode_steps: Count


@dataclass
class GymnasiumConfig(BaseTask):
    kind: Literal["gymnasium"]
    id: str
    episode_steps: Count | None = None
    kwargs: dict[str, Any] = field(default_factory=dict)


@dataclass(kw_only=True)
class StandardTask(TaskConfig):
    """A task of terms that `kind` alone is enough to describe."""

    kind: Literal["ant", "humanoid", "cartpole_pixels"]  # type: ignore[assignment]
    state_for_critic: bool = False  # cartpole_pixels: the state is the group "critic"

    def completed(self) -> "StandardTask":
        """A file or a stored run may give `kind` alone, and leave the terms to it."""
        task = self
        if not self.actions:
            blank = to_plain(StandardTask(name="", kind=self.kind))
            given = {key: value for key, value in to_plain(self).items() if value != blank[key]}
            built_in = read_yaml(Path(conf.__file__).parent / f"task/{self.kind}.yaml")
            built_in |= {"tuned": {}, "cameras": {}}
            task = build(StandardTask, merged(built_in, given), "task")
        if task.kind == "cartpole_pixels" and task.robot.source:
            raise GpusimError(f"{task.name} has its own model. Leave robot= out.")
        if task.kind == "cartpole_pixels" and not task.cameras.get("policy"):
            raise GpusimError("task.cameras.policy must be set: it is all that the policy sees.")
        return task

    def with_critic(self) -> "StandardTask":
        if not self.state_for_critic:
            return self
        return replace(self, observations={"critic": {"cart_state": {}}, **self.observations})
