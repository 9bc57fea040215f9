// The functions that activations and optimizers may call. cuda/kernels/common.cuh has the same ones.
#pragma once
#include "kernel.h"

INLINE Floats squareRoot(Floats x) { return __builtin_elementwise_sqrt(x); }

// A dead unit's moments would decay into denormal numbers, which are many times slower, and stay there.
INLINE Floats flushTiny(Floats x) { return onlyWhere(~(__builtin_elementwise_abs(x) < 1e-30f), x); }

// Accurate to 2 ulp. It saturates before the result would be infinite or denormal.
INLINE Floats exponential(Floats x) {
  x = x < -80.f ? (Floats)-80.f : x;
  x = x > 80.f ? (Floats)80.f : x;
  // Adding this constant rounds to an integer, which ends up in the low bits.
  const float rounder = 0x1.8p23f, log2e = 1.44269504f, ln2High = 0.693359375f, ln2Low = -2.12194440e-4f;
  Floats shifted = multiplyAdd(x, log2e, rounder), twos = shifted - rounder;
  Floats rest = multiplyAdd(twos, -ln2Low, multiplyAdd(twos, -ln2High, x)), series = 1.f / 5040;
  UNROLLED for (int n = 6, factorial = 720; n >= 0; factorial /= most(n--, 1)) series = multiplyAdd(series, rest, 1.f / factorial);
  return series * floatsOf((bitsOf(shifted) + 127) << 23);
}

INLINE Floats magnitude(Floats x) { return __builtin_elementwise_abs(x); }
INLINE Floats square(Floats x) { return x * x; }
INLINE Floats logistic(Floats x) { return 1 / (1 + exponential(-x)); }

// To between 0 and `limit`. A NaN stays one.
INLINE Floats clampedTo(Floats x, float limit) {
  x = x < 0 ? (Floats)0 : x;
  return x > limit ? (Floats)limit : x;
}

// For x from -0.3 to 1, by the series of 2 atanh(s).
INLINE Floats logOfOnePlus(Floats x) {
  Floats s = x / (2 + x), series = 0;
  UNROLLED for (int n = 15; n > 0; n -= 2) series = multiplyAdd(series, s * s, 2.f / n);
  return s * series;
}

INLINE Floats softplus(Floats x) { return onlyWhere(x > 0, x) + logOfOnePlus(exponential(-magnitude(x))); }

INLINE Floats normalDensity(Floats x) { return 0.39894228f * onlyWhere(x * x < 144.f, exponential(-0.5f * x * x)); }

// Abramowitz and Stegun's formula 26.2.17, within 7.5e-8.
INLINE Floats normalCdf(Floats x) {
  Floats t = 1 / multiplyAdd(magnitude(x), 0.2316419f, 1);
  const float coefficients[] = {-1.821255978f, 1.781477937f, -0.356563782f, 0.31938153f};
  Floats series = 1.330274429f;
  UNROLLED for (int n = 0; n < 4; n++) series = multiplyAdd(series, t, coefficients[n]);
  Floats tail = normalDensity(x) * (t * series);
  return x > 0 ? 1 - tail : tail;
}

// Near 0 the closed form loses precision to cancellation, so a series is used there.
INLINE Floats hyperbolicTangent(Floats x) {
  Floats x2 = x * x;
  Floats near = x * (1 + x2 * (-1.f / 3 + x2 * (2.f / 15 + x2 * (-17.f / 315 + x2 * (62.f / 2835)))));
  return x2 < 0.0625f ? near : 1 - 2 / (exponential(2 * x) + 1);
}

// For a positive, normal x.
INLINE Floats logarithm(Floats x) {
  // x = 2^twos * rest, with the rest between sqrt(1/2) and sqrt(2).
  Ints twos = (bitsOf(x) - 0x3f3504f3) >> 23;
  Floats rest = floatsOf(bitsOf(x) - (twos << 23));
  return multiplyAdd(__builtin_convertvector(twos, Floats), 0.693147181f, logOfOnePlus(rest - 1));
}
