"""Height-field terrain: a grid of tiles that get harder level by level, or the user's own map."""

from gpusim.terrain.generate import make_terrain
from gpusim.terrain.height_map import HeightMap
from gpusim.terrain.terrain import Terrain

__all__ = ["HeightMap", "Terrain", "make_terrain"]
