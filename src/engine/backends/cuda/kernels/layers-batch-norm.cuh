// Batch normalization with the activation that follows it, and other sums over a channel.
//
// Values are [row][channel], with a row for each pixel of each sample. A block has WARP channels (by blockIdx.y) of
// one part of the rows (by blockIdx.x). One kernel leaves each part's sums, and every block of the next adds them up.
#pragma once
#include "samples.cuh"

constexpr int CHANNEL_THREADS = 512;
constexpr int CHANNEL_WARPS = CHANNEL_THREADS / WARP;

struct Pair {
  float first, second;
};

// A thread's channel and rows. Sums are kept as [part][first or second][channel], in whole vectors.
struct Column {
  int channel, channels, rows;

  INLINE Column(const Step* step, int pixels, int channels)
      : channel(blockIdx.y * WARP + threadIdx.x % WARP), channels(channels), rows(step->count * pixels) {}

  INLINE bool exists() const { return channel < channels; }
  INLINE bool leads() const { return exists() && threadIdx.x < WARP; }
  INLINE int pairStride() const { return roundUp(channels, 4); }

  // Calls `visit` with the index of each of this thread's values.
  template <class Visit>
  INLINE void forEach(Visit visit) const {
    const int each = exists() ? ceilDiv(rows, gridDim.x) : 0, end = min(rows, each * static_cast<int>(blockIdx.x + 1));
#pragma unroll 4
    for (int row = each * blockIdx.x + threadIdx.x / WARP; row < end; row += CHANNEL_WARPS) {
      visit(row * channels + channel);
    }
  }

  INLINE void savePart(Pair mine, float* parts) const {
    const Pair sums = sumOverWarps(mine);
    if (!leads()) return;
    parts[2 * blockIdx.x * pairStride() + channel] = sums.first;
    parts[(2 * blockIdx.x + 1) * pairStride() + channel] = sums.second;
  }

  INLINE Pair meanOfParts(const float* parts) const {
    Pair mine = {};
#pragma unroll 8
    for (int part = threadIdx.x / WARP; part < (exists() ? gridDim.x : 0); part += CHANNEL_WARPS) {
      mine.first += parts[2 * part * pairStride() + channel];
      mine.second += parts[(2 * part + 1) * pairStride() + channel];
    }
    const Pair sums = sumOverWarps(mine);
    return {sums.first / max(rows, 1), sums.second / max(rows, 1)};
  }

 private:
  // At most once a kernel, since no barrier guards a second use of its memory.
  static INLINE Pair sumOverWarps(Pair mine) {
    __shared__ Pair pairs[CHANNEL_WARPS][WARP];
    const int lane = threadIdx.x % WARP;
    pairs[threadIdx.x / WARP][lane] = mine;
    __syncthreads();
    Pair sums = {};
    UNROLL for (int warp = 0; warp < CHANNEL_WARPS; warp++) {
      sums.first += pairs[warp][lane].first;
      sums.second += pairs[warp][lane].second;
    }
    return sums;
  }
};

struct Normalization {
  const float* gain;  // null if the layer has none, as for the offset
  const float* offset;
  float* mean;  // the batch's, once normalizeForward has put them there, or else the moving statistics
  float* variance;
  int pixels, channels;
  float epsilon;
  int activation;
};

// One channel's function from input to output.
struct Normalizer {
  float mean, inverseDeviation, gain, offset;
  int activation;

  INLINE Normalizer(const Normalization& layer, int channel, float mean, float variance)
      : mean(mean),
        inverseDeviation(1 / sqrtf(variance + layer.epsilon)),
        gain(layer.gain ? layer.gain[channel] : 1),
        offset(layer.offset ? layer.offset[channel] : 0),
        activation(layer.activation) {}

  INLINE Normalizer(const Normalization& layer, int channel)
      : Normalizer(layer, channel, layer.mean[channel], layer.variance[channel]) {}

  INLINE float standardize(float x) const { return (x - mean) * inverseDeviation; }

