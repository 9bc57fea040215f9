// Values are [rows, channels], with a row for each pixel of each sample. The kernels see one chunk of the batch, and the
// caller adds up the chunks' `totals`, which are [2, channels].
#include "normalizer.h"

// Rows that are taken together, so that the next channels find them in the cache. A band's sums are floats, and the bands'
// are added in double precision.
enum { BAND = 16 };

// Runs the statement that follows for each band of rows, from `band` to before `end`, and each vector of channels from `c`.
#define EACH_BAND                                                                \
  for (Index band = 0, end; end = least(band + BAND, rows), band < rows; band = end) \
    for (int c = 0; c < channels; c += LANES)

INLINE Doubles widened(Floats values) { return __builtin_convertvector(values, Doubles); }

INLINE void clearSums(double *first, double *second, int channels) {
  for (int c = 0; c < channels + SLACK; c++) first[c] = second[c] = 0;
}

// Each channel's sum, and sum of squares.
KERNEL(sumMoments)(int rows, int channels, const float input[rows * channels], double totals[2 * channels],
                   SCRATCH double sums[channels + SLACK], SCRATCH double squares[channels + SLACK]) {
  clearSums(sums, squares, channels);
  EACH_BAND {
    // The sums are taken about the band's first value, so that a large mean does not swamp a small variance.
    Floats pivot = load(input + band * channels + c), sum = 0, square = 0;
    for (Index row = band + 1; row < end; row++) {
      Floats distance = load(input + row * channels + c) - pivot;
      sum += distance;
      square = multiplyAdd(distance, distance, square);
    }
    Doubles total = widened(sum) + widened(pivot) * (double)(end - band);
    *(Doubles *)(sums + c) += total;
    *(Doubles *)(squares + c) += widened(square) + widened(pivot) * (widened(sum) + total);
  }
  for (int c = 0; c < channels; c++) totals[c] = sums[c], totals[channels + c] = squares[c];
}

// Fills `affine`. With the whole batch's `totals`, it first writes the batch's mean and biased variance. A `limit` above
// zero is the maximum of a ReLU.
KERNEL(prepareNormalizer)(int batchRows, int channels, float epsilon, float limit,
                          OPTIONAL const double totals[2 * channels], float mean[channels], float variance[channels],
                          const float gamma[channels], const float beta[channels], float affine[4 * channels]) {
  for (int c = 0; totals && c < channels; c++) {
    double average = totals[c] / batchRows, spread = totals[channels + c] / batchRows - average * average;
    mean[c] = average;
    variance[c] = spread < 0 ? 0 : spread;
  }
  for (int c = 0; c < channels; c++) {
    affine[c] = gamma[c] / __builtin_sqrtf(variance[c] + epsilon);
    affine[channels + c] = beta[c] - (double)mean[c] * affine[c];
    affine[2 * channels + c] = limit > 0 ? 0 : -__builtin_inff();
    affine[3 * channels + c] = limit > 0 ? limit : __builtin_inff();
  }
}

KERNEL(batchNormalize)(int rows, int channels, const float input[rows * channels], const float affine[4 * channels],
                       float output[rows * channels]) {
  EACH_BAND {
    Normalizer by = normalizerOf(affine, channels, c);
    for (Index at = band * channels + c; at < end * channels; at += channels) {
      storeFirst(output + at, normalized(by, load(input + at)), channels - c);
    }
  }
}

// For a 2 x 2 max-pool after the normalization: the input that will give each maximum, which gamma's sign alone decides.
KERNEL(poolExtremes)(int samples, int height, int width, int channels, const float gamma[channels],
                     const float input[samples * height * width * channels],
                     float extremes[samples * (height >> 1) * (width >> 1) * channels]) {
  Index below = width * channels;
  for (Index sample = 0; sample < samples; sample++, input += height * below) {
    for (int y = 0; y + 1 < height; y += 2) {
      for (int x = 0; x + 1 < width; x += 2, extremes += channels) {
        for (int c = 0; c < channels; c += LANES) {
          const float *corner = input + y * below + x * channels + c;
          Floats sign = onlyWhere(load(gamma + c) > 0, 1) - onlyWhere(load(gamma + c) < 0, 1), best = load(corner);
          UNROLLED for (int at = 1; at < 4; at++) {
            Floats value = load(corner + at / 2 * below + at % 2 * channels);
            best = value * sign > best * sign ? value : best;
          }
          storeFirst(extremes + c, best, channels - c);
        }
      }
    }
  }
}

