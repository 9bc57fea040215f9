// Weight penalties, masks and constraints: see graph/weights.ts.
#include "functions.h"

// Adds the penalty's gradient to `sums`. penalties[n] gets the penalty of weights n, n + SLACK, n + 2 * SLACK and so on.
KERNEL(penalize)(int count, float l1, float l2, const float weights[count], OPTIONAL float sums[count],
                 double penalties[SLACK]) {
  Doubles totals[SLACK / LANES] = {};
  for (int first = 0; first < count; first += SLACK) {
    UNROLLED for (int v = 0, i = first; v < SLACK / LANES; v++, i += LANES) {
      if (i >= count) continue;
      Floats weight = onlyWhere(laneNumbers() < count - i, load(weights + i));
      Floats sign = onlyWhere(weight > 0, 1) - onlyWhere(weight < 0, 1);
      totals[v] += __builtin_convertvector(l1 * magnitude(weight) + l2 * square(weight), Doubles);
      if (sums) storeFirst(sums + i, load(sums + i) + (l1 * sign + 2 * l2 * weight), count - i);
    }
  }
  UNROLLED for (int v = 0; v < SLACK / LANES; v++) *(Doubles *)(penalties + v * LANES) = totals[v];
}

// `mask` has all bits set for a weight that is kept, and none for the others.
KERNEL(applyMask)(int count, const int mask[count], float weights[count]) {
  for (int i = 0; i < count; i += LANES) storeFirst(weights + i, onlyWhere(*(const Ints *)(mask + i), load(weights + i)), count - i);
}

KERNEL(zeroNegatives)(int count, float weights[count]) {
  for (int i = 0; i < count; i += LANES) storeFirst(weights + i, onlyWhere(~(load(weights + i) < 0), load(weights + i)), count - i);
}

KERNEL(limitNorms)(int outer, int length, int inner, float min, float max, float rate, float epsilon,
                   float weights[outer * length * inner], SCRATCH float scales[inner]) {
  for (int block = 0; block < outer; block++, weights += length * inner) {
    fillFloats(scales, 0, inner);
    for (Index row = 0; row < length; row++) {
      for (int i = 0; i < inner; i += LANES) store(scales + i, load(scales + i) + square(load(weights + row * inner + i)));
    }
    for (int i = 0; i < inner; i += LANES) {
      Floats norm = squareRoot(load(scales + i)), limited = norm < min ? (Floats)min : norm > max ? (Floats)max : norm;
      store(scales + i, (rate * limited + (1 - rate) * norm) / (epsilon + norm));
    }
    for (Index row = 0; row < length; row++) {
      float *to = weights + row * inner;
      for (int i = 0; i < inner; i += LANES) storeFirst(to + i, load(to + i) * load(scales + i), inner - i);
    }
  }
}
