"""Programs whose lanes are the pixels of one env's image: a tile on a CPU, one pixel on CUDA."""

from dataclasses import replace

from gpusim.codegen.arguments import Flat
from gpusim.codegen.expr import Expr, Scalar, effect
from gpusim.codegen.program import CTYPES, Parameter, Program
from gpusim.codegen.render import Source, render

_TILE_WIDTH = 4

_COMMON = """\
if (!wanted[env * wanted_env_stride]) return;
#define AT(out, planes, plane) (out + (((long long)env * planes + plane) * {height} + y) * {width} + x)
"""  # noqa: E501

_ONE_PIXEL = """\
#define FETCH(at)
#define PIXEL_X (float)x
#define PIXEL_Y (float)y
#define STORE(type, at, v) *(at) = (type)(v)
const int y = part / {width}, x = part - y * {width};
"""

# A tile that would cross an edge moves back inside, and draws some pixels a second time.
_TILES = """\
#define FETCH(at) __builtin_prefetch(at)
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
    return effect("read", "PIXEL_X", kind="real"), effect("read", "PIXEL_Y", kind="real")


def store_pixel(image: Flat, values: list[Scalar]) -> None:
    """`image` is (envs, len(values), height, width). Each value must be within its type's range,
    and an integer type rounds it towards zero."""
    for plane, value in enumerate(values):
        text = f"STORE({CTYPES[image.kind]}, AT({{}}, {len(values)}, {plane}), {{}});"
        effect("write", text, image.parameter, value)


def store_in_rows(name: str, row: Scalar, value: Scalar) -> None:
    """Write to the env's column of the rows of reals `name`, in a different row for each lane."""
    text = "for (int lane = 0; lane < LANES; ++lane) {}[(int)LANE({}) * stride + env] = LANE({});"
    effect("write", text, Parameter(name, "rows", "real"), row, value)


def render_pixels(program: Program, lanes: int, height: int, width: int) -> Source:
    """The kernel takes one argument: a boolean per env, which says whether to draw it."""
    high = lanes // _TILE_WIDTH
    if not high or width < _TILE_WIDTH or height < high:
        lanes = 1
    head = (_COMMON + (_ONE_PIXEL if lanes == 1 else _TILES)).format(
        height=height,
        width=width,
        lanes=lanes,
        wide=_TILE_WIDTH,
        high=high,
        columns=", ".join(str(lane % _TILE_WIDTH) for lane in range(lanes)),
        rows=", ".join(str(lane // _TILE_WIDTH) for lane in range(lanes)),
    )
    source, pixels = render(program, lanes), height * width
    return replace(
        source,
        text=head + source.text,
        parameters=(Parameter("wanted", "input", "mask"), *source.parameters),
        lanes=1,
        operations=source.operations * pixels // lanes,
        parts=pixels if lanes == 1 else 1,
    )
