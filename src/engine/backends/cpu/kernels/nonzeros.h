// After ReLU and pooling, half the activations and most gradients are zero. So a sparse product runs over a list of
// terms, one for each value that is not: the value, and where the row that it multiplies starts.
#pragma once
#include "kernel.h"

typedef struct {
  float value;
  int rowBytes;
} Nonzero;

// Returns the list's new end. Overwriting a zero is faster than a branch, so a list needs room for one more.
INLINE Nonzero *appendNonzero(Nonzero *end, const float *value, int rowBytes) {
  int bits;
  __builtin_memcpy(&bits, value, sizeof bits);
  __builtin_memcpy(&end->value, &bits, sizeof bits);
  end->rowBytes = rowBytes;
  return end + (bits != 0);
}

// One list serves several lines of `width` sums, each with rows of its own. Strides are between lines, in floats.
typedef struct {
  int width, sumStride, rowStride;
  // As many vectors, of as many lines, as the registers hold.
  int tileVectors, tileLines;
} Lines;

Lines linesOf(int width, int sumStride, int rowStride);

// The reverse, row[line][0..width) += value * factors[line][0..width), for each term in order.
void scatterNonzeros(const Lines *shape, int lines, const float *factors, float *rows, const Nonzero *first, const Nonzero *end);

// sums[line][0..width) += value * row[line][0..width), for each term in order.
void addNonzeros(const Lines *shape, int lines, float *sums, const float *rows, const Nonzero *first, const Nonzero *end);
