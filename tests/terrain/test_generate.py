"""The grid of tiles, and a user's own height map."""

import math
from collections import Counter

import numpy as np
import png
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from gpusim.config import build
from gpusim.config.terrain import TerrainConfig
from gpusim.errors import GpusimError
from gpusim.terrain import make_terrain

NO_SHARES = dict.fromkeys(("slopes", "rough_slopes", "stairs_up", "stairs_down", "obstacles"), 0)


def terrain_of(**values):
    return make_terrain(build(TerrainConfig, values, "terrain"))


def one_kind(share, **values):
    return terrain_of(
        **{"levels": 1, "columns": 1, "border": 0} | values, shares=NO_SHARES | {share: 1}
    )


def test_the_default_grid():
    terrain = terrain_of()
    assert terrain.heights.shape == (2001, 1201)
    assert terrain.half_extent == pytest.approx((60, 100))
    assert terrain.origins.shape == (10, 20, 3)
    slopes = ("slope_up", "slope_down", "rough_slope_up", "rough_slope_down")
    others = {"stairs_up": 7, "stairs_down": 5, "obstacles": 4}
    assert Counter(terrain.kinds) == dict.fromkeys(slopes, 1) | others
    for level in terrain.origins:
        for kind, (x, y, z) in zip(terrain.kinds, level, strict=True):
            row, column = round((y + 100) * 10), round((x + 60) * 10)
            tile = terrain.heights[row - 40 : row + 41, column - 40 : column + 41]
            assert_allclose(tile[25:56, 25:56], z, atol=1e-6, err_msg=f"{kind}: the platform")
            assert not tile[[0, -1]].any() and not tile[:, [0, -1]].any()
            assert z <= 0 if kind.endswith("up") else z >= 0


def test_stairs_of_an_exact_size():
    heights = one_kind("stairs_up", step_height=[0.1, 0.1]).heights
    rises = np.diff(heights[40, 40:])
    assert_allclose(rises[rises != 0], [0.1] * 8, atol=1e-6)
    assert set(np.diff(np.flatnonzero(rises))) == {3}


def test_slopes_of_an_exact_angle():
    grade = math.tan(math.radians(15))
    heights = one_kind("slopes", difficulty=[grade / 0.4] * 2).heights
    assert_allclose(np.diff(heights[40, 55:]) / 0.1, grade, atol=1e-5)


@pytest.mark.parametrize("share", NO_SHARES)
def test_levels_get_harder(share):
    heights = one_kind(share, levels=4).heights
    assert np.all(np.diff([np.ptp(tile) for tile in np.split(heights[:, 1:], 4, axis=1)]) > 0)


@pytest.mark.parametrize("share", ["rough_slopes", "obstacles"])
def test_the_seed_decides(share):
    first, again, other = (one_kind(share, seed=seed).heights for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"difficulty": [1, 0]}, "terrain.difficulty is reversed"),
        ({"levels": 0}, "terrain.levels must be at least 1"),
        ({"shares": {"stairs": 1}}, "Did you mean terrain.shares.stairs_up"),
        ({"shares": NO_SHARES}, "shares are all zero"),
        ({"cell_size": 0.3}, "multiple of its cell_size"),
        ({"tile_size": 2}, "platform .* must be less than"),
        ({"step_width": 0.05}, "step_width"),
        ({"cell_size": 0.001}, "samples, and the limit is"),
    ],
)
def test_bad_settings(values, message):
    with pytest.raises(GpusimError, match=message):
        terrain_of(**values)


def test_an_array_file(tmp_path):
    heights = np.random.default_rng(0).uniform(-1, 1, (81, 170))
    np.save(tmp_path / "map.npy", heights)
    terrain = terrain_of(file=str(tmp_path / "map.npy"), file_scale=0.5)
    assert_allclose(terrain.heights, heights / 2, atol=1e-7)
    assert terrain.kinds == ["file"]
    assert_allclose(terrain.origins[..., :2], [[[-4, 0]], [[4, 0]]])
    assert terrain.origins[0, 0, 2] >= heights[36:45, 40:50].max() / 2


@pytest.mark.parametrize(
    ("dtype", "channels"), [("u1", ()), ("u2", ()), ("u1", (3,)), ("u1", (4,))]
)
def test_a_picture_has_y_upwards_and_white_high(tmp_path, dtype, channels):
    pixels = np.zeros((2, 3, *channels), dtype)
    pixels[0, 2] = np.iinfo(dtype).max
    Image.fromarray(pixels).save(tmp_path / "carte é.PNG")
    terrain = terrain_of(file=str(tmp_path / "carte é.PNG"), file_scale=2)
    assert_allclose(terrain.heights, [[0, 0, 0], [0, 0, 2]])


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_a_picture_keeps_16_bits_and_colour_gets_a_notice(tmp_path, caplog, mode):
    levels = np.array([[1, 300, 40_000], [2, 3, 65_535]], np.uint16)
    pixels = levels[..., None].repeat(len(mode), 2)
    png.from_array(pixels.reshape(2, -1), f"{mode};16").save(tmp_path / "map.png")
    heights = terrain_of(file=str(tmp_path / "map.png"), file_scale=65_535).heights
    assert_allclose(heights, levels[::-1], rtol=1e-6)
    pixels[..., 0] = 0
    png.from_array(pixels.reshape(2, -1), f"{mode};16").save(tmp_path / "red.png")
    terrain_of(file=str(tmp_path / "red.png"))
    assert ["red.png is in colour" in line for line in caplog.messages] == [True] * ("RGB" in mode)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("map.npy", np.array([[0, 0], [np.nan, 0]]), "NaN .* row 1, column 0"),
        ("map.npy", np.array([[0, np.inf], [0, 0]]), "infinity"),
        ("map.npy", np.zeros(5), r"shape \(5,\)"),
        ("map.npy", np.zeros((1, 5)), r"shape \(1, 5\)"),
        ("map.npy", np.zeros((4, 4, 3)), r"shape \(4, 4, 3\)"),
        ("map.npy", np.array([["a"]]), "real numbers"),
        ("map.npy", np.array([{}]), "can't read"),
        ("map.npy", b"", "can't read"),
        ("map.png", b"not a picture", "can't read"),
        ("map.png", None, "No such file"),
        ("map.csv", b"1,2", r"\.png or \.npy"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    elif content is not None:
        np.save(tmp_path / name, content)
    with pytest.raises(GpusimError, match=f"{name}.*{message}|{message}.*{name}"):
        terrain_of(file=str(tmp_path / name))
