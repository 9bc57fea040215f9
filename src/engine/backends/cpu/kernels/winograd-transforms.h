// Winograd's F(4, 3) and F(2, 5), along one axis of a tile of 6 x 6 vectors: output = At((G kernel) * (Bt input)).
// The backward pass uses the three transposes. Both variants use the points 0, ±NEAR, ±FAR and infinity. The usual
// points 1 and 2 would have several times the rounding error.
#pragma once
#include "kernel.h"

enum { SIDE = 6, PLANES = 36 };

static const float NEAR = 0.625f, FAR = 1.5f;
static const float NEAR2 = NEAR * NEAR, FAR2 = FAR * FAR, PRODUCT = NEAR2 * FAR2, SUM = NEAR2 + FAR2;
static const float ZERO_GAIN = 1 / PRODUCT;
static const float NEAR_GAIN = 1 / (2 * NEAR2 * (NEAR2 - FAR2)), FAR_GAIN = 1 / (2 * FAR2 * (FAR2 - NEAR2));

typedef struct {
  Floats at[SIDE];
} Line;
// `side` is the length of the line that is not transformed.
typedef Line Transform(Line line, int side);

INLINE Line transformInput(Line line, int side) {
  const Floats *d = line.at;
  Floats nearEven = d[4] - FAR2 * d[2], nearOdd = NEAR * (d[3] - FAR2 * d[1]);
  Floats farEven = d[4] - NEAR2 * d[2], farOdd = FAR * (d[3] - NEAR2 * d[1]);
  return (Line){{PRODUCT * d[0] - SUM * d[2] + d[4], nearEven + nearOdd, nearEven - nearOdd, farEven + farOdd,
                 farEven - farOdd, PRODUCT * d[1] - SUM * d[3] + d[5]}};
}

INLINE Line untransformInput(Line line, int side) {
  const Floats *t = line.at;
  Floats nearEven = t[1] + t[2], nearOdd = NEAR * (t[1] - t[2]);
  Floats farEven = t[3] + t[4], farOdd = FAR * (t[3] - t[4]);
  return (Line){{PRODUCT * t[0], PRODUCT * t[5] - FAR2 * nearOdd - NEAR2 * farOdd,
                 -SUM * t[0] - FAR2 * nearEven - NEAR2 * farEven, nearOdd + farOdd - SUM * t[5],
                 t[0] + nearEven + farEven, t[5]}};
}

// The values of a polynomial at the points, before the scale factors of `withGains`.
INLINE Line evaluate(Line line, int side) {
  const Floats *c = line.at;
  int lastEven = (side - 1) & ~1, lastOdd = (side - 2) | 1;
  Floats nearEven = c[lastEven], farEven = nearEven, nearOdd = c[lastOdd], farOdd = nearOdd;
  UNROLLED for (int i = lastEven - 2; i >= 0; i -= 2) nearEven = c[i] + NEAR2 * nearEven, farEven = c[i] + FAR2 * farEven;
  UNROLLED for (int i = lastOdd - 2; i >= 0; i -= 2) nearOdd = c[i] + NEAR2 * nearOdd, farOdd = c[i] + FAR2 * farOdd;
  nearOdd *= NEAR;
  farOdd *= FAR;
  return (Line){{c[0], nearEven + nearOdd, nearEven - nearOdd, farEven + farOdd, farEven - farOdd, c[side - 1]}};
}

// The transpose of `evaluate`.
INLINE Line sumPowers(Line line, int side) {
  const Floats *m = line.at;
  Floats near[2] = {m[1] + m[2], NEAR * (m[1] - m[2])}, far[2] = {m[3] + m[4], FAR * (m[3] - m[4])};
  Line sums;
  UNROLLED for (int power = 0; power < side; power++) {
    sums.at[power] = near[power % 2] + far[power % 2];
    near[power % 2] *= NEAR2;
    far[power % 2] *= FAR2;
  }
  sums.at[0] += m[0];
  sums.at[side - 1] += m[5];
  return sums;
}

INLINE Line withGains(Line line) {
  const Floats *t = line.at;
  return (Line){{ZERO_GAIN * t[0], NEAR_GAIN * t[1], NEAR_GAIN * t[2], FAR_GAIN * t[3], FAR_GAIN * t[4], t[5]}};
}

INLINE Line transformKernel(Line line, int side) { return withGains(evaluate(line, side)); }
INLINE Line untransformKernel(Line line, int side) { return sumPowers(withGains(line), side); }
INLINE Line transformOutput(Line line, int side) { return sumPowers(line, side); }
INLINE Line untransformOutput(Line line, int side) { return evaluate(line, side); }
