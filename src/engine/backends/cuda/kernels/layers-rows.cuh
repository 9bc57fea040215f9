// Layer normalization and softmax. Values are [row][width], with `rows` rows for each sample, and a warp takes one row.
#pragma once
#include "layers-channels.cuh"
#include "layers-elementwise.cuh"

#define EACH_IN_ROW(i) _Pragma("unroll 1") for (int i = threadIdx.x % WARP; i < width; i += WARP)

// `moments` receives each row's mean and 1 / deviation. A null gamma or beta is absent.
KERNEL(ELEMENT_THREADS)
layerNormalize(const Step* step, int rows, int width, float epsilon, const float* in, const float* gamma,
               const float* beta, float* out, float* moments) {
  const int row = elementIndex() / WARP;
  if (row >= step->count * rows) return;
  in += row * width;
  float sum = 0, squares = 0;
  EACH_IN_ROW(i) sum += in[i];
  const float mean = warpSum(sum) / width;
  EACH_IN_ROW(i) squares += square(in[i] - mean);
  const float inverseDeviation = 1 / sqrtf(warpSum(squares) / width + epsilon);
  EACH_IN_ROW(i) out[row * width + i] = (in[i] - mean) * inverseDeviation * (gamma ? gamma[i] : 1) + (beta ? beta[i] : 0);
  if (threadIdx.x % WARP == 0) moments[2 * row] = mean, moments[2 * row + 1] = inverseDeviation;
}

KERNEL(ELEMENT_THREADS)
layerNormBackward(const Step* step, int rows, int width, const float* in, const float* gamma, const float* moments,
                  const float* outGradient, float* inGradient) {
  const int row = elementIndex() / WARP;
  if (row >= step->count * rows) return;
  const float mean = moments[2 * row], inverseDeviation = moments[2 * row + 1];
  const auto standard = [&](int i) { return (in[row * width + i] - mean) * inverseDeviation; };
  const auto slope = [&](int i) { return outGradient[row * width + i] * (gamma ? gamma[i] : 1); };
  float sum = 0, products = 0;
  EACH_IN_ROW(i) sum += slope(i), products += slope(i) * standard(i);
  const float throughMean = warpSum(sum) / width, throughVariance = warpSum(products) / width;
  EACH_IN_ROW(i) inGradient[row * width + i] = (slope(i) - throughMean - standard(i) * throughVariance) * inverseDeviation;
}

// The parts of beta's gradient (first) and of gamma's (second), on the grid of layers-channels.cuh.
KERNEL(CHANNEL_THREADS)
layerNormSums(const Step* step, int rows, int width, const float* in, const float* moments, const float* outGradient,
              float* parts) {
  const Column<1> column(width);
  const auto fetch = [&](int row) {
    const float slope = outGradient[column.indexOf(row)];
    return Floats<2>{{slope, slope * (in[column.indexOf(row)] - moments[2 * row]) * moments[2 * row + 1]}};
  };
  Floats<1> sums[2] = {};
  column.forEach<4>(step->count * rows, fetch, [&](const Floats<2>& terms) { sums[0][0] += terms[0], sums[1][0] += terms[1]; });
  column.savePart(sums, parts);
}

KERNEL(ELEMENT_THREADS) softmax(const Step* step, int rows, int width, int isLog, const float* in, float* out) {
  const int row = elementIndex() / WARP;
  if (row >= step->count * rows) return;
  in += row * width;
  float largest = in[0], sum = 0;
  EACH_IN_ROW(i) largest = fmaxf(largest, in[i]);
  UNROLL for (int distance = WARP / 2; distance > 0; distance /= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(ALL_LANES, largest, distance));
  }
  EACH_IN_ROW(i) sum += expf(in[i] - largest);
  sum = warpSum(sum);
  EACH_IN_ROW(i) out[row * width + i] = isLog ? in[i] - largest - logf(sum) : expf(in[i] - largest) / sum;
}

KERNEL(ELEMENT_THREADS)
softmaxBackward(const Step* step, int rows, int width, int isLog, const float* out, const float* outGradient,
                float* inGradient) {
  const int row = elementIndex() / WARP;
  if (row >= step->count * rows) return;
  out += row * width, outGradient += row * width, inGradient += row * width;
  float sum = 0;
  EACH_IN_ROW(i) sum += isLog ? outGradient[i] : outGradient[i] * out[i];
  sum = warpSum(sum);
  EACH_IN_ROW(i) inGradient[i] = isLog ? outGradient[i] - expf(out[i]) * sum : out[i] * (outGradient[i] - sum);
}
