#include "kernel.h"

static const double LN2 = 0.6931471805599453;

// For x <= 0. The relative error is at most 1e-13.
static double exponential(double x) {
  if (!(x > -700)) return x < 0 ? 0 : x;
  int twos = (int)(x / LN2 - 0.5);
  double rest = x - twos * LN2, series = 1;
  UNROLLED for (int n = 12; n > 0; n--) series = 1 + series * (rest * (1.0 / n));
  return series * __builtin_bit_cast(double, (long long)(twos + 1023) << 52);
}

// For x from 1 to the number of classes.
static double logarithm(double x) {
  int twos = 0;
  for (; x > 1.4; x /= 2) twos++;
  double ratio = (x - 1) / (x + 1), series = 0;
  UNROLLED for (int n = 19; n > 0; n -= 2) series = 1.0 / n + series * (ratio * ratio);
  return twos * LN2 + 2 * ratio * series;
}

// Writes each sample's cross-entropy, before and after weighting, and `weight` times the weighted one's gradient. The
// targets are `given`, or else the smoothed labels. `classWeights` is [label, class].
KERNEL(crossEntropy)(int samples, int classes, double smoothing, double weight, const float logits[samples * classes],
                     const int labels[samples], OPTIONAL const float given[samples * classes],
                     OPTIONAL const double classWeights[classes * classes], OPTIONAL const float sampleWeights[samples],
                     float plainLosses[samples], double losses[samples], float gradient[samples * classes],
                     SCRATCH double targets[classes], SCRATCH double odds[classes]) {
  REQUIRES(classes > 0);
  for (int sample = 0; sample < samples; sample++, logits += classes, gradient += classes) {
    double largest = logits[0], sum = 0, plain = 0, loss = 0, mass = 0;
    for (int c = 1; c < classes; c++) largest = logits[c] > largest ? logits[c] : largest;
    for (int c = 0; c < classes; c++) sum += odds[c] = exponential(logits[c] - largest);
    double logSum = logarithm(sum);
    for (int c = 0; c < classes; c++) {
      targets[c] = given ? given[sample * classes + c] : smoothing / classes + (c == labels[sample] ? 1 - smoothing : 0);
      plain -= targets[c] * (logits[c] - largest - logSum);
      if (classWeights) targets[c] *= classWeights[labels[sample] * classes + c];
      if (sampleWeights) targets[c] *= sampleWeights[sample];
      mass += targets[c];
    }
    if (!given && !classWeights && !sampleWeights) mass = 1;
    for (int c = 0; c < classes; c++) {
      double slope = (mass * odds[c] / sum - targets[c]) * weight;
      loss -= targets[c] * (logits[c] - largest - logSum);
      // Denormal numbers are many times slower, so they are kept out of the backward pass.
      gradient[c] = __builtin_fabs(slope) < 1e-20 ? 0 : slope;
    }
    plainLosses[sample] = plain;
    losses[sample] = loss;
  }
}
