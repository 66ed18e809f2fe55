"""The settings of a terrain. The defaults are the grid of legged_gym (Rudin et al. 2021)."""

from pydantic import Field

from gpusim.config.numbers import Count, Natural, NonNegative, NonNegativeRange, Positive
from gpusim.config.validation import Spec

PositivePair = tuple[Positive, Positive]


class Shares(Spec):
    """How the columns are divided between the kinds of tile. Only the ratios matter."""

    slopes: NonNegative = 0.1  #: Smooth slopes. Their columns go up and down in turn.
    rough_slopes: NonNegative = 0.1  #: Slopes with bumps, likewise.
    #: Stairs that go up, for a robot that walks away from the centre.
    stairs_up: NonNegative = 0.35
    stairs_down: NonNegative = 0.25  #: Stairs that go down.
    obstacles: NonNegative = 0.2  #: Scattered blocks.
    box_stairs_up: NonNegative = 0.0  #: Stairs that go up, made of boxes with vertical faces.
    box_stairs_down: NonNegative = 0.0  #: Stairs of boxes that go down.
    gaps: NonNegative = 0.0  #: Boxes with gaps between them.
    beams: NonNegative = 0.0  #: Narrow beams over a pit.
    stepping_stones: NonNegative = 0.0  #: Stepping stones over a pit.


class TerrainConfig(Spec):
    """Levels run along x, and columns along y. Lengths are in metres.

    A pair of sizes gives the size at difficulty 0 and at difficulty 1. The sizes of boxes are
    rounded to whole cells.
    """

    levels: Count = 10  #: How many levels of difficulty there are.
    columns: Count = 20  #: How many columns there are. Each holds one kind of tile.
    tile_size: Positive = 8.0  #: The side of a tile.
    cell_size: Positive = 0.1  #: The distance between two height samples, also in `file`.
    border: NonNegative = 20.0  #: The width of the flat ground around the tiles.
    platform: Positive = 3.0  #: The width of the flat square at each tile's centre.
    shares: Shares = Field(default_factory=Shares)  #: Each kind's share of the columns.
    seed: Natural = 0  #: The seed of the random tiles.

    difficulty: NonNegativeRange = (0.0, 0.9)  #: That of the first level, and of the last.
    slope: NonNegativeRange = (0.0, 0.4)  #: A slope's rise over its run.
    step_height: NonNegativeRange = (0.05, 0.23)  #: The height of a stair.
    obstacle_height: NonNegativeRange = (0.05, 0.25)  #: The height of an obstacle.
    step_width: Positive = 0.3  #: The depth of a stair's tread.
    roughness: NonNegative = 0.05  #: The largest bump on a rough slope.

    file: str | None = None  #: A PNG or .npy height map, in place of the tiles and the border.
    file_scale: Positive = 1.0  #: The height of white in a PNG, or of 1 in a .npy file.

    gap_width: PositivePair = (0.1, 0.6)  #: The width of a gap.
    beam_width: PositivePair = (0.8, 0.2)  #: The width of a beam.
    stone_size: PositivePair = (0.8, 0.3)  #: The side of a stepping stone.
    stone_gap: PositivePair = (0.1, 0.3)  #: The distance between stepping stones.
    pit_depth: Positive = 1.0  #: How far the pit lies below the lowest box's top.
