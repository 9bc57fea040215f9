// Multiplies tiles in float32. The threads form a grid, and each keeps a few rows and columns of the product.
#pragma once
#include "gemm.cuh"

// `Threads` threads share the tile's lines between them, in whichever way lets them all read whole vectors at once.
template <bool MinorIsDepth, int Lines, int Threads>
struct FloatTile {
  static constexpr int owned = Lines / Threads;
  // The extra vector puts neighbouring lines in different banks.
  alignas(16) float values[MinorIsDepth ? Lines : TILE_K][MinorIsDepth ? TILE_K + 4 : Lines];

  static INLINE int lineOf(int thread, int i) {
    return MinorIsDepth ? i * Threads + thread : (i / 4 * Threads + thread) * 4 + i % 4;
  }

  INLINE void put(int major, int minor, const Floats<4>& quad) { store(&values[major][minor], quad); }

  // Depths k to k + 3 of a thread's lines.
  INLINE void get(float (&lines)[owned][4], int thread, int k) const {
    UNROLL for (int i = 0; i < owned; i++) {
      if constexpr (MinorIsDepth) {
        loadRun<4>(lines[i], &values[lineOf(thread, i)][k]);
      } else {
        const int first = i / 4 * 4, depth = i % 4;
        const Floats<4> quad = load<4>(&values[k + depth][lineOf(thread, first)]);
        UNROLL for (int j = 0; j < 4; j++) lines[first + j][depth] = quad[j];
      }
    }
  }
};

template <bool DepthIsMinorInA, bool DepthIsMinorInB, int TileN>
struct Float32Core {
  static constexpr int ACROSS = 8, DOWN = GEMM_THREADS / ACROSS;
  using TileA = FloatTile<DepthIsMinorInA, TILE_M, DOWN>;
  using TileB = FloatTile<DepthIsMinorInB, TileN, ACROSS>;
  float sums[TileA::owned][TileB::owned];

  INLINE void add(const TileA& tileA, const TileB& tileB) {
#pragma unroll 2
    for (int k = 0; k < TILE_K; k += 4) {
      float a[TileA::owned][4], b[TileB::owned][4];
      tileA.get(a, threadIdx.x / ACROSS, k);
      tileB.get(b, threadIdx.x % ACROSS, k);
      UNROLL for (int depth = 0; depth < 4; depth++) {
        UNROLL for (int m = 0; m < TileA::owned; m++) {
          UNROLL for (int n = 0; n < TileB::owned; n++) sums[m][n] += a[m][depth] * b[n][depth];
        }
      }
    }
  }

  template <class Take>
  INLINE void forEach(Take take) const {
    UNROLL for (int m = 0; m < TileA::owned; m++) {
      UNROLL for (int n = 0; n < TileB::owned; n++) {
        take(TileA::lineOf(threadIdx.x / ACROSS, m), TileB::lineOf(threadIdx.x % ACROSS, n), sums[m][n]);
      }
    }
  }
};
