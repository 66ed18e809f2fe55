"""Any gpusim env behind another library's interface. Each library loads on first use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpusim.env.base import VectorEnv
from gpusim.errors import import_extra

if TYPE_CHECKING:
    from gpusim.env.adapters.gymnasium_bridge import GymnasiumBridge
    from gpusim.env.adapters.sb3_bridge import Sb3Bridge


def to_gymnasium(env: VectorEnv, groups: str | Sequence[str] | None = None) -> "GymnasiumBridge":
    """A `gymnasium.vector.VectorEnv` on NumPy arrays, which resets in the same step.

    `groups` picks the observation: one group gives a `Box`, and several a `Dict`. The default is
    "policy" and any images.
    """
    import_extra("gymnasium", "gym", "to_gymnasium")
    from gpusim.env.adapters.gymnasium_bridge import GymnasiumBridge

    return GymnasiumBridge(env, groups)


def to_sb3(env: VectorEnv, groups: str | Sequence[str] | None = None) -> "Sb3Bridge":
    """A Stable-Baselines3 `VecEnv`. `groups` is as in `to_gymnasium`."""
    import_extra("stable_baselines3", "sb3", "to_sb3")
    from gpusim.env.adapters.sb3_bridge import Sb3Bridge

    return Sb3Bridge(env, groups)
