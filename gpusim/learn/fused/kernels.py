"""The kernels around the matrix products: of layers, of optimisers, and for noise.

Unless its docstring says otherwise, a kernel's lanes are the columns of its matrices.
"""

from collections.abc import Callable

from gpusim.codegen import Cell, Index, Scalar, loop, minimum, plain, sqrt, where
from gpusim.codegen.dense.elementary import box_muller, exp, normal_distribution, sigmoid, tanh
from gpusim.codegen.dense.matrices import LANE, Indices, Matrix, as_number, index_sum
from gpusim.codegen.numbers import env_index, number
from gpusim.codegen.random import WORDS_PER_BLOCK, philox, unit_interval
from gpusim.runtime.plans.calls import MatrixKernel

_LEAK = 0.01  # PyTorch's


def _swish(x: Scalar) -> tuple[Scalar, Scalar]:
    gate = sigmoid(x)
    value = x * gate
    return value, gate + value * (1.0 - gate)


def _elu(x: Scalar) -> tuple[Scalar, Scalar]:
    return where(x > 0.0, (x, 1.0), (exp(x) - 1.0, exp(x)))


def _gelu(x: Scalar) -> tuple[Scalar, Scalar]:
    share, density = normal_distribution(x)
    return x * share, share + x * density


# Each gives its value and its slope.
_ACTIVATIONS: dict[str, Callable[[Scalar], tuple[Scalar, Scalar]]] = {
    "swish": _swish,
    "elu": _elu,
    "gelu": _gelu,
    "tanh": lambda x: (tanh(x), 1.0 - tanh(x) * tanh(x)),
    "relu": lambda x: where(x <= 0.0, (0.0, 0.0), (x, 1.0)),
    "lrelu": lambda x: where(x > 0.0, (x, 1.0), (_LEAK * x, _LEAK)),
}


@MatrixKernel
def activate(rows: Index, sums: Matrix, out: Matrix, *, activation: str, slopes: bool) -> None:
    """With `slopes`, they take the place of the sums, for the backward pass."""
    for row in loop(rows):
        out[row, LANE], slope = _ACTIVATIONS[activation](sums[row, LANE])
        if slopes:
            sums[row, LANE] = slope


@MatrixKernel
def activate_pairs(
    rows: Index,
    even: Matrix,
    odd: Matrix,
    even_out: Matrix,
    odd_out: Matrix,
    weights: Matrix,
    *,
    activation: str,
    slopes: bool,
) -> None:
    """The two units of a mirrored pair are (even ± odd) w.

    The weight w is 1/√2, or 1 for a unit that is its own mirror image.
    """
    weight = weights[0, LANE]
    back = 0.5 / weight
    for row in loop(rows):
        mean, gap = even[row, LANE] * weight, odd[row, LANE] * weight
        left, left_slope = _ACTIVATIONS[activation](mean + gap)
        right, right_slope = _ACTIVATIONS[activation](mean - gap)
        even_out[row, LANE], odd_out[row, LANE] = (left + right) * back, (left - right) * back
        if slopes:
            even[row, LANE] = 0.5 * (left_slope + right_slope)
            odd[row, LANE] = 0.5 * (left_slope - right_slope)


@MatrixKernel
def through_slopes(rows: Index, gradients: Matrix, slopes: Matrix) -> None:
    for row in loop(rows):
        gradients[row, LANE] = gradients[row, LANE] * slopes[row, LANE]


@MatrixKernel
def through_paired_slopes(
    rows: Index, even: Matrix, odd: Matrix, even_slopes: Matrix, odd_slopes: Matrix
) -> None:
    for row in loop(rows):
        a, b = even[row, LANE], odd[row, LANE]
        same, across = even_slopes[row, LANE], odd_slopes[row, LANE]
        even[row, LANE], odd[row, LANE] = a * same + b * across, a * across + b * same


@MatrixKernel
def normalize(
    rows: Index, table: Matrix, picks: Indices, mean: Matrix, std: Matrix, eps: Scalar, out: Matrix
) -> None:
    """The rows `picks` of a table, as rsl-rl's normaliser gives them."""
    centre, scale = mean[0, LANE], 1.0 / (std[0, LANE] + eps)
    for row in loop(rows):
        out[row, LANE] = (table[picks[0, row], LANE] - centre) * scale


