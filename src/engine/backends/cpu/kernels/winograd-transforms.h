// Winograd's F(4, 3) and F(4, 5), along one axis of a tile of vectors: output = At((G kernel) * (Bt input)). The backward
// pass uses the three transposes. A transformed line has `span` values, 6 or 8: those at the point 0, at pairs of opposite
// points, and at infinity. `span` and `side` are constants, so all coefficients are worked out by the compiler.
#pragma once
#include "kernel.h"

enum { TILE_SIDE = 4, MAX_SPAN = 8 };

typedef struct {
  Floats at[MAX_SPAN];
} Line;
// `side` is the length of the line that is not transformed.
typedef Line Transform(Line line, int side, int span);

INLINE int pairsOf(int span) { return span / 2 - 1; }

// For a span of 6, the usual points 1 and 2 would have several times the rounding error.
INLINE float pointOf(int pair, int span) { return span == 6 ? (pair ? 1.5f : 0.625f) : pair == 0 ? 0.5f : pair; }

// The coefficient of t^power in the product of (t - point²) over all pairs but `skipped`.
INLINE float coefficient(int power, int skipped, int span) {
  float c[MAX_SPAN / 2] = {1};
  UNROLLED for (int pair = 0; pair < pairsOf(span); pair++) {
    if (pair == skipped) continue;
    UNROLLED for (int k = MAX_SPAN / 2 - 1; k >= 0; k--) c[k] = (k ? c[k - 1] : 0) - pointOf(pair, span) * pointOf(pair, span) * c[k];
  }
  return c[power];
}

enum { NO_PAIR = -1 };

// The sum of every second value, each times its coefficient. The last coefficient is 1.
INLINE Floats combine(const Floats *values, int skipped, int span) {
  int degree = pairsOf(span) - (skipped != NO_PAIR);
  Floats sum = values[2 * degree];
  UNROLLED for (int k = degree - 1; k >= 0; k--) sum = multiplyAdd(coefficient(k, skipped, span), values[2 * k], sum);
  return sum;
}

INLINE Line transformInput(Line line, int side, int span) {
  Line result;
  result.at[0] = combine(line.at, NO_PAIR, span);
  UNROLLED for (int pair = 0; pair < pairsOf(span); pair++) {
    Floats even = combine(line.at + 2, pair, span), odd = combine(line.at + 1, pair, span);
    result.at[1 + 2 * pair] = multiplyAdd(pointOf(pair, span), odd, even);
    result.at[2 + 2 * pair] = multiplyAdd(-pointOf(pair, span), odd, even);
  }
  result.at[span - 1] = combine(line.at + 1, NO_PAIR, span);
  return result;
}

INLINE Line untransformInput(Line line, int side, int span) {
  const Floats *t = line.at;
  Line result;
  UNROLLED for (int k = 0; k <= pairsOf(span); k++) {
    result.at[2 * k] = coefficient(k, NO_PAIR, span) * t[0];
    result.at[2 * k + 1] = coefficient(k, NO_PAIR, span) * t[span - 1];
  }
  UNROLLED for (int pair = 0; pair < pairsOf(span); pair++) {
    Floats even = t[1 + 2 * pair] + t[2 + 2 * pair], odd = t[1 + 2 * pair] - t[2 + 2 * pair];
    UNROLLED for (int k = 0; k < pairsOf(span); k++) {
      result.at[2 * k + 2] = multiplyAdd(coefficient(k, pair, span), even, result.at[2 * k + 2]);
      result.at[2 * k + 1] = multiplyAdd(coefficient(k, pair, span) * pointOf(pair, span), odd, result.at[2 * k + 1]);
    }
  }
  return result;
}

// The values of a polynomial at the points, before the scale factors of `withGains`.
INLINE Line evaluate(Line line, int side, int span) {
  const Floats *c = line.at;
  int lastEven = (side - 1) & ~1, lastOdd = (side - 2) | 1;
  Line values = {{c[0]}};
  UNROLLED for (int pair = 0; pair < pairsOf(span); pair++) {
    float point = pointOf(pair, span);
    Floats even = c[lastEven], odd = c[lastOdd];
    UNROLLED for (int i = lastEven - 2; i >= 0; i -= 2) even = multiplyAdd(point * point, even, c[i]);
    UNROLLED for (int i = lastOdd - 2; i >= 0; i -= 2) odd = multiplyAdd(point * point, odd, c[i]);
    values.at[1 + 2 * pair] = multiplyAdd(point, odd, even);
    values.at[2 + 2 * pair] = multiplyAdd(-point, odd, even);
  }
  values.at[span - 1] = c[side - 1];
  return values;
}

// The transpose of `evaluate`.
INLINE Line sumPowers(Line line, int side, int span) {
  const Floats *m = line.at;
  Line sums;
  UNROLLED for (int pair = 0; pair < pairsOf(span); pair++) {
    Floats terms[2] = {m[1 + 2 * pair] + m[2 + 2 * pair], m[1 + 2 * pair] - m[2 + 2 * pair]};
    float factor = 1;
    UNROLLED for (int power = 0; power < side; power++, factor *= pointOf(pair, span)) {
      sums.at[power] = pair == 0 ? factor * terms[power % 2] : multiplyAdd(factor, terms[power % 2], sums.at[power]);
    }
  }
  sums.at[0] += m[0];
  sums.at[side - 1] += m[span - 1];
  return sums;
}

INLINE Line withGains(Line line, int span) {
  line.at[0] *= 1 / coefficient(0, NO_PAIR, span);
  UNROLLED for (int pair = 0; pair < pairsOf(span); pair++) {
    float squared = pointOf(pair, span) * pointOf(pair, span), others = 0;
    UNROLLED for (int k = pairsOf(span) - 1; k >= 0; k--) others = others * squared + coefficient(k, pair, span);
    line.at[1 + 2 * pair] *= 1 / (2 * squared * others);
    line.at[2 + 2 * pair] *= 1 / (2 * squared * others);
  }
  return line;
}

INLINE Line transformKernel(Line line, int side, int span) { return withGains(evaluate(line, side, span), span); }
INLINE Line untransformKernel(Line line, int side, int span) { return sumPowers(withGains(line, span), side, span); }
INLINE Line transformOutput(Line line, int side, int span) { return sumPowers(line, side, span); }
INLINE Line untransformOutput(Line line, int side, int span) { return evaluate(line, side, span); }
