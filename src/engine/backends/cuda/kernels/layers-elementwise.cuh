// The layer-by-layer kernels that give each thread one element, or each warp or block one sample.
// Grids are sized for the largest share, so threads beyond this step's share do nothing.
#pragma once
#include "geometry.cuh"
#include "samples.cuh"

constexpr int ELEMENT_THREADS = 256;

INLINE int elementIndex() { return blockIdx.x * ELEMENT_THREADS + threadIdx.x; }

KERNEL(ELEMENT_THREADS) prepareImages(const Step* step, Feed feed, float* inputs) {
  if (blockIdx.x >= step->count) return;
  const int height = feed.height, width = feed.width, channels = feed.channels;
  float* input = inputs + blockIdx.x * height * width * channels;
  const auto take = [&](int y, int x, int channel, float value) { input[(y * width + x) * channels + channel] = value; };
  prepareImage(feed, *step, blockIdx.x, height, width, channels, take);
}

KERNEL(ELEMENT_THREADS)
scoreLogits(const Step* step, Feed feed, int classes, const float* logits, float* gradient, BatchStats* batchStats) {
  const int sample = elementIndex() / WARP;
  if (sample >= step->count) return;
  const auto take = [&](int logit, float value) { gradient[sample * classes + logit] = value; };
  logits += sample * classes;
  const BatchStats stats = crossEntropy(logits, classes, feed.targetOf(*step, sample, classes), feed, *step, sample, take);
  if (threadIdx.x % WARP == 0) batchStats[sample] = stats;
}

// See `random` in graph/ops/noise.ts.
KERNEL(ELEMENT_THREADS) drawNoise(const Step* step, Feed feed, Divisor size, unsigned purpose, int isNormal, float* out) {
  const int i = elementIndex();
  int sample = i;
  const int element = size.peel(sample);
  if (sample >= step->count) return;
  const unsigned key = sampleKey(feed.seed, purpose, step->epoch, feed.keyOf(*step, sample));
  if (isNormal) out[i] = sqrtf(-2 * logf(1 - uniform(key, 2 * element))) * cospif(2 * uniform(key, 2 * element + 1));
  else out[i] = uniform(key, element);
}

// For each sample, `product` [rows, columns] = `left` [rows, depth] times `right` [depth, columns].
KERNEL(ELEMENT_THREADS)
multiplyMatrices(const Step* step, Divisor rows, int depth, Divisor columns, const float* __restrict__ left,
                 const float* __restrict__ right, float* product) {
  int row = elementIndex();
  const int column = columns.peel(row), sample = rows.divide(row);
  if (sample >= step->count) return;
  right += sample * depth * columns.value + column;
  float sum = 0;
#pragma unroll 4
  for (int k = 0; k < depth; k++) sum += left[row * depth + k] * right[k * columns.value];
  product[elementIndex()] = sum;
}

// The same mask serves both directions.
KERNEL(ELEMENT_THREADS)
dropOut(const Step* step, Feed feed, Divisor size, unsigned purpose, float rate, const float* from, float* to) {
  const int i = elementIndex();
  int sample = i;
  const int element = size.peel(sample);
  if (sample >= step->count) return;
  const unsigned key = sampleKey(feed.seed, purpose, step->epoch, feed.keyOf(*step, sample));
  to[i] = from[i] * dropoutGain(key, element, rate);
}

// Finishes a dense layer whose inputs were split between blocks. `parts` is [split][sample][channel].
KERNEL(ELEMENT_THREADS)
sumDenseParts(const Step* step, int channels, int splits, const float* parts, const float* bias, float* out) {
  const int i = elementIndex(), size = step->count * channels;
  if (i >= size) return;
  float sum = bias ? bias[i % channels] : 0;
#pragma unroll 4
  for (int split = 0; split < splits; split++) sum += parts[split * size + i];
  out[i] = sum;
}

// The part of an output pixel's window that lies inside the input.
struct Covered {
  int top, bottom, left, right;

  INLINE Covered(const Geometry& g, int outY, int outX)
      : top(max(g.topOf(outY), 0)),
        bottom(min(g.topOf(outY) + g.windowHeight, g.in.height.value)),
        left(max(g.leftOf(outX), 0)),
        right(min(g.leftOf(outX) + g.windowWidth.value, g.in.width.value)) {}

  INLINE int area() const { return (bottom - top) * (right - left); }
};

// With `winners`, it takes the maximum and records its index in the input. Otherwise it takes the average.
KERNEL(ELEMENT_THREADS)
poolForward(const Step* step, Geometry g, const float* __restrict__ in, float* out, int* winners) {
  const int i = elementIndex();
  int pixel = i;
  const int channel = g.out.channels.peel(pixel);
  const Pixel at = g.out.locate(pixel);
  if (at.sample >= step->count) return;
  const Covered covered(g, at.y, at.x);
  int winner = -1;
  float best = 0, sum = 0;
#pragma unroll 1
  for (int y = covered.top; y < covered.bottom; y++) {
#pragma unroll 2
    for (int x = covered.left; x < covered.right; x++) {
      const int index = g.in.indexOf(at.sample, y, x, channel);
      const float value = in[index];
      if (winner < 0 || value > best) best = value, winner = index;
      sum += value;
    }
  }
  out[i] = winners ? best : sum / covered.area();
  if (winners) winners[i] = winner;
}

// Each input gathers from the windows that cover it, so no two threads add to one place.
KERNEL(ELEMENT_THREADS)
poolBackward(const Step* step, Geometry g, const float* __restrict__ outGradient, const int* __restrict__ winners,
             float* inGradient) {
  const int i = elementIndex();
  int pixel = i;
  const int channel = g.in.channels.peel(pixel);
  const Pixel at = g.in.locate(pixel);
  if (at.sample >= step->count) return;
  const int lastY = min(g.strideY.divide(at.y + g.padTop), g.out.height.value - 1);
  const int lastX = min(g.strideX.divide(at.x + g.padLeft), g.out.width.value - 1);
  float sum = 0;
#pragma unroll 1
  for (int y = lastY; y >= 0 && g.topOf(y) + g.windowHeight > at.y; y--) {
#pragma unroll 1
    for (int x = lastX; x >= 0 && g.leftOf(x) + g.windowWidth.value > at.x; x--) {
      const int index = g.out.indexOf(at.sample, y, x, channel);
      const float gradient = outGradient[index];
      if (winners) sum += winners[index] == i ? gradient : 0;
      else sum += gradient / Covered(g, y, x).area();
    }
  }
  inGradient[i] = sum;
}
