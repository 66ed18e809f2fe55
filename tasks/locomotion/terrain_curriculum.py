"""Each env keeps to one column of the terrain, and moves between its levels by how it walked."""

import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.sensors import Sensor
from gpusim.env.state.ground import RoughGround
from gpusim.tasks.locomotion.gait import speeds_along_command

_FOLLOWED, _FELL_SHORT = 0.75, 0.5  # shares of the commanded distance


class Progress(Sensor):
    """`env.progress`: how far the episode has come."""

    env: Env

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        assert env.scene.terrain
        self.tile_size = env.scene.terrain.tile_size
        self.left_tile = env.memory.zeros("left_tile", dtype=torch.bool)
        # Sums over the episode: steps, commanded speed, and speed along the command.
        self.sums = env.memory.zeros("progress", 3)

    def after_step(self) -> None:
        env = self.env
        away = (env.state.base_pos - env.ground.origin)[:, :2].abs().amax(1)
        self.left_tile |= away > self.tile_size / 2
        speed, along = speeds_along_command(env)
        self.sums += torch.stack([torch.ones_like(speed), speed, along], 1)


@term("event", when="reset", symmetric=True)
def terrain_levels(env: Env, mask: Tensor, enabled: bool = True) -> None:
    """Move each env between the terrain's levels, by how its last episode went.

    It goes up after walking off its tile, and down after covering under half the commanded
    distance. Commands that add up to less than a tile's width may never lead off it, so there
    following them is enough. An env that passes the last level starts on a random one.
    """
    ground, progress = env.ground, env.progress
    assert isinstance(ground, RoughGround)
    if enabled:
        steps, speeds, along = progress.sums.unbind(1)
        # Against a whole episode's commands, so that an early fall counts as falling short.
        commanded = speeds / steps.clamp(min=1.0) * env.episodes.time_limit * env.dt
        covered = along * env.dt
        followed = (commanded < progress.tile_size) & (covered > _FOLLOWED * commanded)
        short = covered < _FELL_SHORT * commanded
        change = torch.where(progress.left_tile | followed, 1, -short.long())
        level = (ground.level + change).clamp(min=0)
        anywhere = env.memory.uniform(1, 0, ground.levels)[:, 0].long().clamp(max=ground.levels - 1)
        ended = mask & (env.terminated | env.truncated)  # a call of `env.reset` grades nobody
        assign(ground.level, torch.where(level < ground.levels, level, anywhere), ended)
    progress.left_tile &= ~mask
    progress.sums.masked_fill_(mask[:, None], 0.0)
