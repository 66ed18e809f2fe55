"""The terms of Gymnasium's Ant-v5 and Humanoid-v5.

They read `sim.reported`: MuJoCo's derived fields, which lag `qpos` by one substep there too.
"""

from typing import Literal

import torch
from torch import Tensor

from gpusim.config import Natural, NonNegative, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.sensors import Sensor
from gpusim.errors import GpusimError

Point = Literal["base", "com"]


def _field(env: Env, name: str) -> Tensor:
    if name not in env.sim.reported:
        raise GpusimError(f"it reads {name}. Add that to task.report.")
    return env.sim.reported[name]


class Travel(Sensor):
    """The x of the base or of the centre of mass, as the step began."""

    def __init__(self, env: Env, point: Point) -> None:
        super().__init__(env)
        self._point = point
        self.before = env.memory.zeros("x", dtype=env.sim.qpos.dtype)

    def now(self) -> Tensor:
        env, masses = self.env, self.env.sim.model.body_mass
        if self._point == "base":
            return _field(env, "xpos")[:, env.robot.base, 0]
        return (_field(env, "xipos")[..., 0] * env.constant(masses / masses.sum())).sum(1)

    def before_step(self) -> None:
        self.before.copy_(self.now())


@term("reward", "metric")
def forward_speed(env: Env, of: Point = "base") -> Tensor:
    """The speed of the base or of the centre of mass along the world's x, in the last step."""
    travel = env.shared(Travel, of)
    return torch.where(env.steps > 0, (travel.now() - travel.before) / env.dt, 0.0)


@term("observation")
def qpos(env: Env, skip: Natural = 0) -> Tensor:
    """MuJoCo's `qpos`, without its first `skip` entries."""
    return env.state.qpos[:, skip:]


@term("observation")
def qvel(env: Env) -> Tensor:
    """MuJoCo's `qvel`."""
    return env.state.qvel


@term("observation")
def reported(env: Env, field: str, skip: Natural = 0, limit: Positive | None = None) -> Tensor:
    """A field of `task.report`, less its first `skip` bodies or dofs, and clipped to +-`limit`."""
    values = _field(env, field)[:, skip:].flatten(1)
    return values if limit is None else values.clamp(-limit, limit)


@term("reward")
def contact_cost(env: Env, limit: Positive | None = None, most: Positive | None = None) -> Tensor:
    """The sum of the squares of `cfrc_ext`, each clipped to ±`limit`. The sum is at most `most`."""
    cost = reported(env, "cfrc_ext", 1, limit).square().sum(1)
    return cost if most is None else cost.clamp(max=most)


@term("event", symmetric=True)
def state_noise(
    env: Env, mask: Tensor, pos: NonNegative, vel: NonNegative, normal_vel: bool = False
) -> None:
    """Start at rest from `qpos0`, plus uniform noise with the half-widths `pos` and `vel`.

    With `normal_vel`, the velocity's noise is normal, and `vel` is its standard deviation.
    """
    model, memory = env.sim.model, env.memory
    noise = memory.normal(model.nv) if normal_vel else memory.uniform(model.nv, -1.0, 1.0)
    start = env.constant(model.qpos0) + pos * memory.uniform(model.nq, -1.0, 1.0)
    env.write_state(mask, env.loops.close(start), vel * noise)
