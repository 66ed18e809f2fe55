"""The C++ text with which each lane reads four adjacent floats from an address of its own.

One short load per lane and a transposition take a third of the time of four gathers.
"""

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
