#include "multiply.h"

// A tile's sums fill the registers, except those needed for one row of `right`, one value of `left` and their product.
#if defined(__wasm__)
enum { TILE_ROWS = 2, TILE_VECTORS = 4 };
#elif LANES == 8
enum { TILE_ROWS = 6, TILE_VECTORS = 2 };
#else
enum { TILE_ROWS = 6, TILE_VECTORS = 4 };
#endif

// Computes `vectors` vectors of columns, starting at `column`. An incomplete last tile repeats its last row.
INLINE void multiplyColumns(int vectors, const Product *p, int column) {
  for (int first = 0; first < p->rows; first += TILE_ROWS) {
    Floats tile[TILE_ROWS][TILE_VECTORS];
    const float *left[TILE_ROWS];
    UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
      int row = least(first + r, p->rows - 1);
      const float *start = (p->start ? p->start : p->sums + p->sumRows[row]) + column;
      left[r] = p->left + p->leftRows[row];
      UNROLLED for (int v = 0; v < vectors; v++) tile[r][v] = load(start + v * LANES);
    }
    const float *right = p->right + column;
    const int *k = p->leftColumns, *end = k + p->depth;
    Index rightStride = p->rightStride;
    ROLLED do {
      UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
        Floats value = left[r][*k];
        UNROLLED for (int v = 0; v < vectors; v++) tile[r][v] += value * load(right + v * LANES);
      }
      right += rightStride;
    } while (++k < end);
    UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
      float *to = p->sums + p->sumRows[least(first + r, p->rows - 1)] + column;
      UNROLLED for (int v = 0; v < vectors - 1; v++) store(to + v * LANES, tile[r][v]);
      storeFirst(to + (vectors - 1) * LANES, tile[r][vectors - 1], p->width - column - (vectors - 1) * LANES);
    }
  }
}

void multiply(const Product *product) {
  // A local copy, which stores to the sums cannot alias.
  const Product p = *product;
  for (int column = 0; column < p.width && p.depth > 0;) {
    int left = divideUp(p.width - column, LANES);
    int vectors = left >= TILE_VECTORS ? TILE_VECTORS : least(left, 2);
    if (vectors == TILE_VECTORS) multiplyColumns(TILE_VECTORS, &p, column);
    else if (vectors == 2) multiplyColumns(2, &p, column);
    else multiplyColumns(1, &p, column);
    column += vectors * LANES;
  }
}
