#include "kernel.h"

enum Activation { Relu, Gelu, Tanh, Sigmoid };

// Within two units of the last place. It saturates before the result would be infinite or denormal.
INLINE Floats exponential(Floats x) {
  x = x < -80.f ? (Floats)-80.f : x;
  x = x > 80.f ? (Floats)80.f : x;
  // Adding this rounds to a whole number, which is then in the last bits.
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

// Near 0 the quotient would cancel, so a series takes over.
INLINE Floats hyperbolicTangent(Floats x) {
  Floats square = x * x;
  Floats near = x * (1 + square * (-1.f / 3 + square * (2.f / 15 + square * (-17.f / 315 + square * (62.f / 2835)))));
  return square < 0.0625f ? near : 1 - 2 / (exponential(2 * x) + 1);
}

KERNEL(activate)(int kind, int count, const float input[count], float output[count]) {
  for (int i = 0; i < count; i += LANES) {
    Floats x = load(input + i), y;
    if (kind == Relu) y = onlyWhere(~(x < 0), x);
    else if (kind == Gelu) y = x * normalCdf(x);
    else y = kind == Tanh ? hyperbolicTangent(x) : 1 / (1 + exponential(-x));
    storeFirst(output + i, y, count - i);
  }
}

KERNEL(activateBackward)(int kind, int count, const float input[count], const float output[count],
                         const float gradient[count], float result[count]) {
  for (int i = 0; i < count; i += LANES) {
    Floats y = load(output + i), slope = load(gradient + i);
    if (kind == Relu) slope = onlyWhere(y > 0, slope);
    else if (kind == Gelu) slope *= normalCdf(load(input + i)) + load(input + i) * normalDensity(load(input + i));
    else slope *= kind == Tanh ? 1 - y * y : y * (1 - y);
    storeFirst(result + i, slope, count - i);
  }
}

// `uniform` of core/random.ts, for a vector of indices.
INLINE Floats uniform(unsigned key, Ints index) {
  Bits bits = key + (__builtin_convertvector(index, Bits) + 1) * 0x9e3779b9;
  bits = (bits ^ (bits >> 16)) * 0x85ebca6b;
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35;
  return __builtin_convertvector(__builtin_convertvector((bits ^ (bits >> 16)) >> 8, Ints), Floats) * 0x1p-24f;
}

// `keys` has each sample's random stream. The same call masks the gradient.
KERNEL(dropOut)(int samples, int size, float rate, const int keys[samples], const float input[samples * size],
                float output[samples * size]) {
  float gain = 1 / (1 - rate);
  for (int sample = 0; sample < samples; sample++, input += size, output += size) {
    for (int i = 0; i < size; i += LANES) {
      Ints isKept = uniform(keys[sample], laneNumbers() + i) >= rate;
      storeFirst(output + i, onlyWhere(isKept, load(input + i) * gain), size - i);
    }
  }
}
