"""Print a program as the body of a C++ function, leaving out what no output depends on.

The body needs no header, and expects these names:

    float* data; long long stride;   the (rows, envs) buffer and the length of a row
    int env;                         the first env of this call
    int NAME;                        each `argument(NAME)`

The arrays of `Source.shared` must lie end to end in the buffer, from the start of `shared_row`.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gpusim.codegen.program import Kind, Program, Statement, Storage

_ONE_LANE = """\
typedef float real;
typedef bool mask;
#define ANY(m) (m)
#define ABS(x) fabsf(x)
#define SQRT(x) sqrtf(x)
#define FLOOR(x) floorf(x)
#define LANE(x) (x)
#define EACH_LANE(value) (value)
#define ROW(r) data[(r) * stride + env]
"""

# Left to choose, LLVM fuses different multiply-adds on different paths, and the path depends on
# the other lanes. So it may fuse only within a statement, and `fused_products` picks those.
_CONTRACT = "#pragma clang fp contract({})\n"

_SIMD = """\
typedef float real __attribute__((ext_vector_type({lanes})));
typedef int mask __attribute__((ext_vector_type({lanes})));
typedef real unaligned __attribute__((aligned(4)));
#define ANY(m) (__builtin_reduce_or(m) != 0)
#define ABS(x) __builtin_elementwise_abs(x)
#define SQRT(x) __builtin_elementwise_sqrt(x)
#define FLOOR(x) __builtin_elementwise_floor(x)
#define LANE(x) (x)[lane]
#define EACH_LANE(value) ({{ real r; for (int lane = 0; lane < {lanes}; ++lane) r[lane] = value; r; }})
#define ROW(r) (*(unaligned*)(data + (r) * stride + env))
"""  # noqa: E501

# For `external`, where `data` is the table of addresses. There are too many rows for the
# hardware's prefetcher, and inlining hundreds of gathers would take most of a minute to compile.
_EXTERNAL = """\
#define AT(slot, type) (((type* const*)data)[slot])
#define LANES_AT(slot, type) \\
    typedef type lanes __attribute__((ext_vector_type({lanes}), aligned(1))); \\
    lanes* const at = (lanes*)(AT(slot, type) + env); __builtin_prefetch(at + 2)
