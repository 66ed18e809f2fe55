"""Print a program as the body of a C++ function, leaving out what no output depends on.

The body is the same for every device. `codegen.entry` wraps it, and gives it these names:

    int env, part;              the first env of this call, and which of that env's `parts`
    long long envs, stride;     the number of envs, and the length of a row
    NAME                        each of the parameters
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gpusim.codegen.program import CTYPES, Kind, Parameter, Program, Statement, Storage
from gpusim.codegen.scratch import SCRATCH, Scratch
from gpusim.codegen.transpose import gather_four

_ONE_LANE = """\
typedef bool mask;
#define LANES 1
#define ANY(m) (m)
#define HIGHEST(x) (int)(x)
#define ABS(x) fabsf(x)
#define SQRT(x) sqrtf(x)
#define FLOOR(x) floorf(x)
#define CAST(kind, x) (kind)(x)
#define LANE(x) (x)
#define EACH(kind, value) (kind)(value)
#define ROW(kind, array, r) array[(r) * stride + env]
#define PREFETCH(array, r)
#define FMA(a, b, c) fmaf(a, b, c)
#define GATHER(kind, array, index) (kind)(array)[index]
const int lane = 0;
"""

# Inlining hundreds of gathers would take most of a minute to compile.
_SIMD = """\
typedef int mask __attribute__((ext_vector_type({lanes})));
#define LANES {lanes}
#define ANY(m) (__builtin_reduce_or(m) != 0)
#define HIGHEST(x) __builtin_reduce_max(CAST(i32, x))
#define ABS(x) __builtin_elementwise_abs(x)
#define SQRT(x) __builtin_elementwise_sqrt(x)
#define FLOOR(x) __builtin_elementwise_floor(x)
#define CAST(kind, x) __builtin_convertvector(x, kind)
#define LANE(x) (x)[lane]
#define EACH(kind, value) ({{ kind r; for (int lane = 0; lane < LANES; ++lane) r[lane] = value; r; }})
#define ROW(kind, array, r) (*(kind##_in_memory*)(array + (r) * stride + env))
#define PREFETCH(array, r) __builtin_prefetch(array + (r) * stride + env + 2 * LANES)
#define FMA(a, b, c) __builtin_elementwise_fma(a, b, c)
#define GATHER(kind, array, index) gather((kind)0, array, index)
const auto gather = [](auto like, const auto* array, i32 index) __attribute__((noinline)) {{
    return EACH(decltype(like), array[index[lane]]);
}};
"""  # noqa: E501

_SIMD_TYPE = """\
typedef {ctype} {kind} __attribute__((ext_vector_type({lanes})));
typedef {kind} {kind}_in_memory __attribute__((aligned(1)));
"""

ARITHMETIC = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "abs": "ABS({})",
    "sqrt": "SQRT({})",
    "floor": "FLOOR({})",
    "pow": "EACH(real, powf(LANE({}), LANE({})))",
    "atan2": "EACH(real, atan2f(LANE({}), LANE({})))",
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
    "highest": "HIGHEST({})",
    "load": "{}",
    "gather": "EACH(real, {})",
    "gather_lanes": "EACH(real, ((const float*)&{})[lane])",
    "gather_four": "GATHER_FOUR({} + {}, {})",
    "column": "{}.column[{}]",
    "gather_shared": "EACH(real, ({} + {})[(int)LANE({})])",
}
_EFFECTS = {
    "store": "{} = {};",
    "break_unless": "if (!ANY({})) break;",
}
# These bring their own text, as their first argument. "exact" is the arithmetic of a `Number`.
_OWN_TEXT = ("read", "exact", "write")
_ALWAYS_KEPT = ("write", "break_unless", "loop", "when")


@dataclass(frozen=True)
class Sorting:
    """Lets a CPU put envs with like keys in one register, where they take like paths.

    `array` must be the only parameter that differs between envs.
    """

    array: str  # the name of a "rows" parameter of reals
    height: int
    key: int  # the row to sort by
    outputs: range  # rows that every call writes and none reads


@dataclass(frozen=True)
class Source:
    text: str
    parameters: tuple[Parameter, ...]  # those of `Program.signature` come first
    lanes: int  # envs per call; always one on CUDA
    operations: int  # arithmetic in the text, with each loop's body counted once
    local_floats: int  # size of the local arrays, per env
    contract: bool = True  # whether a product and a sum may round only once
    parts: int = 1  # calls per env, such as its pixels
    scratch_bytes: int = 0  # the part of them that a CPU's thread keeps off its stack
    sorting: Sorting | None = None
    shared: tuple[Any, ...] = field(default=(), compare=False)  # the arrays of `Shared`


def render(program: Program, lanes: int, contract: bool = True) -> Source:
    """Without `contract` there are no fused multiply-adds, so equal expressions round equally."""
    statements, arrays = reachable(program)
    names = {array: f"a{number}" for number, array in enumerate(arrays)}
    scratch = Scratch(arrays, lanes)
    counts = Counter(statement.op for statement in statements)
    prelude = _prelude(lanes) + (gather_four(lanes) if counts["gather_four"] else "")
    lines = [prelude, *scratch.declaration(names)]
    lines += [_declaration(array, names[array], lanes) for array in arrays if array not in scratch]
    uses = Counter(arg for statement in statements for arg in statement.args)
    lines += _Printer(statements, uses, names, scratch).block(program.body)
    used = sorted((arg for arg in uses if isinstance(arg, Parameter)), key=lambda arg: arg.name)
    used += [SCRATCH] if scratch.bytes else []
    return Source(
        text="{\n" + "\n".join(lines) + "\n}\n",
        parameters=tuple(dict.fromkeys([*program.signature, *used])),
        lanes=lanes,
        operations=sum(counts[op] for op in (*ARITHMETIC, "exact")),
        local_floats=scratch.local_floats,
        contract=contract,
        scratch_bytes=scratch.bytes,
        shared=tuple(program.shared),
    )


def _prelude(lanes: int) -> str:
    numbers = {kind: ctype for kind, ctype in CTYPES.items() if kind != "mask"}
    if lanes == 1:
        return "".join(f"typedef {ctype} {kind};\n" for kind, ctype in numbers.items()) + _ONE_LANE
    types = [_SIMD_TYPE.format(ctype=c, kind=kind, lanes=lanes) for kind, c in numbers.items()]
    return "".join(types) + _SIMD.format(lanes=lanes)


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


def _declaration(array: Storage, name: str, lanes: int) -> str:
    if array.constants is None:
        return f"{array.kind} {name}[{array.extent.length(lanes)}];"
    if array.kind == "real":
        return f"static const float {name}[] = {{{', '.join(map(_float, array.constants))}}};"
    return f"static const int {name}[] = {{{', '.join(map(str, array.constants))}}};"


def _operand(value: Any, kind: Kind) -> str:
    if isinstance(value, Statement):
        return f"v{value.number}"
    if isinstance(value, Parameter):
        return value.name
    if isinstance(value, bool):
        return f"(mask)({-int(value)})"
    if isinstance(value, str) or kind == "int":
        return str(value)
    return f"((real)({_float(value)}))"


def fused_products(block: list[Statement], uses: Counter[Any]) -> set[Statement]:
    """The products that only feed one sum in their block, and so are written inside that sum."""
    terms = {arg for s in block if s.op in ("add", "sub") and uses[s] for arg in s.args}
    return {s for s in block if s.op == "mul" and uses[s] == 1 and s in terms}


@dataclass(frozen=True)
class _Printer:
    kept: set[Statement]
    uses: Counter[Any]
    names: dict[Storage, str]
    scratch: Scratch

    def block(self, block: list[Statement]) -> list[str]:
        lines, products = [], fused_products(block, self.uses)
        for statement in block:
            if statement not in self.kept or statement in products:
                continue
            op, name, args = statement.op, f"v{statement.number}", self._operands(statement)
            for k, arg in enumerate(statement.args):
                if arg in products:
                    args[k] = _VALUES["mul"].format(*self._operands(arg))
            body = self.block(statement.body) if statement.body else []
            if op == "loop":
                # Unrolling would undo the reason for the loop, which is to keep the code small.
                bounds = f"int {name} = {args[0]}; {name} < {args[0]} + {args[1]}; ++{name}"
                header = f"#pragma unroll 1\nfor ({bounds}) {{"
                lines += [header, *body, "}"]
            elif op == "when":
                lines += [f"if (ANY({args[0]})) {{", *body, "}"]
            else:
                text = args.pop(0) if op in _OWN_TEXT else _EFFECTS.get(op) or _VALUES[op]
                text = text.format(*args)
                declared = f"const {statement.kind} {name} = {text};"
                lines.append(text if statement.kind == "void" else declared)
        return lines

    def _operands(self, statement: Statement) -> list[str]:
        if statement.args and isinstance(statement.args[0], Storage):
            array, index, *value = statement.args
            place = _operand(index, "int")
            place = place if statement.op in ("load", "store") else f"(int)LANE({place})"
            element = self.scratch.element(array, self.names[array], place)
            return [element, *(_operand(leaf, array.kind) for leaf in value)]
        kinds: list[Kind] = ["int" if statement.kind == "int" else "real"] * len(statement.args)
        if statement.op in ("gather_shared", "gather_four", "column"):
            kinds[1] = "int"
        return [_operand(arg, kind) for arg, kind in zip(statement.args, kinds, strict=True)]
