// The rules of recipe/optimizers.ts, under its names.
#include "kernel.h"

// A dead unit's moments would decay into denormal numbers, which are many times slower, and stay there.
INLINE Floats flushTiny(Floats values) { return onlyWhere(~(__builtin_elementwise_abs(values) < 1e-30f), values); }

KERNEL(adamw)(int count, float weights[count], const float gradient[count], float firstMoment[count],
              float secondMoment[count], float beta1, float oneMinusBeta1, float beta2, float oneMinusBeta2, float epsilon,
              float decayFactor, float stepSize, float secondMomentCorrection) {
  for (int i = 0; i < count; i += LANES) {
    Floats slope = load(gradient + i);
    Floats first = flushTiny(load(firstMoment + i) * beta1 + slope * oneMinusBeta1);
    Floats second = flushTiny(load(secondMoment + i) * beta2 + slope * slope * oneMinusBeta2);
    Floats change = first * stepSize / (__builtin_elementwise_sqrt(second * secondMomentCorrection) + epsilon);
    storeFirst(firstMoment + i, first, count - i);
    storeFirst(secondMoment + i, second, count - i);
    storeFirst(weights + i, load(weights + i) * decayFactor - change, count - i);
  }
}

KERNEL(sgd)(int count, float weights[count], const float gradient[count], float firstMoment[count], float momentum,
            float decay, float rate) {
  for (int i = 0; i < count; i += LANES) {
    Floats weight = load(weights + i);
    Floats velocity = flushTiny(load(gradient + i) + weight * decay + load(firstMoment + i) * momentum);
    storeFirst(firstMoment + i, velocity, count - i);
    storeFirst(weights + i, weight - velocity * rate, count - i);
  }
}
