"""How long each foot has been in the air, or on the ground."""

from torch import Tensor

from gpusim.env.memory import Memory


class Gait:
    """All are (envs, feet), in seconds."""

    def __init__(self, memory: Memory, feet: int, dt: float) -> None:
        self._dt = dt
        self._times = memory.zeros("gait", 3, feet)
        # `last_swing` is the length of a swing in the step that ends it, and otherwise zero.
        self.air_time, self.contact_time, self.last_swing = self._times.unbind(1)

    def update(self, contact: Tensor) -> None:
        self.last_swing.copy_(self.air_time).mul_(contact)
        self.air_time.add_(self._dt).mul_(1.0 - contact)
        self.contact_time.add_(self._dt).mul_(contact)

    def reset(self, keep: Tensor) -> None:
        self._times.mul_(keep[:, None, None])