#define LOAD_AT(slot, type) ({{ LANES_AT(slot, type); __builtin_convertvector(*at, real); }})
#define STORE_AT(slot, type, x) {{ LANES_AT(slot, type); *at = __builtin_convertvector(x, lanes); }}
const auto gather = [](const auto* from, real index) __attribute__((noinline)) {{
    const mask place = __builtin_convertvector(index, mask);
    return EACH_LANE(from[LANE(place)]);
}};"""

ARITHMETIC = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "abs": "ABS({})",
    "sqrt": "SQRT({})",
    "floor": "FLOOR({})",
    "pow": "EACH_LANE(powf(LANE({}), LANE({})))",
    "atan2": "EACH_LANE(atan2f(LANE({}), LANE({})))",
    "call": "EACH_LANE({}(LANE({})))",
    "lt": "{} < {}",
    "le": "{} <= {}",
    "where": "{} ? {} : {}",
}
_VALUES = ARITHMETIC | {
    "neg": "-{}",
    "and": "{} & {}",
    "or": "{} | {}",
    "not": "!{}",
    "real": "(real)(float){}",
    "argument": "{}",
    "load_row": "ROW({})",
    "load_uniform": "(real)data[({} + {}) * stride + env]",
    "pixel": "PIXEL_{}",
    "load": "{}[{}]",
    "gather": "EACH_LANE({}[(int)LANE({})])",
    "gather_shared": "EACH_LANE((shared + {})[(int)LANE({})])",
    "load_at": "LOAD_AT({}, {})",
    "entry_at": "(real)(float)AT({}, {})[{}]",
    "gather_at": "gather(AT({}, {}), {})",
}
_EFFECTS = {
    "store": "{}[{}] = {};",
    "store_row": "ROW({}) = {};",
    "tally": "ROW({}) += {};",
    "store_at": "STORE_AT({}, {}, {})",
    "store_pixel": "STORE_{}({}, {});",
    "break_unless": "if (!ANY({})) break;",
}
_ALWAYS_KEPT = ("tally", "store_pixel", "store_row", "store_at", "break_unless", "loop", "when")


@dataclass(frozen=True)
class Source:
    text: str
    lanes: int  # envs per call on a CPU; always one on CUDA
    operations: int  # arithmetic in the text, with each loop's body counted once
    local_floats: int  # size of the local arrays, per env
    shared: tuple[Any, ...] = field(default=(), compare=False)


def render(program: Program, lanes: int, shared_row: int = 0, contract: bool = True) -> Source:
    """Without `contract` there are no fused multiply-adds, so equal expressions round equally."""
    statements, arrays = reachable(program)
    names = {array: f"a{number}" for number, array in enumerate(arrays)}
    cpu = _ONE_LANE if lanes == 1 else _SIMD.format(lanes=lanes)
    cpu = _CONTRACT.format("on" if contract else "off") + cpu
    lines = [f"#ifdef __CUDA_ARCH__\n{_ONE_LANE}#else\n{cpu}#endif"]
    if any(statement.op == "store_at" for statement in statements):
        lines.append(_EXTERNAL.format(lanes=lanes))
    if program.shared:
        lines.append(f"const float* const shared = data + {shared_row} * stride;")
    lines += [_declaration(array, name) for array, name in names.items()]
    uses = Counter(arg for statement in statements for arg in statement.args)
    lines += _block(program.body, statements, names, uses)
    counts = Counter(statement.op for statement in statements)
    return Source(
        text="{\n" + "\n".join(lines) + "\n}\n",
        lanes=lanes,
        operations=sum(counts[op] for op in ARITHMETIC),
        local_floats=sum(array.size for array in arrays if array.constants is None),
        shared=tuple(program.shared),
    )


def _walk(block: list[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        yield from _walk(statement.body)


def reachable(program: Program) -> tuple[set[Statement], list[Storage]]:
    """The statements and arrays that some output depends on."""
    statements: set[Statement] = set()
    arrays: dict[Storage, None] = {}  # ordered, so that the text is the same in every process
    pending: list[Any] = [s for s in _walk(program.body) if s.op in _ALWAYS_KEPT]
    while pending:
        item = pending.pop()
        if isinstance(item, Statement) and item not in statements:
            statements.add(item)
            pending += item.args
        elif isinstance(item, Storage) and item not in arrays:
            arrays[item] = None
            pending += item.writes
    return statements, list(arrays)


def _float(value: float) -> str:
    if not math.isfinite(value):
        raise ValueError(f"the constant {value} can't go into a kernel")
    return f"{min(max(value, -3e38), 3e38):.9e}f" if abs(value) > 1e-37 else "0.0f"


def _declaration(array: Storage, name: str) -> str:
    if array.constants is None:
        return f"{array.kind} {name}[{array.size}];"
    if array.kind == "real":
        return f"static const float {name}[] = {{{', '.join(map(_float, array.constants))}}};"
    return f"static const int {name}[] = {{{', '.join(map(str, array.constants))}}};"


def _operand(value: Any, names: dict[Storage, str], kind: Kind) -> str:
    if isinstance(value, Statement):
        return f"v{value.number}"
    if isinstance(value, Storage):
        return names[value]
    if isinstance(value, bool):
        return f"(mask)({-int(value)})"
    if isinstance(value, str) or kind == "int":
        return str(value)
    return f"((real)({_float(value)}))"


def fused_products(block: list[Statement], uses: Counter[Any]) -> set[Statement]:
    """The products that only feed one sum in their block, and so are written inside that sum."""
    terms = {arg for s in block if s.op in ("add", "sub") and uses[s] for arg in s.args}
    return {s for s in block if s.op == "mul" and uses[s] == 1 and s in terms}


def _operands(statement: Statement, names: dict[Storage, str]) -> list[str]:
    kinds: list[Kind] = ["int" if statement.kind == "int" else "real"] * len(statement.args)
    if statement.op in ("load_row", "store_row", "gather_shared"):
        kinds[0] = "int"
    elif statement.op in ("load", "store"):
        kinds[1:] = ["int", statement.args[0].kind]
    return [_operand(arg, names, kind) for arg, kind in zip(statement.args, kinds, strict=False)]


def _block(
    block: list[Statement], kept: set[Statement], names: dict[Storage, str], uses: Counter[Any]
) -> list[str]:
    lines, products = [], fused_products(block, uses)
    for statement in block:
        if statement not in kept or statement in products:
            continue
        op, name, args = statement.op, f"v{statement.number}", _operands(statement, names)
        for k, arg in enumerate(statement.args):
            if arg in products:
                args[k] = _VALUES["mul"].format(*_operands(arg, names))
        body = _block(statement.body, kept, names, uses) if statement.body else []
        if op == "loop":
            # Unrolling would undo the reason for the loop, which is to keep the code small.
            bounds = f"int {name} = {args[0]}; {name} < {args[0]} + {args[1]}; ++{name}"
            header = f"#pragma unroll 1\nfor ({bounds}) {{"
            lines += [header, *body, "}"]
        elif op == "when":
            lines += [f"if (ANY({args[0]})) {{", *body, "}"]
        elif op in _EFFECTS:
            lines.append(_EFFECTS[op].format(*args))
        else:
            lines.append(f"const {statement.kind} {name} = {_VALUES[op].format(*args)};")
    return lines