// The gradients of beta and of gamma. They go to `totals`, and are added to the sums of those that train.
KERNEL(batchNormSums)(int rows, int channels, float epsilon, const float input[rows * channels],
                      const float mean[channels], const float variance[channels], const float affine[4 * channels],
                      const float gradient[rows * channels], double totals[2 * channels],
                      OPTIONAL float gammaSums[channels], OPTIONAL float betaSums[channels],
                      SCRATCH double sums[channels + SLACK], SCRATCH double products[channels + SLACK]) {
  clearSums(sums, products, channels);
  EACH_BAND {
    Normalizer by = normalizerOf(affine, channels, c);
    Floats centre = load(mean + c), sum = 0, product = 0;
    for (Index at = band * channels + c; at < end * channels; at += channels) {
      Floats value = load(input + at), slope = passed(by, value, load(gradient + at));
      sum += slope;
      product = multiplyAdd(slope, value - centre, product);
    }
    *(Doubles *)(sums + c) += widened(sum);
    *(Doubles *)(products + c) += widened(product);
  }
  for (int c = 0; c < channels; c++) {
    totals[c] = sums[c];
    totals[channels + c] = products[c] / __builtin_sqrt(variance[c] + epsilon);
    if (betaSums) betaSums[c] += (float)totals[c];
    if (gammaSums) gammaSums[c] += (float)totals[channels + c];
  }
}

// The gradient that reaches an input through the batch's statistics is `byInput * (input - mean) + constant`.
typedef struct {
  Normalizer by;
  Floats mean, byInput, constant;
} Backward;

INLINE Floats slopeOf(Backward it, Floats input, Floats gradient) {
  return multiplyAdd(gradient, it.by.scale, multiplyAdd(input - it.mean, it.byInput, it.constant));
}

// Two rows of the input's gradient from one of a pool's, or one odd last row, which has no `extremes`.
INLINE void unpoolRow(Backward it, int width, int channels, int count, const float *input, const float *extremes,
                      const float *gradient, float *result) {
  Index below = width * channels;
  int x = 0;
  for (; extremes && x + 1 < width; x += 2, extremes += channels, gradient += channels) {
    Floats best = load(extremes), left = passed(it.by, best, load(gradient));
    UNROLLED for (int at = 0; at < 4; at++) {
      // The first input that equals the extreme takes the gradient.
      Index place = at / 2 * below + (x + at % 2) * channels;
      Floats value = load(input + place);
      storeFirst(result + place, slopeOf(it, value, onlyWhere(value == best, left)), count);
      left = onlyWhere(value != best, left);
    }
  }
  for (Index row = 0; row < (extremes ? 2 : 1); row++) {
    for (Index at = row * below + x * channels; at < (row + 1) * below; at += channels) {
      storeFirst(result + at, slopeOf(it, load(input + at), 0), count);
    }
  }
}

// The input's gradient. `totals` are the whole batch's, and are absent if the statistics are frozen. With `extremes`,
// `gradient` is that of the pool's output, and has `gradientSize` floats for each sample.
KERNEL(batchNormBackward)(int samples, int height, int width, int channels, int batchRows, int gradientSize,
                          float epsilon, const float input[samples * height * width * channels],
                          const float mean[channels], const float variance[channels], const float affine[4 * channels],
                          const float gradient[samples * gradientSize],
                          OPTIONAL const float extremes[samples * gradientSize],
                          OPTIONAL const double totals[2 * channels], float result[samples * height * width * channels],
                          SCRATCH float byInput[channels], SCRATCH float constant[channels]) {
  REQUIRES(gradientSize == (extremes ? (height >> 1) * (width >> 1) : height * width) * channels);
  for (int c = 0; c < channels; c++) {
    constant[c] = totals ? -affine[c] * totals[c] / batchRows : 0;
    byInput[c] = totals ? -affine[c] * totals[channels + c] / __builtin_sqrt(variance[c] + epsilon) / batchRows : 0;
  }
#define BACKWARD (Backward){normalizerOf(affine, channels, c), load(mean + c), load(byInput + c), load(constant + c)}
  int rows = extremes ? 0 : samples * height * width;
  EACH_BAND {
    Backward it = BACKWARD;
    for (Index at = band * channels + c; at < end * channels; at += channels) {
      Floats value = load(input + at);
      storeFirst(result + at, slopeOf(it, value, passed(it.by, value, load(gradient + at))), channels - c);
    }
  }
  for (Index sample = 0; extremes && sample < samples; sample++) {
    for (int y = 0; y < height; y += 2) {
      Index from = (sample * height + y) * width * channels, pooled = sample * gradientSize + y / 2 * (width / 2) * channels;
      for (int c = 0; c < channels; c += LANES) {
        unpoolRow(BACKWARD, width, channels, channels - c, input + from + c, y + 1 < height ? extremes + pooled + c : 0,
                  gradient + pooled + c, result + from + c);
      }
    }
  }
}
