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
  Floats nearEven = multiplyAdd(-FAR2, d[2], d[4]), nearOdd = multiplyAdd(-FAR2, d[1], d[3]);
  Floats farEven = multiplyAdd(-NEAR2, d[2], d[4]), farOdd = multiplyAdd(-NEAR2, d[1], d[3]);
  return (Line){{multiplyAdd(PRODUCT, d[0], multiplyAdd(-SUM, d[2], d[4])),
                 multiplyAdd(NEAR, nearOdd, nearEven), multiplyAdd(-NEAR, nearOdd, nearEven),
                 multiplyAdd(FAR, farOdd, farEven), multiplyAdd(-FAR, farOdd, farEven),
                 multiplyAdd(PRODUCT, d[1], multiplyAdd(-SUM, d[3], d[5]))}};
}

INLINE Line untransformInput(Line line, int side) {
  const Floats *t = line.at;
  Floats nearEven = t[1] + t[2], nearOdd = NEAR * (t[1] - t[2]);
  Floats farEven = t[3] + t[4], farOdd = FAR * (t[3] - t[4]);
  return (Line){{PRODUCT * t[0], multiplyAdd(-NEAR2, farOdd, multiplyAdd(-FAR2, nearOdd, PRODUCT * t[5])),
                 multiplyAdd(-NEAR2, farEven, multiplyAdd(-FAR2, nearEven, -SUM * t[0])),
                 multiplyAdd(-SUM, t[5], nearOdd + farOdd), t[0] + nearEven + farEven, t[5]}};
}

// The values of a polynomial at the points, before the scale factors of `withGains`.
INLINE Line evaluate(Line line, int side) {
  const Floats *c = line.at;
  int lastEven = (side - 1) & ~1, lastOdd = (side - 2) | 1;
  Floats nearEven = c[lastEven], farEven = nearEven, nearOdd = c[lastOdd], farOdd = nearOdd;
  UNROLLED for (int i = lastEven - 2; i >= 0; i -= 2) {
    nearEven = multiplyAdd(NEAR2, nearEven, c[i]), farEven = multiplyAdd(FAR2, farEven, c[i]);
  }
  UNROLLED for (int i = lastOdd - 2; i >= 0; i -= 2) {
    nearOdd = multiplyAdd(NEAR2, nearOdd, c[i]), farOdd = multiplyAdd(FAR2, farOdd, c[i]);
  }
  return (Line){{c[0], multiplyAdd(NEAR, nearOdd, nearEven), multiplyAdd(-NEAR, nearOdd, nearEven),
                 multiplyAdd(FAR, farOdd, farEven), multiplyAdd(-FAR, farOdd, farEven), c[side - 1]}};
}

// The transpose of `evaluate`.
INLINE Line sumPowers(Line line, int side) {
  const Floats *m = line.at;
  Floats near[2] = {m[1] + m[2], m[1] - m[2]}, far[2] = {m[3] + m[4], m[3] - m[4]};
  float nearPower = 1, farPower = 1;
  Line sums;
  UNROLLED for (int power = 0; power < side; power++, nearPower *= NEAR, farPower *= FAR) {
    Floats nearTerm = nearPower * near[power % 2];
    sums.at[power] = power == 0 ? nearTerm + far[0] : multiplyAdd(farPower, far[power % 2], nearTerm);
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
