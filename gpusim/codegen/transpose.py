"""The C++ text with which each lane reads or writes adjacent values at an address of its own.

One short access per lane and a transposition take a third of the time of four gathers.
"""

from string import Template

_ONE_LANE = """\
struct Four { real column[4]; };
#define GATHER_FOUR(p, i) {{(p)[(int)i], (p)[(int)i + 1], (p)[(int)i + 2], (p)[(int)i + 3]}}
"""

_SIMD = """\
struct Four {{ real column[4]; }};
typedef float quad __attribute__((ext_vector_type(4), aligned(4)));
const auto GATHER_FOUR = [](const float* p, real index) __attribute__((always_inline)) {{
const u32 whole = (u32)CAST(i32, index);
const volatile unsigned* const at = (const volatile unsigned*)&whole;  // loads beat extractions
const real a = {rows[0]}, b = {rows[1]}, c = {rows[2]}, d = {rows[3]};
const real e = {shuffle}(a, b, {low}), f = {shuffle}(c, d, {low});
const real g = {shuffle}(a, b, {high}), h = {shuffle}(c, d, {high});
return Four{{{{{shuffle}(e, f, {front}), {shuffle}(e, f, {back}),
{shuffle}(g, h, {front}), {shuffle}(g, h, {back})}}}};
}};
"""
_SHUFFLE = "__builtin_shufflevector"

# Whole registers are transposed `width` columns at a time. The last group overlaps the one before.
_RECORDS = Template("""\
{{ const $kind record[] = {{$values}};
$ctype* const to = {} + (long long)env * $count;
#if LANES > 1
if (env + LANES <= envs)
#pragma unroll 1
for (int k = 0; k < $count; k += $width) {{
const int first = k < $count - $width ? k : $count - $width;
$ctype __attribute__((ext_vector_type(LANES * $width))) rows;
#pragma unroll
for (int i = 0; i < LANES * $width; ++i) rows[i] = record[first + i % $width][i / $width];
const int run = $count == $width ? LANES : 1;  // lanes whose values are adjacent
#pragma unroll
for (int lane = 0; lane < LANES; lane += run)
__builtin_memcpy(to + lane * $count + first, ($ctype*)&rows + lane * $width, run * $width * sizeof(*to));
}} else
#endif
for (int lane = 0; lane < LANES && env + lane < envs; ++lane)
for (int k = 0; k < $count; ++k) to[lane * $count + k] = LANE(record[k]); }}""")  # noqa: E501


def write_records(kind: str, ctype: str, count: int) -> str:
    """A statement with fields for `count` values, and then for an (envs, count) array."""
    values = ", ".join(["{}"] * count)
    width = min(count, 4)
    return _RECORDS.substitute(kind=kind, ctype=ctype, count=count, width=width, values=values)


def gather_four(lanes: int) -> str:
    """Defines `GATHER_FOUR(floats, index)`, for one lane or a power of two from 4 up."""
    if lanes == 1:
        return _ONE_LANE

    def joined(own: range) -> str:
        if len(own) == 1:
            return f"*(const quad*)(p + at[{own[0]}])"
        halves = joined(own[: len(own) // 2]), joined(own[len(own) // 2 :])
        return f"{_SHUFFLE}({', '.join([*halves, *map(str, range(4 * len(own)))])})"

    def in_each_quad(*picks: int) -> str:
        return ", ".join(str(first + pick) for first in range(0, lanes, 4) for pick in picks)

    return _SIMD.format(
        shuffle=_SHUFFLE,
        rows=[joined(range(first, lanes, 4)) for first in range(4)],
        low=in_each_quad(0, lanes, 1, lanes + 1),
        high=in_each_quad(2, lanes + 2, 3, lanes + 3),
        front=in_each_quad(0, 1, lanes, lanes + 1),
        back=in_each_quad(2, 3, lanes + 2, lanes + 3),
    )