@MatrixKernel
def normalize_mirrored(
    rows: Index,
    table: Matrix,
    picks: Indices,
    mean: Matrix,
    std: Matrix,
    eps: Scalar,
    out: Matrix,
    order: Indices,
    signs: Matrix,
) -> None:
    centre, scale = mean[0, LANE], 1.0 / (std[0, LANE] + eps)
    column, sign = order[0, LANE], signs[0, LANE]
    for row in loop(rows):
        out[row, LANE] = (sign * table[picks[0, row], column] - centre) * scale


@MatrixKernel
def mix(
    rows: Index, source: Matrix, places: Indices, weights: Matrix, out: Matrix, *, terms: int
) -> None:
    """out[row, i] is the sum over k of weights[k, i] source[row, places[k, i]]."""
    picks = [(places[k, LANE], weights[k, LANE]) for k in range(terms)]
    for row in loop(rows):
        out[row, LANE] = sum(source[row, place] * weight for place, weight in picks)


@MatrixKernel
def moments(rows: Index, table: Matrix, out: Matrix) -> None:
    """The columns' means, and below them their variances."""
    first = table[0, LANE]  # sums about it lose no digits to a large mean
    sums: Cell[tuple[Scalar, Scalar]] = Cell((0.0, 0.0))
    for row in loop(rows):
        gap, (total, squares) = table[row, LANE] - first, sums.value
        sums.value = total + gap, squares + gap * gap
    count = plain(number(rows, "real"))
    mean, square = (total / count for total in sums.value)
    out[0, LANE], out[1, LANE] = first + mean, square - mean * mean


@MatrixKernel
def add_scaled(y: Matrix, keep: Scalar, x: Matrix, gain: Scalar, factor: Matrix) -> None:
    """y = keep y + gain factor x, where `factor` is one number in memory."""
    y[0, LANE] = keep * y[0, LANE] + gain * factor[0, 0] * x[0, LANE]


@MatrixKernel
def sum_squares(rows: Index, x: Matrix, out: Matrix) -> None:
    total: Cell[Scalar] = Cell(0.0)
    for row in loop(rows):
        entry = x[row, LANE]
        total.value = total.value + entry * entry
    out[0, LANE] = total.value


@MatrixKernel
def factor_to_norm(
    count: Index, squares: Matrix, norm: Scalar, eps: Scalar, most: Scalar, out: Matrix
) -> None:
    """What scales a vector to `norm`, from the `count` parts of its squared length. One lane."""
    total: Cell[Scalar] = Cell(0.0)
    for k in loop(count):
        total.value = total.value + squares[0, k]
    out[0, LANE] = minimum(norm / (sqrt(total.value) + eps), most)


@MatrixKernel
def adam(
    weights: Matrix,
    gradients: Matrix,
    means: Matrix,
    squares: Matrix,
    rate: Matrix,
    corrections: Matrix,
    blend1: Scalar,
    blend2: Scalar,
    eps: Scalar,
) -> None:
    """A blend is 1 - β. The `corrections` are 1 / (1 - β1^t) and 1 / √(1 - β2^t)."""
    gradient, old_mean, old_square = gradients[0, LANE], means[0, LANE], squares[0, LANE]
    means[0, LANE] = mean = old_mean + blend1 * (gradient - old_mean)
    squares[0, LANE] = square = old_square + blend2 * (gradient * gradient - old_square)
    step = mean / (sqrt(square) * corrections[0, 1] + eps)
    weights[0, LANE] = weights[0, LANE] - rate[0, 0] * corrections[0, 0] * step


@MatrixKernel
def draw(
    blocks: Index, key: Indices, first: Index, step: Index, out: Matrix, *, normal: bool
) -> None:
    """Four rows of noise for each block: normal, or uniform in [0, 1).

    A lane is sample number `first + LANE`. Its noise depends on that, `step` and `key` alone.
    """
    sample = env_index() + as_number(first)
    keys = [as_number(key[0, k]).to("u32").to("u64") for k in range(2)]
    for block in loop(blocks):
        counter = [x.to("u64") for x in (sample, as_number(step), as_number(block))]
        words = philox([*counter, number(0, "u64")], keys)
        values: list[Scalar] = [plain(unit_interval(word.to("i32"))) for word in words]
        if normal:
            values = box_muller(*values[:2]) + box_muller(*values[2:])
        for k, value in enumerate(values):
            out[index_sum(k, block, WORDS_PER_BLOCK), LANE] = value
