// Multiplies tiles on tensor cores. Operands are rounded to bf16 as they enter shared memory; sums are float32.
#pragma once
#include "gemm.cuh"

constexpr int FRAGMENT = 16;

template <bool MinorIsDepth, int Lines>
struct Bf16Tile {
  // The extra 16 bytes put the eight rows of a matrix in different banks.
  alignas(16) Bf16 values[MinorIsDepth ? Lines : TILE_K][(MinorIsDepth ? TILE_K : Lines) + 8];

  INLINE void put(int major, int minor, const Floats<4>& quad) { storeRounded(&values[major][minor], quad); }

  // 16 lines by 16 depths, as four matrices of [line][depth] that start at (0, 0), (8, 0), (0, 8) and (8, 8).
  INLINE void get(unsigned (&fragment)[4], int firstLine, int firstK) const {
    const int matrix = threadIdx.x % WARP / 8, row = threadIdx.x % 8;
    const int line = firstLine + matrix % 2 * 8, k = firstK + matrix / 2 * 8;
    if constexpr (MinorIsDepth) loadMatrices<false>(fragment, &values[line + row][k]);
    else loadMatrices<true>(fragment, &values[k + row][line]);
  }
};

// Each of the four warps takes a quarter of the tile.
template <bool DepthIsMinorInA, bool DepthIsMinorInB, int TileN>
struct Bf16Core {
  static constexpr int down = TILE_M / 2 / FRAGMENT, across = TileN / 2 / FRAGMENT;
  using TileA = Bf16Tile<DepthIsMinorInA, TILE_M>;
  using TileB = Bf16Tile<DepthIsMinorInB, TileN>;
  float sums[down][across][2][4];  // a fragment is two instructions wide

  static INLINE int rowOf(int m) { return threadIdx.x / WARP / 2 * (TILE_M / 2) + m * FRAGMENT; }
  static INLINE int columnOf(int n) { return threadIdx.x / WARP % 2 * (TileN / 2) + n * FRAGMENT; }

  INLINE void add(const TileA& tileA, const TileB& tileB) {
    UNROLL for (int k = 0; k < TILE_K; k += FRAGMENT) {
      unsigned a[down][4], b[across][4];
      UNROLL for (int m = 0; m < down; m++) tileA.get(a[m], rowOf(m), k);
      UNROLL for (int n = 0; n < across; n++) tileB.get(b[n], columnOf(n), k);
      UNROLL for (int m = 0; m < down; m++) {
        UNROLL for (int n = 0; n < across; n++) {
          UNROLL for (int half = 0; half < 2; half++) multiplyBf16(sums[m][n][half], a[m], b[n][half], b[n][half + 2]);
        }
      }
    }
  }

  template <class Take>
  INLINE void forEach(Take take) const {
    const int row = threadIdx.x % WARP / 4, column = threadIdx.x % 4 * 2;
    UNROLL for (int m = 0; m < down; m++) {
      UNROLL for (int n = 0; n < across; n++) {
        UNROLL for (int half = 0; half < 2; half++) {
          UNROLL for (int i = 0; i < 4; i++) {
            take(rowOf(m) + row + i / 2 * 8, columnOf(n) + half * 8 + column + i % 2, sums[m][n][half][i]);
          }
        }
      }
    }
  }
};
