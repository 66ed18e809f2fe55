"""The matrix product C = A B, or C += A B, for a few dozen rows or a small depth.

A block of 6 rows by 2 vectors of C stays in registers while the sum runs: twelve multiply-adds
for eight loads. A's entries are broadcast, so it may have any strides, and one routine serves
a layer's forward pass and both of its backward products. Each entry of C is one chain of
multiply-adds in order, so it doesn't depend on the block that it falls in.
"""

from gpusim.codegen.entry import ENTRY

_TEXT = """\
#pragma clang fp contract(on)
typedef float real __attribute__((ext_vector_type(LANES), aligned(4)));
#define INLINE static inline __attribute__((always_inline, min_vector_width(32 * LANES)))
#define PANEL 24576  // the entries of B that all the rows go through, while those are in cache
#define UNROLLED _Pragma("unroll") for

struct Arguments {
  long long rows, columns, depth;  // the columns are a whole number of vectors
  const float* a; long long a_down, a_across;
  const float* b; long long b_pitch;
  float* c; long long c_pitch, accumulate;
};

template <int R, int V> INLINE void block(const Arguments& p, long long row, long long column) {
  const float *a = p.a + row * p.a_down, *b = p.b + column;
  float* const c = p.c + row * p.c_pitch + column;
  real sum[R][V] = {};
  if (p.accumulate)
    UNROLLED (int r = 0; r < R; ++r)
      UNROLLED (int v = 0; v < V; ++v) sum[r][v] = *(real*)(c + r * p.c_pitch + v * LANES);
  _Pragma("unroll 1") for (long long k = p.depth; k > 0; --k, a += p.a_across, b += p.b_pitch)
    UNROLLED (int r = 0; r < R; ++r)
      UNROLLED (int v = 0; v < V; ++v) sum[r][v] += a[r * p.a_down] * *(real*)(b + v * LANES);
  UNROLLED (int r = 0; r < R; ++r)
    UNROLLED (int v = 0; v < V; ++v) *(real*)(c + r * p.c_pitch + v * LANES) = sum[r][v];
}

template <int R> static __attribute__((noinline)) long long band(const Arguments& given, long long row) {
  const Arguments p = given;
  long long column = 0;
  for (; column + 2 * LANES <= p.columns; column += 2 * LANES) block<R, 2>(p, row, column);
  if (column < p.columns) block<R, 1>(p, row, column);
  return R;
}

static void panel(const Arguments& p) {
  for (long long row = 0; row < p.rows;)
    switch (p.rows - row) {
      case 1: row += band<1>(p, row); break;
      case 2: row += band<2>(p, row); break;
      case 3: row += band<3>(p, row); break;
      case 4: case 7: case 8: row += band<4>(p, row); break;  // thinner bands wait on latency
      case 5: case 9: row += band<5>(p, row); break;
      default: row += band<6>(p, row);
    }
}

extern "C" void ENTRY(const Arguments* given) {
  if (given->depth * given->columns <= PANEL) return panel(*given);
  const long long width = (PANEL / given->depth / 32 + 1) * 32;
  Arguments p = *given;
  for (long long left = given->columns; left > 0; left -= width, p.b += width, p.c += width) {
    p.columns = left < width ? left : width;
    panel(p);
  }
}
"""  # noqa: E501


def product_program(lanes: int) -> str:
    return f"#define LANES {lanes}\n#define ENTRY {ENTRY}\n{_TEXT}"
