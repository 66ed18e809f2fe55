"""What the generated code leaves out."""

import pytest
from codegen.compiled import ROWS

from gpusim import codegen as cg


def source_of(function):
    with cg.trace() as program:
        ROWS.store(2, function(ROWS.load(0), ROWS.load(1)))
    return cg.render(program, lanes=8)


@pytest.mark.parametrize(
    ("function", "operations"),
    [
        (lambda x, y: x * 1.0 + y * 0.0, 0),
        (lambda x, y: x * y - y * x, 0),
        (lambda x, y: (x + y) * (y + x), 2),
        (lambda x, y: -x * -y + x * y, 2),
        (lambda x, y: cg.where(x < y, x, x), 0),
        (lambda x, y: [x * y + 2.0, x][1], 0),
    ],
)
def test_operation_counts(function, operations):
    assert source_of(function).operations == operations


def test_a_column_that_never_varies_stays_a_constant():
    with cg.trace():
        for same, varies in cg.Table([(0.0, 1.0), (0.0, 2.0)]):
            assert cg.is_zero(same)
            assert isinstance(varies, cg.Expr)


def test_an_array_that_nothing_reads_takes_no_room():
    def function(x, y):
        cg.Array([x, y, x])
        return cg.Cell(y).value

    assert source_of(function).local_floats == 1


def test_misuse_is_explained():
    with pytest.raises(TypeError, match="where"):
        source_of(lambda x, y: x if x < y else y)
    with pytest.raises(ValueError, match="nan"):
        source_of(lambda x, y: x + float("nan"))
    with cg.trace():
        escaped = ROWS.load(0)
    with pytest.raises(RuntimeError, match="outside trace"):
        escaped + 1.0
