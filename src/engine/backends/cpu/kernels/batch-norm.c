// Values are [rows, channels], with a row for each pixel of each sample. Sums over rows are in double precision.
// With `rectifies`, a ReLU follows, and what lies between the two is never stored.
#include "kernel.h"

// Rows that are taken together, so that the next channels find them in the cache.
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

INLINE Doubles widened(Floats values) { return __builtin_convertvector(values, Doubles); }

INLINE void clearSums(double *sums, double *products, int channels) {
  for (int c = 0; c < channels + SLACK; c++) sums[c] = products[c] = 0;
}

// Each channel's mean and biased variance.
KERNEL(measureBatch)(int rows, int channels, const float input[rows * channels], float mean[channels],
                     float variance[channels], SCRATCH double sums[channels + SLACK],
                     SCRATCH double squares[channels + SLACK]) {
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
  for (int c = 0; c < channels; c++) {
    double average = sums[c] / rows, spread = squares[c] / rows - average * average;
    mean[c] = average;
    variance[c] = spread < 0 ? 0 : spread;
  }
}

KERNEL(batchNormalize)(int rows, int channels, int rectifies, float epsilon, const float input[rows * channels],
                       const float mean[channels], const float variance[channels], const float gamma[channels],
                       const float beta[channels], float output[rows * channels]) {
  for (Index band = 0; band < rows; band += BAND) {
    for (int c = 0; c < channels; c += LANES) {
      Normalizer by = normalizerOf(c, mean, variance, gamma, beta, epsilon);
      for (Index row = band; row < least(band + BAND, rows); row++) {
        Floats value = normalized(by, load(input + row * channels + c));
        storeFirst(output + row * channels + c, rectifies ? onlyWhere(~(value < 0), value) : value, channels - c);
      }
    }
  }
}

// Adds to the gradients of gain and offset, and writes the input's. `isMeasured` says that the statistics are the batch's.
KERNEL(batchNormBackward)(int rows, int channels, int rectifies, int isMeasured, float epsilon,
                          const float input[rows * channels], const float mean[channels],
                          const float variance[channels], const float gamma[channels], const float beta[channels],
                          const float gradient[rows * channels], OPTIONAL float gammaSums[channels],
                          OPTIONAL float betaSums[channels], OPTIONAL float result[rows * channels],
                          SCRATCH double sums[channels + SLACK], SCRATCH double products[channels + SLACK],
                          SCRATCH float throughMean[channels], SCRATCH float throughVariance[channels]) {
  clearSums(sums, products, channels);
  for (Index band = 0; band < rows; band += BAND) {
    for (int c = 0; c < channels; c += LANES) {
      Normalizer by = normalizerOf(c, mean, variance, gamma, beta, epsilon);
      Doubles sum = *(Doubles *)(sums + c), product = *(Doubles *)(products + c);
      for (Index row = band; row < least(band + BAND, rows); row++) {
        Floats value = load(input + row * channels + c), slope = load(gradient + row * channels + c);
        if (rectifies) slope = onlyWhere(normalized(by, value) > 0, slope);
        sum += widened(slope);
        product += widened(slope) * widened(value);
      }
      *(Doubles *)(sums + c) = sum;
      *(Doubles *)(products + c) = product;
    }
  }
  for (int c = 0; c < channels; c++) {
    double inverseDeviation = 1 / __builtin_sqrt(variance[c] + epsilon);
    double gammaSum = (products[c] - sums[c] * mean[c]) * inverseDeviation;
    if (gammaSums) gammaSums[c] += (float)gammaSum;
    if (betaSums) betaSums[c] += (float)sums[c];
    throughMean[c] = isMeasured ? sums[c] / rows : 0;
    throughVariance[c] = isMeasured ? gammaSum * inverseDeviation / rows : 0;
  }
  for (Index band = 0; result && band < rows; band += BAND) {
    for (int c = 0; c < channels; c += LANES) {
      Normalizer by = normalizerOf(c, mean, variance, gamma, beta, epsilon);
      Floats byMean = load(throughMean + c), byVariance = load(throughVariance + c);
      for (Index row = band; row < least(band + BAND, rows); row++) {
        Floats value = load(input + row * channels + c), slope = load(gradient + row * channels + c);
        if (rectifies) slope = onlyWhere(normalized(by, value) > 0, slope);
        slope -= byMean + byVariance * (value - by.mean);
        storeFirst(result + row * channels + c, by.scale * slope, channels - c);
      }
    }
  }
}
