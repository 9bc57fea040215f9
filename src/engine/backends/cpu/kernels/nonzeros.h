// After ReLU and pooling, half the activations and most gradients are zero. So a sparse product runs over a list of
// nonzero entries. Each entry holds the value, and the offset of the row that the value multiplies.
#pragma once
#include "kernel.h"

typedef struct {
  float value;
  int rowBytes;
} Nonzero;

// Returns the list's new end. Writing and then overwriting a zero is faster than a branch, so a list needs one spare
// entry.
INLINE Nonzero *appendNonzero(Nonzero *end, const float *value, int rowBytes) {
  int bits;
  __builtin_memcpy(&bits, value, sizeof bits);
  __builtin_memcpy(&end->value, &bits, sizeof bits);
  end->rowBytes = rowBytes;
  return end + (bits != 0);
}

// One list serves several lines of `width` sums, each with its own rows. Strides are between lines, in floats.
typedef struct {
  int width, sumStride, rowStride;
  // The tile size that fits in the registers.
  int tileVectors, tileLines;
} Lines;

Lines linesOf(int width, int sumStride, int rowStride);

// The reverse of addNonzeros: row[line][0..width) += value * factors[line][0..width), for each entry in order.
void scatterNonzeros(const Lines *shape, int lines, const float *factors, float *rows, const Nonzero *first, const Nonzero *end);

// sums[line][0..width) += value * row[line][0..width), for each entry in order.
void addNonzeros(const Lines *shape, int lines, float *sums, const float *rows, const Nonzero *first, const Nonzero *end);
