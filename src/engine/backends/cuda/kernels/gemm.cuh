// A tiled matrix product, sum over k of A(m, k) * B(n, k), whose operands are views that gather their own elements.
//
// A view is a table whose elements lie side by side in memory along its minor index. It gives
//   minorIsDepth           whether the minor index is k, and not m or n
//   data, majors, minors   its memory and its size
//   run                    how many elements along the minor index are sure to be neighbours
//   indexOf(major, minor)  where an element is, or ZERO
// `Core` multiplies two tiles in shared memory, in float32 or on tensor cores.
#pragma once
#include "common.cuh"

constexpr int GEMM_THREADS = 128;
constexpr int TILE_M = 64, TILE_K = 32;
constexpr int ZERO = -1;

// A thread's part of a tile, on its way from global to shared memory. The tile keeps the view's orientation.
template <class View, int Lines>
struct Fetch {
  static constexpr int minors = View::minorIsDepth ? TILE_K : Lines;
  static constexpr int across = minors / 4, quads = Lines * TILE_K / 4 / GEMM_THREADS;
  Floats<4> values[quads];

  static INLINE int majorOf(int quad) { return threadIdx.x / across + quad * (GEMM_THREADS / across); }
  static INLINE int minorOf() { return threadIdx.x % across * 4; }

  INLINE void start(const View& view, int firstLine, int firstK) {
    const int firstMajor = View::minorIsDepth ? firstLine : firstK;
    const int minor = (View::minorIsDepth ? firstK : firstLine) + minorOf();
    const auto indexOf = [&](int quad, int i) {
      const int major = firstMajor + majorOf(quad), index = view.indexOf(major, minor + i);
      return major < view.majors && minor + i < view.minors ? index : ZERO;
    };
    UNROLL for (int quad = 0; quad < quads; quad++) values[quad] = {};
    if (view.run % 4 == 0 && reinterpret_cast<size_t>(view.data) % 16 == 0) {
      UNROLL for (int quad = 0; quad < quads; quad++) {
        const int index = indexOf(quad, 0);
        if (index != ZERO) values[quad] = load<4>(view.data + index);
      }
    } else if (minor < view.minors) {
      UNROLL for (int i = 0; i < 4; i++) {
        UNROLL for (int quad = 0; quad < quads; quad++) {
          const int index = indexOf(quad, i);
          if (index != ZERO) values[quad][i] = view.data[index];
        }
      }
    }
  }

  template <class Tile>
  INLINE void finish(Tile& tile) const {
    UNROLL for (int quad = 0; quad < quads; quad++) tile.put(majorOf(quad), minorOf(), values[quad]);
  }
};

// A block computes the tile at (blockIdx.x, blockIdx.y), over split blockIdx.z of k, and calls `take(m, n, sum)`.
template <template <bool, bool, int> class Core, int TileN, class A, class B, class Take>
INLINE void multiply(const A& a, const B& b, Take take) {
  using Product = Core<A::minorIsDepth, B::minorIsDepth, TileN>;
  __shared__ typename Product::TileA tileA;
  __shared__ typename Product::TileB tileB;
  const int rows = A::minorIsDepth ? a.majors : a.minors, depth = A::minorIsDepth ? a.minors : a.majors;
  const int columns = B::minorIsDepth ? b.majors : b.minors;
  const int firstM = blockIdx.x * TILE_M, firstN = blockIdx.y * TileN;
  if (firstM >= rows) return;
  const int each = roundUp(ceilDiv(depth, gridDim.z), TILE_K), firstK = blockIdx.z * each;
  const int endK = min(depth, firstK + each);

  Product product = {};
  Fetch<A, TILE_M> fetchA;
  Fetch<B, TileN> fetchB;
  // Each round fetches the next tiles while it multiplies those that the round before left in shared memory.
#pragma unroll 1
  for (int k = firstK;; k += TILE_K) {
    if (k < endK) {
      fetchA.start(a, firstM, k);
      fetchB.start(b, firstN, k);
    }
    if (k > firstK) product.add(tileA, tileB);
    if (k >= endK) break;
    __syncthreads();
    fetchA.finish(tileA);
    fetchB.finish(tileB);
    __syncthreads();
  }
  product.forEach([&](int m, int n, float sum) {
    if (firstM + m < rows && firstN + n < columns) take(firstM + m, firstN + n, sum);
  });
}
