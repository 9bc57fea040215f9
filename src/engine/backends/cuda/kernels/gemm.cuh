// A tiled matrix product, sum over k of A(m, k) * B(n, k), whose operands are views that gather their own elements.
// `Core` multiplies two tiles in shared memory, in float32 or on tensor cores.
#pragma once
#include "common.cuh"

constexpr int GEMM_THREADS = 128;
constexpr int TILE_M = 64, TILE_K = 32;

// One index's contribution to an element's address. The contributions of the two indices add up, so a thread computes
// that of the fixed index only once. An element is 0 unless the phases agree and (y, x) is inside the view's image.
struct Term {
  int offset, y, x, phase;
};

// A matrix whose elements are contiguous in memory along its minor index. Each view defines `major` and `minor`, which
// return an index's Term.
template <bool MinorIsDepth>
struct View {
  static constexpr bool minorIsDepth = MinorIsDepth;  // whether the minor index is k, and not m or n
  const float* data;
  int majors, minors;
  int run;  // how many elements along the minor index are guaranteed to be contiguous
  int height = 1, width = 1;

  INLINE bool has(Term a, Term b) const {
    return static_cast<unsigned>(a.y + b.y) < height && static_cast<unsigned>(a.x + b.x) < width && a.phase == b.phase;
  }
};

// A thread's part of a tile, on its way from global to shared memory. The tile keeps the view's orientation.
template <class Source, int Lines>
struct Fetch {
  static constexpr int across = (Source::minorIsDepth ? TILE_K : Lines) / 4, quads = Lines * TILE_K / 4 / GEMM_THREADS;
  const Source& view;
  int firstMinor;
  Term majors[quads], minor;
  Floats<4> values[quads];

  static INLINE int majorOf(int quad) { return threadIdx.x / across + quad * (GEMM_THREADS / across); }
  static INLINE int minorOf() { return threadIdx.x % across * 4; }

  INLINE Fetch(const Source& view, int firstLine) : view(view) { moveTo<!Source::minorIsDepth>(firstLine); }

  template <bool Minor>
  INLINE void moveTo(int first) {
    if constexpr (Minor) {
      firstMinor = first + minorOf();
      minor = minorAt(firstMinor);
    } else {
      UNROLL for (int quad = 0; quad < quads; quad++) {
        const int major = first + majorOf(quad);
        majors[quad] = emptyUnless(major < view.majors, view.major(major));
      }
    }
  }

  INLINE Term minorAt(int index) const { return emptyUnless(index < view.minors, view.minor(index)); }

  static INLINE Term emptyUnless(bool exists, Term term) {
    constexpr int FAR_OUTSIDE = -(1 << 29);
    return {term.offset, exists ? term.y : FAR_OUTSIDE, term.x, term.phase};
  }

  INLINE void start(int firstK) {
    moveTo<Source::minorIsDepth>(firstK);
    UNROLL for (int quad = 0; quad < quads; quad++) values[quad] = {};
    if (view.run % 4 == 0 && reinterpret_cast<size_t>(view.data) % 16 == 0) {
      UNROLL for (int quad = 0; quad < quads; quad++) {
        if (view.has(majors[quad], minor)) values[quad] = load<4>(view.data + (majors[quad].offset + minor.offset));
      }
    } else {
      UNROLL for (int i = 0; i < 4; i++) {
        const Term single = minorAt(firstMinor + i);
        UNROLL for (int quad = 0; quad < quads; quad++) {
          if (view.has(majors[quad], single)) values[quad][i] = view.data[majors[quad].offset + single.offset];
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
  Fetch<A, TILE_M> fetchA(a, firstM);
  Fetch<B, TileN> fetchB(b, firstN);
  // Each round fetches the next tiles while it multiplies those that the round before left in shared memory.
#pragma unroll 1
  for (int k = firstK;; k += TILE_K) {
    if (k < endK) {
      fetchA.start(k);
      fetchB.start(k);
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
