// Batch normalization as one multiply-add for each value, and the ReLU that may follow it.
#pragma once
#include "kernel.h"

// A layer's `affine` array holds these as [4, channels]. Without a ReLU, the bounds are infinite.
typedef struct {
  Floats scale, shift, low, high;
} Normalizer;

INLINE Normalizer normalizerOf(const float *affine, int channels, int c) {
  return (Normalizer){load(affine + c), load(affine + channels + c), load(affine + 2 * channels + c),
                      load(affine + 3 * channels + c)};
}

// A NaN stays one.
INLINE Floats normalized(Normalizer by, Floats input) {
  Floats value = multiplyAdd(input, by.scale, by.shift);
  value = value < by.low ? by.low : value;
  return value > by.high ? by.high : value;
}

// The gradient that the ReLU lets through.
INLINE Floats passed(Normalizer by, Floats input, Floats gradient) {
  Floats value = multiplyAdd(input, by.scale, by.shift);
  return onlyWhere((value > by.low) & (value < by.high), gradient);
}
