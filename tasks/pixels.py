"""CartPole seen through a camera."""

from dataclasses import dataclass
from typing import Any, Literal

import mujoco
import torch
from torch import Tensor

from gpusim.config import Count
from gpusim.env.base import Observations, State, Transition, VectorEnv
from gpusim.env.cameras import Rig
from gpusim.env.config import BaseTask
from gpusim.errors import GpusimError
from gpusim.render.config import CameraConfig
from gpusim.tasks import standard
from gpusim.tasks.standard.config import StandardConfig

# Only for the picture. A camera that rides on the cart reads the cart's place from the slanted
# beam, whose height behind the pole rises along the track.
SCENE = """
<mujoco>
  <compiler angle="radian"/>
  <worldbody>
    <geom name="wall" type="box" size="50 0.1 50" pos="0 1 0" rgba="0 0 0 1"/>
    <geom name="beam" type="capsule" size="0.04" fromto="-3.2 0.2 0.05 3.2 0.2 1.05"
      rgba="0.2 0.4 0.7 1"/>
    <body name="cart">
      <joint type="slide" axis="1 0 0"/>
      <geom name="cart" type="box" size="0.25 0.1 0.1" rgba="0.9 0.6 0.2 1"/>
      <body name="pole" pos="0 -0.1 0">
        <joint axis="0 1 0"/>
        <geom name="pole" type="capsule" size="0.07" fromto="0 0 0 0 0 1" rgba="1 1 1 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
"""


@dataclass
class PixelsConfig(BaseTask):
    kind: Literal["cartpole_pixels"]
    episode_steps: Count
    cameras: dict[str, CameraConfig | None]
    state_for_critic: bool = False

    def without_images(self) -> StandardConfig:
        return StandardConfig("cartpole", self.episode_steps, name=self.name)


class CartPolePixels(VectorEnv):
    """`task=cartpole` with images in place of its observation."""

    config: PixelsConfig

    def __init__(
        self,
        config: PixelsConfig,
        num_envs: int,
        seed: int,
        backend: str,
        device: str | torch.device,
        threads: int | None,
    ) -> None:
        if not config.cameras.get("policy"):
            raise GpusimError("task.cameras.policy must be set: it is all that the policy sees.")
        task = config.without_images()
        self._env = env = standard.make(task, num_envs, seed, backend, device, threads)
        self.config, self.num_envs, self.device = config, num_envs, env.device
        self.num_actions, self.action_range = env.num_actions, env.action_range
        self.backend, self.dt, self.max_episode_steps = env.backend, env.dt, env.max_episode_steps
        spec, qpos = mujoco.MjSpec.from_string(SCENE), _qpos(env.observe())
        self._rig = Rig(spec.compile(), spec, config.cameras, ["critic"], qpos, threads)
        self.cameras, self.frame_stacks = self._rig.cameras, self._rig.frame_stacks

    def reset(self, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        obs, info = self._env.reset(seed)
        self._rig.reset(_qpos(obs))
        return self.observe(), info

    def step(self, actions: Any) -> Transition:
        obs, reward, terminated, truncated, info = self._env.step(actions)
        final = info["final_obs"]
        info["final_obs"] = self._privileged(final)
        transition = (self._privileged(obs), reward, terminated, truncated, info)
        return self._rig.step(transition, _qpos(final), _qpos(obs))

    def observe(self) -> Observations:
        return self._privileged(self._env.observe()) | self._rig.observe()

    def _privileged(self, obs: Observations) -> Observations:
        return {"critic": obs["policy"]} if self.config.state_for_critic else {}

    def stagger(self) -> None:
        self._env.stagger()

    def pop_log(self) -> dict[str, float]:
        return self._env.pop_log()

    def state_dict(self) -> State:
        return self._env.state_dict() | self._rig.state_dict()

    def load_state_dict(self, state: State) -> None:
        self._env.load_state_dict(state)
        self._rig.load_state_dict(state)


def _qpos(obs: Observations) -> Tensor:
    """The cart's place and the pole's angle."""
    return obs["policy"][:, ::2]
