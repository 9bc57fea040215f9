#include "nonzeros.h"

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

// `lines` and `vectors` are constants, so the sums stay in registers. `width` is the remaining length of a line.
INLINE void addTile(int lines, int vectors, const Lines *shape, int width, float *sums, const float *rows,
                    const Nonzero *nonzero, const Nonzero *end) {
  Floats tile[MAX_LINES][TILE];
  Index sumStride = shape->sumStride, rowStride = shape->rowStride;
  UNROLLED for (int line = 0; line < lines; line++) {
    UNROLLED for (int v = 0; v < vectors; v++) tile[line][v] = load(sums + line * sumStride + v * LANES);
  }
  ROLLED do {
    Floats value = nonzero->value;
    const float *row = (const float *)((const char *)rows + nonzero->rowBytes);
    UNROLLED for (int line = 0; line < lines; line++) {
      UNROLLED for (int v = 0; v < vectors; v++) {
        tile[line][v] = multiplyAdd(value, load(row + line * rowStride + v * LANES), tile[line][v]);
      }
    }
  } while (++nonzero < end);
  UNROLLED for (int line = 0; line < lines; line++) {
    float *to = sums + line * sumStride;
    UNROLLED for (int v = 0; v < vectors - 1; v++) store(to + v * LANES, tile[line][v]);
    storeFirst(to + (vectors - 1) * LANES, tile[line][vectors - 1], width - (vectors - 1) * LANES);
  }
}

typedef float Eight __attribute__((ext_vector_type(8), aligned(4), may_alias));
typedef int EightInts __attribute__((ext_vector_type(8)));

// For lines of up to 8 sums. Nearly every load of 16 floats from an image would cross a cache line.
INLINE void addNarrowTile(int lines, const Lines *shape, float *sums, const float *rows, const Nonzero *nonzero,
                          const Nonzero *end) {
  Eight tile[MAX_LINES];
  Index sumStride = shape->sumStride, rowStride = shape->rowStride;
  UNROLLED for (int line = 0; line < lines; line++) tile[line] = *(Eight *)(sums + line * sumStride);
  ROLLED do {
    const float *row = (const float *)((const char *)rows + nonzero->rowBytes);
    UNROLLED for (int line = 0; line < lines; line++) {
      tile[line] = __builtin_elementwise_fma((Eight)nonzero->value, *(const Eight *)(row + line * rowStride), tile[line]);
    }
  } while (++nonzero < end);
  UNROLLED for (int line = 0; line < lines; line++) {
    Eight *to = (Eight *)(sums + line * sumStride);
    *to = (EightInts){0, 1, 2, 3, 4, 5, 6, 7} < shape->width ? tile[line] : *to;
  }
}

#define TILE_CASE(lines, vectors)                                                          \
  case vectors * MAX_LINES + lines:                                                        \
    if (lines * vectors <= TILE) addTile(lines, vectors, shape, width, to, from, first, end); \
    break;
#define TILE_CASES(vectors) \
  TILE_CASE(1, vectors) TILE_CASE(2, vectors) TILE_CASE(3, vectors) TILE_CASE(4, vectors) TILE_CASE(5, vectors)

void addNonzeros(const Lines *shape, int lines, float *sums, const float *rows, const Nonzero *first, const Nonzero *end) {
  if (first == end) return;
  if (LANES > 8 && shape->width <= 8) {
    if (lines == 3) return addNarrowTile(3, shape, sums, rows, first, end);
    if (lines == 5) return addNarrowTile(5, shape, sums, rows, first, end);
  }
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

enum { WIDEST_SPREAD = 96 };

// `lines` and `width` are constants, so as many factors as fit stay in registers.
INLINE void spreadTile(int lines, int width, const Lines *shape, const float *factors, float *rows, const Nonzero *nonzero,
                       const Nonzero *end) {
  Floats tile[MAX_LINES][WIDEST_SPREAD / LANES];
  int vectors = width / LANES;
  UNROLLED for (int line = 0; line < lines; line++) {
    UNROLLED for (int v = 0; v < vectors; v++) tile[line][v] = load(factors + line * shape->sumStride + v * LANES);
  }
  ROLLED for (; nonzero < end; nonzero++) {
    Floats value = nonzero->value;
    float *row = (float *)((char *)rows + nonzero->rowBytes);
    UNROLLED for (int line = 0; line < lines; line++, row += shape->rowStride) {
      UNROLLED for (int v = 0; v < vectors; v++) store(row + v * LANES, multiplyAdd(value, tile[line][v], load(row + v * LANES)));
    }
  }
}

void scatterNonzeros(const Lines *shape, int lines, const float *factors, float *rows, const Nonzero *nonzero, const Nonzero *end) {
  const Lines s = *shape;
  // The usual second layers: 3 x 3 over 16 or 32 channels, and 5 x 5 over 16.
  if (lines == 3 && s.width == 48) return spreadTile(3, 48, &s, factors, rows, nonzero, end);
  if (lines == 3 && s.width == 96) return spreadTile(3, 96, &s, factors, rows, nonzero, end);
  if (lines == 5 && s.width == 80) return spreadTile(5, 80, &s, factors, rows, nonzero, end);
  for (; nonzero < end; nonzero++) {
    Floats value = nonzero->value;
    float *row = (float *)((char *)rows + nonzero->rowBytes);
    const float *from = factors;
    for (int line = 0, i; line < lines; line++, row += s.rowStride, from += s.sumStride) {
      ROLLED for (i = 0; i + 16 <= s.width; i += 16) {
        UNROLLED for (int at = 0; at < 16; at += LANES) store(row + i + at, multiplyAdd(value, load(from + i + at), load(row + i + at)));
      }
      ROLLED for (; i < s.width; i += LANES) storeFirst(row + i, multiplyAdd(value, load(from + i), load(row + i)), s.width - i);
    }
  }
}