  // Calls `visit(index, standardized input, output)` for each of a thread's values. ReLU has a loop of its own,
  // without branches, so that its loads overlap.
  template <class Visit>
  INLINE void forEach(const Column& column, const float* __restrict__ in, Visit visit) const {
    const auto visitAs = [&](int kind, int i) {
      const float standard = standardize(in[i]);
      visit(i, standard, activate(kind, fmaf(standard, gain, offset)));
    };
    if (activation == RELU) column.forEach([&](int i) { visitAs(RELU, i); });
    else column.forEach([&](int i) { visitAs(activation, i); });
  }
};

// A bias's gradient.
KERNEL(CHANNEL_THREADS) sumChannels(const Step* step, int pixels, int channels, const float* values, float* parts) {
  const Column column(step, pixels, channels);
  Pair sums = {};
  column.forEach([&](int i) { sums.first += values[i]; });
  column.savePart(sums, parts);
}

// Sums are taken about each channel's first value, so that a large mean does not swamp a small variance.
INLINE float pivotOf(const Column& column, const float* in) {
  return column.exists() && column.rows > 0 ? in[column.channel] : 0;
}

KERNEL(CHANNEL_THREADS) measureBatch(const Step* step, int pixels, int channels, const float* in, float* parts) {
  const Column column(step, pixels, channels);
  const float pivot = pivotOf(column, in);
  Pair sums = {};
  column.forEach([&](int i) {
    const float distance = in[i] - pivot;
    sums.first += distance;
    sums.second += distance * distance;
  });
  column.savePart(sums, parts);
}

// With measureBatch's `parts` it uses the batch's statistics, and reports them weighted by this rank's share.
KERNEL(CHANNEL_THREADS)
normalizeForward(const Step* step, Normalization layer, const float* parts, float* report, const float* __restrict__ in,
                 float* __restrict__ out) {
  const Column column(step, layer.pixels, layer.channels);
  const Pair moments = parts ? column.meanOfParts(parts) : Pair{};
  if (!column.exists()) return;
  const int channel = column.channel;
  const float mean = parts ? pivotOf(column, in) + moments.first : layer.mean[channel];
  const float variance = parts ? fmaxf(moments.second - moments.first * moments.first, 0) : layer.variance[channel];
  if (parts && blockIdx.x == 0 && column.leads()) {
    const float share = step->count * step->sampleWeight;
    layer.mean[channel] = mean;
    layer.variance[channel] = variance;
    report[channel] = share * mean;
    report[column.pairStride() + channel] = share * variance;
  }
  Normalizer(layer, channel, mean, variance).forEach(column, in, [&](int i, float, Activated y) { out[i] = y.value; });
}

// The parts of the offset's gradient (first) and of the gain's (second).
KERNEL(CHANNEL_THREADS)
normalizeSums(const Step* step, Normalization layer, const float* in, const float* outGradient, float* parts) {
  const Column column(step, layer.pixels, layer.channels);
  Pair sums = {};
  if (column.exists()) {
    Normalizer(layer, column.channel).forEach(column, in, [&](int i, float standard, Activated y) {
      const float gradient = y.slope * outGradient[i];
      sums.first += gradient;
      sums.second += gradient * standard;
    });
  }
  column.savePart(sums, parts);
}

// With normalizeSums's `parts`, the gradient also flows through the batch's statistics.
KERNEL(CHANNEL_THREADS)
normalizeBackward(const Step* step, Normalization layer, const float* parts, const float* __restrict__ in,
                  const float* __restrict__ outGradient, float* __restrict__ inGradient) {
  const Column column(step, layer.pixels, layer.channels);
  const Pair means = parts ? column.meanOfParts(parts) : Pair{};
  if (!column.exists()) return;
  const Normalizer normalizer(layer, column.channel);
  const float scale = normalizer.gain * normalizer.inverseDeviation;
  normalizer.forEach(column, in, [&](int i, float standard, Activated y) {
    inGradient[i] = scale * (y.slope * outGradient[i] - means.first - standard * means.second);
  });
}
