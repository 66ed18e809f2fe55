"""Programs whose lanes are the pixels of one env's image: a tile on a CPU, one pixel on CUDA.

Besides the names that `render` lists, the text expects these:

    int part;                        on CUDA, the pixel's number
    unsigned char* image;            (envs, channels, height, width)
    float* depth; int* segmentation; (envs, height, width)
"""

from dataclasses import replace
from typing import Literal

from gpusim.codegen.expr import Expr, Index, Scalar, effect, pure
from gpusim.codegen.program import Program
from gpusim.codegen.render import Source, render

_TILE_WIDTH = 4

_COMMON = """\
if (data[{wanted_row} * stride + env] == 0.0f) return;
#define AT(out, planes, plane) (out + (((long long)env * planes + plane) * {height} + y) * {width} + x)
#define STORE_image(plane, v) STORE(unsigned char, AT(image, {channels}, plane), v)
#define STORE_depth(plane, v) STORE(float, AT(depth, 1, plane), v)
#define STORE_segmentation(plane, v) STORE(int, AT(segmentation, 1, plane), v)
"""  # noqa: E501

_ONE_PIXEL = """\
#define PIXEL_X (float)x
#define PIXEL_Y (float)y
#define STORE(type, at, v) *(at) = (type)(v)
#ifdef __CUDA_ARCH__
const int y = part / {width}, x = part - y * {width};
#else
for (int y = 0; y < {height}; ++y) for (int x = 0; x < {width}; ++x)
#endif
"""

# A tile that would cross an edge moves back inside, and draws some pixels a second time.
_TILES = """\
#define PIXEL_X ((real){{{columns}}} + (float)x)
#define PIXEL_Y ((real){{{rows}}} + (float)y)
#define STORE(type, at, v) {{ \\
    typedef type tile __attribute__((ext_vector_type({lanes}))); \\
    const tile all = __builtin_convertvector(v, tile); \\
    for (int row = 0; row < {high}; ++row) \\
        __builtin_memcpy((at) + row * {width}, (const type*)&all + row * {wide}, {wide} * sizeof(type)); }}
for (int top = 0, y = 0; top < {height}; top += {high}, y = top < {height} - {high} ? top : {height} - {high})
for (int left = 0, x = 0; left < {width}; left += {wide}, x = left < {width} - {wide} ? left : {width} - {wide})
"""  # noqa: E501


def pixel() -> tuple[Expr, Expr]:
    """This lane's column and row."""
    return pure("pixel", "X"), pure("pixel", "Y")


def load_uniform(first: Index, offset: int) -> Expr:
    """The env's entry in row `first + offset` of the buffer, in every lane."""
    row = first if isinstance(first, Expr) else str(first)
    return effect("load_uniform", row, str(offset), kind="real")


def store_pixel(
    output: Literal["image", "depth", "segmentation"], value: Scalar, channel: int = 0
) -> None:
    """Integer outputs round towards zero. The value must be within the output's range."""
    effect("store_pixel", output, str(channel), value)


def render_pixels(
    program: Program, lanes: int, shape: tuple[int, int, int], wanted_row: int, shared_row: int
) -> Source:
    """Draw an image of `shape` (channels, height, width), unless `wanted_row` holds zero."""
    channels, height, width = shape
    high = lanes // _TILE_WIDTH
    if not high or width < _TILE_WIDTH or height < high:
        lanes = 1
    head = (_COMMON + (_ONE_PIXEL if lanes == 1 else _TILES)).format(
        wanted_row=wanted_row,
        channels=channels,
        height=height,
        width=width,
        lanes=lanes,
        wide=_TILE_WIDTH,
        high=high,
        columns=", ".join(str(lane % _TILE_WIDTH) for lane in range(lanes)),
        rows=", ".join(str(lane // _TILE_WIDTH) for lane in range(lanes)),
    )
    source = render(program, lanes, shared_row)
    return replace(source, text=head + source.text)
