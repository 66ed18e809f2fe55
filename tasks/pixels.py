"""CartPole seen through a camera."""

from dataclasses import dataclass
from typing import Literal

from gpusim.env.config import BaseTask


@dataclass
class PixelsConfig(BaseTask):
    kind: Literal["cartpole_pixels"]
