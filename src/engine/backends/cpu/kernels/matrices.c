// Sums and copies.
#include "kernel.h"

// `sum` may alias either input.
KERNEL(add)(int count, const float first[count], const float second[count], float sum[count]) {
  for (int i = 0; i < count; i += LANES) storeFirst(sum + i, load(first + i) + load(second + i), count - i);
}

KERNEL(clear)(int count, float values[count]) {
#ifdef __x86_64__
  // Unlike a store, this does not fetch a cache line before it overwrites it.
  Index bytes = count * sizeof(float);
  __asm__ volatile("rep stosb" : "+D"(values), "+c"(bytes) : "a"(0) : "memory");
#else
  fillFloats(values, 0, count);
#endif
}

KERNEL(copy)(int count, const float from[count], float to[count]) { copyFloats(to, from, count); }

KERNEL(scale)(int count, float gain, const float from[count], float to[count]) {
  for (int i = 0; i < count; i += LANES) storeFirst(to + i, load(from + i) * gain, count - i);
}

// sums[n] gets the squares of elements n, n + SLACK, n + 2 * SLACK and so on, whatever the vector width.
KERNEL(sumSquares)(int count, const float values[count], double sums[SLACK]) {
  Doubles totals[SLACK / LANES] = {};
  for (int first = 0; first < count; first += SLACK) {
    UNROLLED for (int v = 0; v < SLACK / LANES; v++) {
      int i = first + v * LANES;
      Doubles wide = __builtin_convertvector(onlyWhere(laneNumbers() < count - i, load(values + i)), Doubles);
      totals[v] += wide * wide;
    }
  }
  UNROLLED for (int v = 0; v < SLACK / LANES; v++) *(Doubles *)(sums + v * LANES) = totals[v];
}

KERNEL(addRows)(int rows, int width, const float matrix[rows * width], float sums[width]) {
  // In bands, so that the next columns find their rows in the cache.
  for (Index band = 0; band < rows; band += 64) {
    for (int column = 0; column < width; column += LANES) {
      Floats sum = load(sums + column);
      for (Index row = band; row < least(band + 64, rows); row++) sum += load(matrix + row * width + column);
      storeFirst(sums + column, sum, width - column);
    }
  }
}

typedef float Four __attribute__((ext_vector_type(4), aligned(4), may_alias));

INLINE void transposeFour(const float *from, Index fromStride, float *to, Index toStride) {
  Four a = *(const Four *)from, b = *(const Four *)(from + fromStride);
  Four c = *(const Four *)(from + 2 * fromStride), d = *(const Four *)(from + 3 * fromStride);
  Four abLow = __builtin_shufflevector(a, b, 0, 4, 1, 5), abHigh = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  Four cdLow = __builtin_shufflevector(c, d, 0, 4, 1, 5), cdHigh = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  *(Four *)to = __builtin_shufflevector(abLow, cdLow, 0, 1, 4, 5);
  *(Four *)(to + toStride) = __builtin_shufflevector(abLow, cdLow, 2, 3, 6, 7);
  *(Four *)(to + 2 * toStride) = __builtin_shufflevector(abHigh, cdHigh, 0, 1, 4, 5);
  *(Four *)(to + 3 * toStride) = __builtin_shufflevector(abHigh, cdHigh, 2, 3, 6, 7);
}

void transpose(const float *from, int fromStride, float *to, int toStride, int rows, int columns) {
  int wholeRows = rows & ~3, wholeColumns = columns & ~3;
  // Bands of 16 rows fill whole cache lines of the result.
  for (int band = 0; band < wholeRows; band += 16) {
    for (int column = 0; column < wholeColumns; column += 4) {
      for (int row = band; row < least(band + 16, wholeRows); row += 4) {
        transposeFour(from + row * fromStride + column, fromStride, to + column * toStride + row, toStride);
      }
    }
  }
  for (int row = 0; row < rows; row++) {
    ROLLED for (int column = row < wholeRows ? wholeColumns : 0; column < columns; column++) {
      to[column * toStride + row] = from[row * fromStride + column];
    }
  }
}
