"""What a sensor of a model is."""

from collections.abc import Iterable
from dataclasses import dataclass

import mujoco
from mujoco import mjtObj

from gpusim.codegen import Scalar, clamp, minimum
from gpusim.codegen.tree import leaves
from gpusim.physics.coverage import enum_name

_OWNERS = {"geom": "geom_bodyid", "site": "site_bodyid", "camera": "cam_bodyid"}


@dataclass(frozen=True)
class Element:
    """What a sensor is on, or refers to. The kind "unknown" is nothing."""

    kind: str  # such as "site". Of a frame sensor, "body" is the inertial frame and "xbody" its own
    id: int

    def body(self, mj: mujoco.MjModel) -> int:
        """That a frame is fixed to."""
        if self.kind in _OWNERS:
            return int(getattr(mj, _OWNERS[self.kind])[self.id])
        return max(self.id, 0)


@dataclass(frozen=True, eq=False)
class ModelSensor:
    mj: mujoco.MjModel
    id: int
    kind: str  # its `mjtSensor`, such as "framepos"
    obj: Element
    ref: Element

    @staticmethod
    def of(mj: mujoco.MjModel, ids: Iterable[int]) -> list["ModelSensor"]:
        return [
            ModelSensor(
                mj,
                i,
                enum_name(mujoco.mjtSensor, mj.sensor_type[i]),
                Element(enum_name(mjtObj, mj.sensor_objtype[i]), int(mj.sensor_objid[i])),
                Element(enum_name(mjtObj, mj.sensor_reftype[i]), int(mj.sensor_refid[i])),
            )
            for i in ids
        ]

    @property
    def columns(self) -> slice:
        """Of `sensordata`."""
        first = int(self.mj.sensor_adr[self.id])
        return slice(first, first + int(self.mj.sensor_dim[self.id]))

    @property
    def of_a_step(self) -> bool:
        """Whether it reads what acted in a step, where the others read the state."""
        last_stage = self.mj.sensor_needstage[self.id] == mujoco.mjtStage.mjSTAGE_ACC
        return bool(last_stage) or self.kind == "contact"

    @property
    def data(self) -> list[str]:
        """The fields that a contact sensor or a rangefinder reports, in their order."""
        fields = mujoco.mjtConDataField if self.kind == "contact" else mujoco.mjtRayDataField
        chosen = int(self.mj.sensor_intprm[self.id, 0])
        return [enum_name(fields, bit) for bit in range(chosen.bit_length()) if chosen >> bit & 1]

    @property
    def reduction(self) -> str:
        """A contact sensor's `reduce`."""
        return ("none", "mindist", "maxforce", "netforce")[self.mj.sensor_intprm[self.id, 1]]

    def clipped(self, value: object) -> list[Scalar]:
        """A tree of scalars as the sensor's entries, within its `cutoff`."""
        values, cutoff = leaves(value), float(self.mj.sensor_cutoff[self.id])
        datatype = enum_name(mujoco.mjtDataType, self.mj.sensor_datatype[self.id])
        if cutoff <= 0 or self.kind == "contact" or datatype not in ("real", "positive"):
            return values
        return [
            clamp(x, -cutoff, cutoff) if datatype == "real" else minimum(x, cutoff) for x in values
        ]
