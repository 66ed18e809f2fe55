"""Learning from each sample's left-right mirror image as well."""

from typing import Literal

import torch
from tensordict import TensorDict
from torch import Tensor

from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.env.mirror import Twins, observation_reflections
from gpusim.errors import GpusimError, notice
from gpusim.learn.policy import batch
from gpusim.tasks import make_env


class MirrorSamples:
    """Appends the mirror image of each sample, for rsl-rl's symmetry extension."""

    def __init__(self, env: Env, device: torch.device) -> None:
        twins = Twins(env.robot)
        self._action = twins.joints.on(device)
        self._obs = {k: r.on(device) for k, r in observation_reflections(env, twins).items()}

    def __call__(
        self, env: object, obs: TensorDict | None, actions: Tensor | None
    ) -> tuple[TensorDict | None, Tensor | None]:
        if obs is not None:
            groups = obs.to_dict()
            obs = batch({k: torch.cat([x, self._obs[k](x)]) for k, x in groups.items()})
        return obs, None if actions is None else torch.cat([actions, self._action(actions)])


def mirror_samples(
    wanted: bool | Literal["auto"], env: VectorEnv, recurrent: bool
) -> MirrorSamples | None:
    legged = env.config.kind == "legged"
    if not wanted or (wanted == "auto" and not legged):
        return None
    try:
        if not legged:
            raise GpusimError("only legged tasks can be mirrored.")
        if recurrent or env.frame_stacks:
            raise GpusimError(
                f"{'a recurrent policy' if recurrent else 'images'} can't be mirrored."
            )
        # A served env's robot and terms are in another process.
        local = env if isinstance(env, Env) else make_env(env.config, 1, 0, "mujoco", "cpu", 1)
        return MirrorSamples(local, env.device)
    except GpusimError as error:
        if wanted != "auto":
            raise GpusimError(f"{error} Set algo.symmetry=false.") from error
        notice(f"learning without symmetry, which takes more steps: {error}")
        return None
