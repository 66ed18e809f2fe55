"""A `Source` as a whole translation unit, for a CPU or for CUDA. Neither needs a header.

The function is `ENTRY`, and its arguments are one struct of 64-bit words, named by `words`.
"""

from dataclasses import asdict

from gpusim.codegen.program import CTYPES
from gpusim.codegen.render import Source
from gpusim.codegen.scratch import LAST_SLOT, slot_bytes

ENTRY = "generated_kernel"
_UNARY = "fabs sqrt floor rint exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh erf"
# The functions that a source may call. Warp's loader provides no others.
MATH_H = " ".join(
    f'extern "C" {ctype} {name}{suffix}({", ".join([ctype] * count)});'
    for count, names in enumerate((_UNARY, "pow atan2 fmod", "fma"), 1)
    for name in names.split()
    for ctype, suffix in (("float", "f"), ("double", ""))
)

# Left to choose, LLVM fuses different multiply-adds on different paths, and the path depends on
# the other lanes. So it may fuse only within a statement, and `fused_products` picks those.
_CPU = """\
#pragma clang fp contract({contract})
#define INFINITE __builtin_inff()
#define NOT_A_NUMBER __builtin_nanf("")
{mathematics}
{struct}
static __attribute__((noinline)) void run(const Arguments& arguments, int env, int part) {{
{body}}}
extern "C" void {entry}(Arguments* shared) {{
{arguments}
for (long long first; (first = __atomic_fetch_add(&shared->next, arguments.chunk, __ATOMIC_RELAXED)) < arguments.envs;)
{chunk}{finish}
}}
"""  # noqa: E501

_IN_ORDER = """\
for (int env = first; env < first + arguments.chunk && env < arguments.envs; env += {lanes})
for (int part = 0; part < {parts}; ++part) run(arguments, env, part);"""

# The columns of a window of envs are copied in the order of their keys, stepped, and copied back.
_SORTED = """\
for (long long start = first; start < first + arguments.chunk && start < arguments.envs; start += {window}) {{
long long end = first + arguments.chunk < arguments.envs ? first + arguments.chunk : arguments.envs;
const int count = end - start < {window} ? (end - start + {lanes} - 1) / {lanes} * {lanes} : {window};
float* const rows = arguments.{array} + start;
const float* const keys = rows + {key} * arguments.stride;
int order[{window}], place[{window}];
for (int env = 0, k; env < count; order[k] = env++)
for (k = env; k > 0 && keys[order[k - 1]] > keys[env]; --k) order[k] = order[k - 1];
for (int k = 0; k < count; ++k) place[order[k]] = k;
alignas(64) float copy[{height}][{stride}];
for (int r = 0; r < {height}; ++r) if (r < {outputs.start} || r >= {outputs.stop})
for (int k = 0; k < count; ++k) copy[r][place[k]] = rows[r * arguments.stride + k];
Arguments sorted = arguments;
sorted.{array} = copy[0], sorted.stride = {stride}, sorted.envs = count;
for (int env = 0; env < count; env += {lanes}) run(sorted, env, 0);
for (int r = 0; r < {height}; ++r)
for (int k = 0; k < count; k += {lanes}) {{
float __attribute__((ext_vector_type({lanes}))) back;
for (int lane = 0; lane < {lanes}; ++lane) back[lane] = copy[r][place[k + lane]];
__builtin_prefetch(rows + (r + 4) * arguments.stride + k, 1);
__builtin_memcpy(rows + r * arguments.stride + k, &back, sizeof(back));
}}
}}"""  # noqa: E501
_WIDEST_WINDOW, _WINDOW_BYTES = 128, 2**18  # envs, and of stack

# A thread takes the first free slot of the scratch memory, and goes round after the last.
_TAKE_SLOT = """\
Arguments arguments = *shared;
while (__atomic_exchange_n(arguments.scratch, 1, __ATOMIC_ACQUIRE))
arguments.scratch = arguments.scratch[{last}] ? shared->scratch : arguments.scratch + {size};"""
_FREE_SLOT = "\n__atomic_store_n(arguments.scratch, 0, __ATOMIC_RELEASE);"
_LISTS_IN_SLOT = "#define BORROW Lists& __restrict lists = *(Lists*)(scratch + {start})\n"
_LISTS_ON_STACK = "#define BORROW Lists lists\n"

_CUDA = """\
#define INFINITE __int_as_float(0x7f800000)
#define NOT_A_NUMBER __int_as_float(0x7fc00000)
{struct}
extern "C" __global__ void {entry}(const Arguments arguments) {{
const long long thread = (long long)blockIdx.x * blockDim.x + threadIdx.x;
if (thread >= arguments.envs * {parts}) return;
const int env = thread / {parts}, part = thread % {parts};
{body}}}
"""


def words(source: Source) -> dict[str, str]:
    """The name and C type of each word. The outputs come last."""
    types = dict.fromkeys(("envs", "stride", "next", "chunk"), "long long")
    for parameter in sorted(source.parameters, key=lambda p: p.role == "output"):
        name = parameter.name
        types[name] = "long long" if parameter.role == "int" else f"{CTYPES[parameter.kind]}*"
        if parameter.role == "input":
            types |= dict.fromkeys((f"{name}_env_stride", f"{name}_column_stride"), "long long")
    return types


def cpu_program(source: Source) -> str:
    """Each thread that calls it takes the `next` `chunk` of envs, until none is left."""
    contract = "on" if source.contract else "off"
    head, arguments, finish = "", "const Arguments arguments = *shared;", ""
    if source.scratch_bytes:
        size = slot_bytes(source.scratch_bytes)
        head = _LISTS_IN_SLOT.format(start=size - source.scratch_bytes)
        arguments, finish = _TAKE_SLOT.format(size=size, last=LAST_SLOT), _FREE_SLOT
    parts = {"contract": contract, "mathematics": MATH_H, "arguments": arguments, "finish": finish}
    return head + _CPU.format(**parts, chunk=_chunk(source), **_common(source))


def _chunk(source: Source) -> str:
    lanes, sorting = source.lanes, source.sorting
    window = min(_WIDEST_WINDOW, _WINDOW_BYTES // (4 * sorting.height)) if sorting else 0
    if sorting is None or lanes == 1 or window < 2 * lanes:
        return _IN_ORDER.format(lanes=lanes, parts=source.parts)
    window -= window % (2 * lanes)
    # An odd number of registers to a row, or all rows would share a few cache sets.
    return _SORTED.format(lanes=lanes, window=window, stride=window + lanes, **asdict(sorting))


def cuda_program(source: Source) -> str:
    """It takes a thread for each part of each env. `source.contract` is the compiler's option."""
    assert source.lanes == 1
    return (_LISTS_ON_STACK if source.scratch_bytes else "") + _CUDA.format(**_common(source))


def _common(source: Source) -> dict[str, object]:
    types = words(source).items()
    members = " ".join(f"{ctype} {name};" for name, ctype in types)
    names = "".join(f"{ctype} const {name} = arguments.{name};\n" for name, ctype in types)
    return {
        "entry": ENTRY,
        "struct": f"struct Arguments {{ {members} }};",
        "body": names + source.text,
        "parts": source.parts,
    }
