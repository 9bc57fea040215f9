#pragma once
#include "kernel.h"

// sums[row][0..width) = start[0..width) + the sum over k, in order, of left[row][k] * right[k][0..width).
// Tables give the offsets, so `left` may be a matrix, its transpose, or the windows of an image.
typedef struct {
  int rows, depth, width;
  float *sums;
  const int *sumRows;
  // If null, the product is added to the existing sums.
  const float *start;
  const float *left;
  const int *leftRows, *leftColumns;
  const float *right;
  int rightStride;
} Product;

void multiply(const Product *product);

INLINE int *listMultiples(int *table, int count, int step) {
  for (int i = 0; i < count; i++) table[i] = i * step;
  return table;
}
