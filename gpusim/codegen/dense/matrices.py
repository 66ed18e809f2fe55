"""A program's view of row-major matrices, and such a program as a translation unit.

A call has a `count`, and each lane stands for one number below it. As an index, `LANE` is that
number: `x[row, LANE]` is a stretch of a row, and `x[LANE, column]` one of a column. Spare lanes
read zeros and write nothing, so a matrix needs no padding.
"""

from enum import Enum
from typing import Any, ClassVar

from gpusim.codegen.entry import ENTRY, MATH_H
from gpusim.codegen.expr import Expr, Index, Scalar, effect, pure
from gpusim.codegen.numbers import Number
from gpusim.codegen.program import CTYPES, Kind, Parameter, current
from gpusim.codegen.render import Source

_UNIT = """\
#pragma clang fp contract(on)
#define INFINITE __builtin_inff()
#define EXISTS (whole || env + lane < envs)
{mathematics}
struct Arguments {{ long long envs; {members} }};
template <bool whole>
static inline __attribute__((always_inline)) void run(const Arguments& arguments, int env) {{
const long long envs = arguments.envs;
{names}{body}}}
extern "C" void {entry}(const Arguments* given) {{
const Arguments arguments = *given;
int env = 0;
#pragma unroll 1
for (; env + {lanes} <= arguments.envs; env += {lanes}) run<true>(arguments, env);
if (env < arguments.envs) run<false>(arguments, env);
}}
"""


class Lane(Enum):
    LANE = "(env + lane)"


LANE = Lane.LANE
Place = tuple[Index | Lane, Index | Lane]  # an `Expr` may also be an "i32", with an index per lane


class Matrix:
    """A kernel's parameter: an address, and the entries from one row to the next."""

    stored: ClassVar[Kind] = "real"
    loaded: ClassVar[Kind] = "real"

    def __init__(self, name: str) -> None:
        self._address = Parameter(name, "flat", self.stored)
        self._pitch = Parameter(f"{name}_pitch", "int")
        current().signature += [self._address, self._pitch]

    def __getitem__(self, place: Place) -> Expr:
        entry, operands = self._entry(place)
        kind = self.loaded
        if not any(map(_varies, place)):
            if kind == "i32":
                return effect("read", entry, *operands, kind="int")
            return effect("read", f"(real)(float){entry}", *operands, kind="real")
        text = f"EACH({kind}, EXISTS ? {entry} : 0)"
        if _is_stretch(place):
            whole = f"CAST({kind}, *({self.stored}_in_memory*)&{entry.replace(' + lane', '')})"
            text = f"whole ? {whole} : {text}"
        return effect("read", text, *operands, kind=kind)

    def __setitem__(self, place: Place, value: Scalar) -> None:
        entry, operands = self._entry(place)
        stored = f"{{{len(operands)}}}"
        text = f"for (int lane = 0; lane < LANES; ++lane) if (EXISTS) {entry} = LANE({stored});"
        if _is_stretch(place):
            whole = f"*({self.stored}_in_memory*)&{entry.replace(' + lane', '')}"
            text = f"if (whole) {whole} = CAST({self.stored}, {stored}); else {text}"
        effect("write", text, *operands, value)

    def _entry(self, place: Place) -> tuple[str, list[Any]]:
        operands: list[Any] = [self._address, self._pitch]
        texts = []
        for index in place:
            if isinstance(index, Expr):
                texts.append(("LANE({%d})" if _varies(index) else "{%d}") % len(operands))
                operands.append(index)
            else:
                texts.append(index.value if isinstance(index, Lane) else str(index))
        return f"{{0}}[{texts[0]} * {{1}} + {texts[1]}]", operands


class Indices(Matrix):
    stored = loaded = "i32"


class Longs(Matrix):
    """Read and written as reals."""

    stored = "i64"


def _varies(index: Index | Lane) -> bool:
    return index is LANE or (isinstance(index, Expr) and index.kind != "int")


def _is_stretch(place: Place) -> bool:
    return place[1] is LANE and not _varies(place[0])


def real_argument(name: str) -> Expr:
    """A float that each call gives, as the bits of a float32."""
    current().signature.append(parameter := Parameter(name, "int"))
    return effect("read", "(real)__builtin_bit_cast(float, (int){})", parameter, kind="real")


def index_sum(first: Index, second: Index, times: int = 1) -> Index:
    """first + second * times."""
    return pure("exact", f"{{}} + {{}} * {times}", first, second, kind="int")


def as_index(whole: Scalar) -> Expr:
    """A real with a whole value, as an index in each lane."""
    return pure("exact", "CAST(i32, {})", whole, kind="i32")


def as_number(value: Index) -> Number:
    """An "int", or an entry of `Indices`, with an integer's arithmetic in each lane."""
    node = Number("exact", ("(i32){}", value), "i32")
    current().append(node)
    return node


def matrix_program(source: Source) -> str:
    """Its function takes 64-bit words: the count, and then each of the source's parameters."""
    types = {
        p.name: "long long" if p.role == "int" else f"{CTYPES[p.kind]}*" for p in source.parameters
    }
    return _UNIT.format(
        mathematics=MATH_H,
        members=" ".join(f"{ctype} {name};" for name, ctype in types.items()),
        names="".join(f"const auto {name} = arguments.{name};\n" for name in types),
        body=source.text,
        entry=ENTRY,
        lanes=source.lanes,
    )
