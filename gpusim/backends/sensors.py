"""A model's sensors as a simulator offers them: by name, and computed once they have been read."""

import copy
from collections.abc import Callable, Iterable

import mujoco

from gpusim.errors import GpusimError, unknown
from gpusim.physics.coverage import label
from gpusim.physics.sensors.kinds import ModelSensor

Lacking = Callable[[ModelSensor], str | None]  # what an engine would need for a sensor


class SensorSet:
    def __init__(
        self, model: mujoco.MjModel, allowed: bool, backend: str, lacking: Lacking
    ) -> None:
        self._model, self._backend, self._lacking = model, backend, lacking
        self.allowed = allowed
        self.all = ModelSensor.of(model, range(model.nsensor)) if allowed else []
        self.names = [model.sensor(i).name for i in range(model.nsensor)]
        self.tracked: set[int] = set()

    def find(self, name: str) -> ModelSensor:
        if not self.allowed:
            raise GpusimError(f"reading sensor {name!r} needs make_sim(..., sensors=True).")
        if not any(self.names):
            raise GpusimError(
                f"the model has no sensor with a name, such as {name!r}. Add one to its file, or in"
                " a task to task.sensors."
            )
        if not name or name not in self.names:
            raise unknown("sensor", name, filter(None, self.names))
        sensor = self.all[self.names.index(name)]
        if sensor.id not in self.tracked and (refusal := self.refusal(sensor)):
            raise GpusimError(f"can't read {label(self._model, 'sensor', sensor.id)}: {refusal}")
        return sensor

    def refusal(self, sensor: ModelSensor) -> str | None:
        if self._model.sensor_delay[sensor.id] or self._model.sensor_interval[sensor.id, 0]:
            return "no backend has a sensor's `delay` or `interval`. Remove that from the model."
        if sensor.kind == "user":
            return "no backend computes a user sensor. Write a term in its place."
        feature = self._lacking(sensor)
        return feature and f"backend={self._backend} lacks {feature}. Use backend=mujoco."

    def readable(self, of_a_step: bool) -> list[int]:
        return [s.id for s in self.all if s.of_a_step == of_a_step and not self.refusal(s)]

    def read(self, of_a_step: bool) -> list[int]:
        """Those that are `tracked`."""
        return [i for i in sorted(self.tracked) if self.all[i].of_a_step == of_a_step]


def with_sensors(model: mujoco.MjModel, kept: Iterable[int]) -> mujoco.MjModel:
    """A copy in which the other sensors keep their columns, and are of a type that no engine
    refuses, in a stage that none computes."""
    model, idle = copy.copy(model), sorted(set(range(model.nsensor)).difference(kept))
    model.sensor_type[idle] = mujoco.mjtSensor.mjSENS_CLOCK
    model.sensor_needstage[idle] = mujoco.mjtStage.mjSTAGE_NONE
    model.sensor_objtype[idle] = model.sensor_reftype[idle] = mujoco.mjtObj.mjOBJ_UNKNOWN
    model.sensor_objid[idle] = model.sensor_refid[idle] = model.sensor_plugin[idle] = -1
    return model
