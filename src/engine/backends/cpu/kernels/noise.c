// Random numbers. `keys` holds each sample's stream, as core/random.ts defines it.
#include "functions.h"

INLINE Floats uniform(unsigned key, Ints index) {
  Bits bits = key + (__builtin_convertvector(index, Bits) + 1) * 0x9e3779b9;
  bits = (bits ^ (bits >> 16)) * 0x85ebca6b;
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35;
  return __builtin_convertvector(__builtin_convertvector((bits ^ (bits >> 16)) >> 8, Ints), Floats) * 0x1p-24f;
}

// The cosine of 0 to 1 whole turns, as the Taylor series of a sine within a quarter turn.
INLINE Floats cosineOfTurns(Floats turns) {
  Floats angle = 6.28318531f * (magnitude(turns - 0.5f) - 0.25f), series = 1;
  UNROLLED for (int n = 13; n > 1; n -= 2) series = multiplyAdd(series, angle * angle * (-1.f / (n * (n - 1))), 1);
  return angle * series;
}

INLINE Floats normal(unsigned key, Ints index) {
  return squareRoot(-2 * logarithm(1 - uniform(key, 2 * index))) * cosineOfTurns(uniform(key, 2 * index + 1));
}

KERNEL(drawNoise)(int samples, int size, int isNormal, const int keys[samples], float output[samples * size]) {
  for (int sample = 0; sample < samples; sample++, output += size) {
    for (int i = 0; i < size; i += LANES) {
      Ints index = laneNumbers() + i;
      storeFirst(output + i, isNormal ? normal(keys[sample], index) : uniform(keys[sample], index), size - i);
    }
  }
}

// The same call masks the gradient.
KERNEL(dropOut)(int samples, int size, float rate, const int keys[samples], const float input[samples * size],
                float output[samples * size]) {
  float scale = 1 / (1 - rate);
  for (int sample = 0; sample < samples; sample++, input += size, output += size) {
    for (int i = 0; i < size; i += LANES) {
      Ints isKept = uniform(keys[sample], laneNumbers() + i) >= rate;
      storeFirst(output + i, onlyWhere(isKept, load(input + i) * scale), size - i);
    }
  }
}
