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
  Floats shifted = x * log2e + rounder, twos = shifted - rounder;
  Floats rest = x - twos * ln2High - twos * ln2Low, series = 1;
  UNROLLED for (int n = 7; n > 0; n--) series = 1 + series * (rest * (1.f / n));
  return series * floatsOf((bitsOf(shifted) + 127) << 23);
}

INLINE Floats normalDensity(Floats x) { return 0.39894228f * onlyWhere(x * x < 144.f, exponential(-0.5f * x * x)); }

// Abramowitz and Stegun's formula 26.2.17, within 7.5e-8.
INLINE Floats normalCdf(Floats x) {
  Floats t = 1 / (1 + 0.2316419f * __builtin_elementwise_abs(x));
  Floats series = t * (0.31938153f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
  Floats tail = normalDensity(x) * series;
  return x > 0 ? 1 - tail : tail;
}

// Near 0 the closed form loses precision to cancellation, so a series is used there.
INLINE Floats hyperbolicTangent(Floats x) {
  Floats square = x * x;
  Floats near = x * (1 + square * (-1.f / 3 + square * (2.f / 15 + square * (-17.f / 315 + square * (62.f / 2835)))));
  return square < 0.0625f ? near : 1 - 2 / (exponential(2 * x) + 1);
}
