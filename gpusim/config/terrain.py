"""The settings of a terrain. The defaults are the grid of legged_gym (Rudin et al. 2021)."""

from pydantic import Field

from gpusim.config.numbers import Count, Natural, NonNegative, NonNegativeRange, Positive
from gpusim.config.validation import Spec

PositivePair = tuple[Positive, Positive]


class Shares(Spec):
    """How the columns are divided between the kinds of tile. Only the ratios matter."""

    slopes: NonNegative = 0.1  # its columns go up and down in turn
    rough_slopes: NonNegative = 0.1  # likewise
    stairs_up: NonNegative = 0.35  # up, for a robot that walks away from the tile's centre
    stairs_down: NonNegative = 0.25
    obstacles: NonNegative = 0.2
    # These are made of boxes.
    box_stairs_up: NonNegative = 0.0
    box_stairs_down: NonNegative = 0.0
    gaps: NonNegative = 0.0
    beams: NonNegative = 0.0
    stepping_stones: NonNegative = 0.0


class TerrainConfig(Spec):
    """Lengths are in metres. Levels run along x, and columns along y."""

    levels: Count = 10
    columns: Count = 20
    tile_size: Positive = 8.0
    cell_size: Positive = 0.1  # between height samples, also in `file`
    border: NonNegative = 20.0  # of flat ground around the tiles
    platform: Positive = 3.0  # the width of the flat square at each tile's centre
    shares: Shares = Field(default_factory=Shares)
    seed: Natural = 0

    difficulty: NonNegativeRange = (0.0, 0.9)  # of the first level and of the last
    # Each at difficulty 0 and at difficulty 1.
    slope: NonNegativeRange = (0.0, 0.4)  # rise over run
    step_height: NonNegativeRange = (0.05, 0.23)
    obstacle_height: NonNegativeRange = (0.05, 0.25)
    step_width: Positive = 0.3
    roughness: NonNegative = 0.05  # the largest bump on a rough slope

    file: str | None = None  # a PNG or .npy height map, in place of the tiles and the border
    file_scale: Positive = 1.0  # the height of white in a PNG, or of 1 in a .npy file

    # For tiles of boxes. Each pair is at difficulty 0 and at difficulty 1, rounded to whole cells.
    gap_width: PositivePair = (0.1, 0.6)
    beam_width: PositivePair = (0.8, 0.2)
    stone_size: PositivePair = (0.8, 0.3)
    stone_gap: PositivePair = (0.1, 0.3)
    pit_depth: Positive = 1.0  # below the lowest box's top
