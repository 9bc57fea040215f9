#include "multiply.h"

// A tile's sums fill the registers, except for those that hold one row of `right` and one value of `left`.
#if defined(__wasm__)
enum { TILE_ROWS = 4, TILE_VECTORS = 2 };
#elif LANES == 8
enum { TILE_ROWS = 6, TILE_VECTORS = 2 };
#else
enum { TILE_ROWS = 6, TILE_VECTORS = 4 };
#endif
enum { SHORT_TILE_ROWS = 4 };

// `rows` and `vectors` are constants. A tile that reaches past the last row repeats that row.
INLINE void multiplyTile(int rows, int vectors, int isWhole, const Product *p, int first, int column) {
  Floats tile[TILE_ROWS][TILE_VECTORS];
  const float *left[TILE_ROWS];
#define ROW(r) (isWhole ? first + r : least(first + r, p->rows - 1))
  UNROLLED for (int r = 0; r < rows; r++) left[r] = p->left + p->leftRows[ROW(r)];
  if (p->start) {
    UNROLLED for (int r = 0; r < rows; r++) {
      UNROLLED for (int v = 0; v < vectors; v++) tile[r][v] = load(p->start + column + v * LANES);
    }
  } else {
    UNROLLED for (int r = 0; r < rows; r++) {
      UNROLLED for (int v = 0; v < vectors; v++) tile[r][v] = load(p->sums + p->sumRows[ROW(r)] + column + v * LANES);
    }
  }
  const float *right = p->right + column;
  const int *k = p->leftColumns, *end = k + p->depth;
  Index rightStride = p->rightStride;
  _Pragma("clang loop unroll_count(4) vectorize(disable)") do {
    UNROLLED for (int r = 0; r < rows; r++) {
      Floats value = left[r][*k];
      UNROLLED for (int v = 0; v < vectors; v++) tile[r][v] = multiplyAdd(value, load(right + v * LANES), tile[r][v]);
    }
    right += rightStride;
  } while (++k < end);
  int lastCount = isWhole ? LANES : p->width - column - (vectors - 1) * LANES;
  UNROLLED for (int r = 0; r < rows; r++) {
    float *to = p->sums + p->sumRows[ROW(r)] + column;
    UNROLLED for (int v = 0; v < vectors - 1; v++) store(to + v * LANES, tile[r][v]);
    storeFirst(to + (vectors - 1) * LANES, tile[r][vectors - 1], lastCount);
  }
}

// Whole tiles need no checks at their edges. Eight rows that are left go as two short tiles, which wastes nothing.
INLINE void multiplyColumns(int vectors, const Product *p, int column) {
  int first = 0;
  if (column + vectors * LANES <= p->width) {
    for (; first + TILE_ROWS <= p->rows; first += TILE_ROWS) {
      if (TILE_ROWS > SHORT_TILE_ROWS && p->rows - first == 2 * SHORT_TILE_ROWS) break;
      multiplyTile(TILE_ROWS, vectors, 1, p, first, column);
    }
  }
  for (; first < p->rows; first += SHORT_TILE_ROWS) multiplyTile(SHORT_TILE_ROWS, vectors, 0, p, first, column);
}

void multiply(const Product *product) {
  // A copy, which no store to the sums can change.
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
