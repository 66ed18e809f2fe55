"""A task's lidars, which scan after the physics and after each reset."""

from torch import Tensor

from gpusim.backends.devices import resolve_threads
from gpusim.env.core import EnvCore
from gpusim.render.lidar import Lidar


class Lidars(dict[str, Lidar]):
    def __init__(self, env: EnvCore, threads: int | None) -> None:
        for name, given in env.config.lidars.items():
            if given:
                config = given.replace(frame=given.frame or env.robot.properties.base)
                distances = env.memory.zeros(f"lidars/{name}", config.count)
                self[name] = Lidar(env.sim, name, config, distances, resolve_threads(threads))

    def scan(self, mask: Tensor | None = None) -> None:
        for lidar in self.values():
            lidar.scan(mask)
