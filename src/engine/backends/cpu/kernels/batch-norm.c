// Values are [rows, channels], with a row for each pixel of each sample. Sums over rows are in double precision.
// The kernels see one chunk of the batch. The caller adds up the chunks' `totals`, which are [2, channels].
// With `rectifies`, a ReLU with the maximum `limit` follows, and the values between the two are never stored.
#include "functions.h"

// The number of rows processed together, so that the next channels find those rows in the cache.
enum { BAND = 32 };

typedef struct {
  Floats mean, scale, beta;
} Normalizer;

INLINE Normalizer normalizerOf(int c, const float *mean, const float *variance, const float *gamma, const float *beta,
                               float epsilon) {
  Floats scale = load(gamma + c) / __builtin_elementwise_sqrt(load(variance + c) + epsilon);
  return (Normalizer){load(mean + c), scale, load(beta + c)};
}

INLINE Floats normalized(Normalizer by, Floats input) { return (input - by.mean) * by.scale + by.beta; }

INLINE Ints passes(Floats value, float limit) { return (value > 0) & (value < limit); }

INLINE Doubles widened(Floats values) { return __builtin_convertvector(values, Doubles); }

INLINE void clearSums(double *sums, double *products, int channels) {
  for (int c = 0; c < channels + SLACK; c++) sums[c] = products[c] = 0;
}

// Each channel's sum, and sum of squares.
KERNEL(sumMoments)(int rows, int channels, const float input[rows * channels], double totals[2 * channels],
                   SCRATCH double sums[channels + SLACK], SCRATCH double squares[channels + SLACK]) {
  clearSums(sums, squares, channels);
  for (Index band = 0; band < rows; band += BAND) {
    for (int c = 0; c < channels; c += LANES) {
      Doubles sum = *(Doubles *)(sums + c), square = *(Doubles *)(squares + c);
      for (Index row = band; row < least(band + BAND, rows); row++) {
        Doubles value = widened(load(input + row * channels + c));
        sum += value;
        square += value * value;
      }
      *(Doubles *)(sums + c) = sum;
      *(Doubles *)(squares + c) = square;
    }
  }
  for (int c = 0; c < channels; c++) totals[c] = sums[c], totals[channels + c] = squares[c];
}

// Each channel's mean and biased variance, from the whole batch's moments.
KERNEL(batchStatistics)(int batchRows, int channels, const double totals[2 * channels], float mean[channels],
                        float variance[channels]) {
  for (int c = 0; c < channels; c++) {
    double average = totals[c] / batchRows, spread = totals[channels + c] / batchRows - average * average;
    mean[c] = average;
    variance[c] = spread < 0 ? 0 : spread;
  }
}

KERNEL(batchNormalize)(int rows, int channels, int rectifies, float limit, float epsilon, const float input[rows * channels],
                       const float mean[channels], const float variance[channels], const float gamma[channels],
                       const float beta[channels], float output[rows * channels]) {
  for (Index band = 0; band < rows; band += BAND) {
    for (int c = 0; c < channels; c += LANES) {
      Normalizer by = normalizerOf(c, mean, variance, gamma, beta, epsilon);
      for (Index row = band; row < least(band + BAND, rows); row++) {
        Floats value = normalized(by, load(input + row * channels + c));
        storeFirst(output + row * channels + c, rectifies ? clampedTo(value, limit) : value, channels - c);
      }
    }
  }
}

// The gradients of beta and gamma. They are written to `totals`, and added to the sums of whichever of the two is
// trained.
KERNEL(batchNormSums)(int rows, int channels, int rectifies, float limit, float epsilon, const float input[rows * channels],
                      const float mean[channels], const float variance[channels], const float gamma[channels],
                      const float beta[channels], const float gradient[rows * channels], double totals[2 * channels],
                      OPTIONAL float gammaSums[channels], OPTIONAL float betaSums[channels],
                      SCRATCH double sums[channels + SLACK], SCRATCH double products[channels + SLACK]) {
  clearSums(sums, products, channels);
  for (Index band = 0; band < rows; band += BAND) {
    for (int c = 0; c < channels; c += LANES) {
      Normalizer by = normalizerOf(c, mean, variance, gamma, beta, epsilon);
      Doubles sum = *(Doubles *)(sums + c), product = *(Doubles *)(products + c);
      for (Index row = band; row < least(band + BAND, rows); row++) {
        Floats value = load(input + row * channels + c), slope = load(gradient + row * channels + c);
        if (rectifies) slope = onlyWhere(passes(normalized(by, value), limit), slope);
        sum += widened(slope);
        product += widened(slope) * widened(value);
      }
      *(Doubles *)(sums + c) = sum;
      *(Doubles *)(products + c) = product;
    }
  }
  for (int c = 0; c < channels; c++) {
    totals[c] = sums[c];
    totals[channels + c] = (products[c] - sums[c] * mean[c]) / __builtin_sqrt(variance[c] + epsilon);
    if (betaSums) betaSums[c] += (float)totals[c];
    if (gammaSums) gammaSums[c] += (float)totals[channels + c];
  }
}

// The input's gradient. With the whole batch's `totals`, it also flows through the batch's statistics.
KERNEL(batchNormBackward)(int rows, int batchRows, int channels, int rectifies, float limit, float epsilon,
                          const float input[rows * channels], const float mean[channels],
                          const float variance[channels], const float gamma[channels], const float beta[channels],
                          const float gradient[rows * channels], OPTIONAL const double totals[2 * channels],
                          float result[rows * channels], SCRATCH float throughMean[channels],
                          SCRATCH float throughVariance[channels]) {
  for (int c = 0; c < channels; c++) {
    throughMean[c] = totals ? totals[c] / batchRows : 0;
    throughVariance[c] = totals ? totals[channels + c] / __builtin_sqrt(variance[c] + epsilon) / batchRows : 0;
  }
  for (Index band = 0; band < rows; band += BAND) {
    for (int c = 0; c < channels; c += LANES) {
      Normalizer by = normalizerOf(c, mean, variance, gamma, beta, epsilon);
      Floats byMean = load(throughMean + c), byVariance = load(throughVariance + c);
      for (Index row = band; row < least(band + BAND, rows); row++) {
        Floats value = load(input + row * channels + c), slope = load(gradient + row * channels + c);
        if (rectifies) slope = onlyWhere(passes(normalized(by, value), limit), slope);
        slope -= byMean + byVariance * (value - by.mean);
        storeFirst(result + row * channels + c, by.scale * slope, channels - c);
      }
    }
  }
}
