#include "terms.h"

#ifdef __wasm__
enum { TILE = 5 };
#else
enum { TILE = 12 };
#endif
enum { MAX_LINES = 5 };

Lines linesOf(int width, int sumStride, int rowStride) {
  int vectors = divideUp(width, LANES);
  int tileVectors = divideUp(vectors, divideUp(vectors, TILE));
  return (Lines){width, sumStride, rowStride, tileVectors, least(TILE / tileVectors, MAX_LINES)};
}

// `lines` and `vectors` are constants, so the sums stay in registers. `width` is what is left of a line.
INLINE void addTile(int lines, int vectors, const Lines *shape, int width, float *sums, const float *rows,
                    const Term *term, const Term *end) {
  Floats tile[MAX_LINES][TILE];
  Index sumStride = shape->sumStride, rowStride = shape->rowStride;
  UNROLLED for (int line = 0; line < lines; line++) {
    UNROLLED for (int v = 0; v < vectors; v++) tile[line][v] = load(sums + line * sumStride + v * LANES);
  }
  ROLLED do {
    Floats value = term->value;
    const float *row = (const float *)((const char *)rows + term->rowBytes);
    UNROLLED for (int line = 0; line < lines; line++) {
      UNROLLED for (int v = 0; v < vectors; v++) tile[line][v] += value * load(row + line * rowStride + v * LANES);
    }
  } while (++term < end);
  UNROLLED for (int line = 0; line < lines; line++) {
    float *to = sums + line * sumStride;
    UNROLLED for (int v = 0; v < vectors - 1; v++) store(to + v * LANES, tile[line][v]);
    storeFirst(to + (vectors - 1) * LANES, tile[line][vectors - 1], width - (vectors - 1) * LANES);
  }
}

#define TILE_CASE(lines, vectors)                                                          \
  case vectors * MAX_LINES + lines:                                                        \
    if (lines * vectors <= TILE) addTile(lines, vectors, shape, width, to, from, first, end); \
    break;
#define TILE_CASES(vectors) \
  TILE_CASE(1, vectors) TILE_CASE(2, vectors) TILE_CASE(3, vectors) TILE_CASE(4, vectors) TILE_CASE(5, vectors)

void addTerms(const Lines *shape, int lines, float *sums, const float *rows, const Term *first, const Term *end) {
  if (first == end) return;
  for (int line = 0; line < lines; line += shape->tileLines) {
    for (int column = 0; column < shape->width; column += shape->tileVectors * LANES) {
      int width = shape->width - column;
      float *to = sums + line * shape->sumStride + column;
      const float *from = rows + line * shape->rowStride + column;
      int vectors = least(shape->tileVectors, (unsigned)(width + LANES - 1) / LANES);
      switch (vectors * MAX_LINES + least(shape->tileLines, lines - line)) {
        TILE_CASES(1) TILE_CASES(2) TILE_CASES(3) TILE_CASES(4) TILE_CASES(5) TILE_CASES(6)
        TILE_CASES(7) TILE_CASES(8) TILE_CASES(9) TILE_CASES(10) TILE_CASES(11) TILE_CASES(12)
      }
    }
  }
}

void spreadTerms(const Lines *shape, int lines, const float *factors, float *rows, const Term *term, const Term *end) {
  const Lines s = *shape;
  for (; term < end; term++) {
    Floats value = term->value;
    float *row = (float *)((char *)rows + term->rowBytes);
    const float *from = factors;
    for (int line = 0, i; line < lines; line++, row += s.rowStride, from += s.sumStride) {
      ROLLED for (i = 0; i + 16 <= s.width; i += 16) {
        UNROLLED for (int at = 0; at < 16; at += LANES) store(row + i + at, load(row + i + at) + value * load(from + i + at));
      }
      ROLLED for (; i < s.width; i += LANES) storeFirst(row + i, load(row + i) + value * load(from + i), s.width - i);
    }
  }
}
