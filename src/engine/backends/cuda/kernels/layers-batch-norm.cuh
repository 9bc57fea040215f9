// Batch normalization, fused with the activation and the max-pool that follow it. A thread processes cells of `Side` x
// `Side` pixels, and outputs the maximum of each.
#pragma once
#include "geometry.cuh"
#include "layers-channel-sums.cuh"
#include "samples.cuh"

struct Normalization {
  const float* gamma;  // null if the layer has none; likewise beta
  const float* beta;
  float* mean;  // the batch's, once normalizeForward has put them there, or else the moving statistics
  float* variance;
  int height, width, channels;
  Divisor cellsDown, cellsAcross;
  float epsilon;
  int activation;  // none or ReLU, where Width is 4

  INLINE int rows(const Step& step) const { return step.count * height * width; }
  INLINE int cells(const Step& step) const { return step.count * cellsDown.value * cellsAcross.value; }
};

// A kernel's output buffer. It holds floats, or bf16 in its first half if only direct-conv.cuh reads the results.
struct Results {
  float* values;
  int areRounded;

  template <int Width>
  INLINE void write(int index, const Floats<Width>& results) const {
    if constexpr (Width == 4) {
      if (areRounded) return storeRounded(reinterpret_cast<Bf16*>(values) + index, results);
    }
    store(values + index, results);
  }
};

// The inputs that produce one output. A partial cell at an odd edge has no output, but its pixels have gradients.
template <int Width, int Side>
struct Cell {
  static constexpr int AREA = Side * Side;
  int indices[AREA], outIndex;  // or -1
  Floats<Width> in[AREA], outGradient;

  static INLINE Cell at(int cell, const Normalization& layer, const Column<Width>& column, const float* in,
                        const float* outGradient) {
    Cell found = {{column.indexOf(cell)}, column.indexOf(cell)};
    if constexpr (Side > 1) {
      int sample = cell;
      const int x = layer.cellsAcross.peel(sample), y = layer.cellsDown.peel(sample);
      UNROLL for (int at = 0; at < AREA; at++) {
        const int inY = y * Side + at / Side, inX = x * Side + at % Side;
        const bool exists = inY < layer.height && inX < layer.width;
        found.indices[at] = exists ? column.indexOf((sample * layer.height + inY) * layer.width + inX) : -1;
      }
      const int outRow = (sample * (layer.height / Side) + y) * (layer.width / Side) + x;
      found.outIndex = found.indices[AREA - 1] < 0 ? -1 : column.indexOf(outRow);
    }
    UNROLL for (int at = 0; at < AREA; at++) {
      if (found.has(at)) found.in[at] = load<Width>(in + found.indices[at]);
    }
    if (outGradient && found.hasOutput()) found.outGradient = load<Width>(outGradient + found.outIndex);
    return found;
  }

  INLINE bool has(int at) const { return at == 0 || indices[at] >= 0; }
  INLINE bool hasOutput() const { return has(AREA - 1); }
};

// The maximum of one channel of a cell.
struct Winner {
  int at;
  float standard;
  Activated output;
};

// Normalizes and activates a thread's channels.
template <int Width>
struct Normalizer {
  Floats<Width> mean, variance, inverseDeviation, gamma, beta;
  int activation;

  INLINE Normalizer(const Normalization& layer, const Column<Width>& column) : activation(layer.activation) {
    UNROLL for (int i = 0; i < Width; i++) {
      gamma[i] = layer.gamma && column.exists() ? layer.gamma[column.channel + i] : 1;
      beta[i] = layer.beta && column.exists() ? layer.beta[column.channel + i] : 0;
    }
  }

  INLINE void setStatistics(int i, float itsMean, float itsVariance, float epsilon) {
    mean[i] = itsMean, variance[i] = itsVariance;
    inverseDeviation[i] = 1 / sqrtf(itsVariance + epsilon);
  }

  INLINE void readStatistics(const Normalization& layer, const Column<Width>& column) {
    if (!column.exists()) return;
    UNROLL for (int i = 0; i < Width; i++) mean[i] = layer.mean[column.channel + i];
    UNROLL for (int i = 0; i < Width; i++) variance[i] = layer.variance[column.channel + i];
    UNROLL for (int i = 0; i < Width; i++) setStatistics(i, mean[i], variance[i], layer.epsilon);
  }

  INLINE float standardize(float x, int i) const { return (x - mean[i]) * inverseDeviation[i]; }

  template <int Side>
  INLINE Winner winnerOf(const Cell<Width, Side>& cell, int i) const {
    Winner best;
    UNROLL for (int at = 0; at < cell.AREA; at++) {
      const float standard = standardize(cell.in[at][i], i), x = fmaf(standard, gamma[i], beta[i]);
      const Activated output = Width == 1 ? activate(activation, x) : activation == RELU ? activate(RELU, x) : Activated{x, 1};
      if (at == 0 || output.value > best.output.value) best = {at, standard, output};
    }
    return best;
  }
};

// Calls `use` for each of the thread's cells.
template <int Side, int Width, class Use>
INLINE void forEachCell(const Step& step, const Normalization& layer, const Column<Width>& column, const float* in,
                        const float* outGradient, Use use) {
  const auto fetch = [&](int cell) { return Cell<Width, Side>::at(cell, layer, column, in, outGradient); };
  column.template forEach<Side == 1 ? 4 : 2>(layer.cells(step), fetch, use);
}

// With sumChannels's `parts` it uses the batch's statistics, and reports them weighted by this rank's share.
template <int Width, int Side>
INLINE void normalizeForward(const Step step, const Normalization& layer, const float* parts, float* report,
                             const float* in, const Results& out) {
  const Column<Width> column(layer.channels);
  Normalizer<Width> normalizer(layer, column);
  if (parts) {
    const Floats<Width> pivot = pivotOf(column, layer.rows(step), in);
    const auto [first, second] = column.meanOfParts(parts, layer.rows(step));
    UNROLL for (int i = 0; i < Width; i++) {
      normalizer.setStatistics(i, pivot[i] + first[i], fmaxf(second[i] - first[i] * first[i], 0), layer.epsilon);
      if (blockIdx.x > 0 || !column.leads()) continue;
      const float share = step.count * step.sampleWeight;
      const int channel = column.channel + i;
      report[channel] = share * (layer.mean[channel] = normalizer.mean[i]);
      report[column.sumStride() + channel] = share * (layer.variance[channel] = normalizer.variance[i]);
    }
  } else {
    normalizer.readStatistics(layer, column);
  }
  forEachCell<Side>(step, layer, column, in, nullptr, [&](const Cell<Width, Side>& cell) {
    Floats<Width> values;
    UNROLL for (int i = 0; i < Width; i++) values[i] = normalizer.winnerOf(cell, i).output.value;
    if (cell.hasOutput()) out.write(cell.outIndex, values);
  });
}

// The partial gradients of beta (first) and of gamma (second).
template <int Width, int Side>
INLINE void normalizeSums(const Step step, const Normalization& layer, const float* in, const float* outGradient,
                          float* parts) {
  const Column<Width> column(layer.channels);
  Normalizer<Width> normalizer(layer, column);
  normalizer.readStatistics(layer, column);
  Floats<Width> sums[2] = {};
  forEachCell<Side>(step, layer, column, in, outGradient, [&](const Cell<Width, Side>& cell) {
    UNROLL for (int i = 0; i < Width; i++) {
      const Winner winner = normalizer.winnerOf(cell, i);
      const float gradient = winner.output.slope * cell.outGradient[i];
      sums[0][i] += gradient;
      sums[1][i] += gradient * winner.standard;
    }
  });
  column.savePart(sums, parts);
}

// With normalizeSums's `parts`, the gradient also flows through the batch's statistics.
template <int Width, int Side>
INLINE void normalizeBackward(const Step step, const Normalization& layer, const float* parts, const float* in,
                              const float* outGradient, const Results& inGradient) {
  const Column<Width> column(layer.channels);
  Normalizer<Width> normalizer(layer, column);
  normalizer.readStatistics(layer, column);
  const auto means = parts ? column.meanOfParts(parts, layer.rows(step)) : typename Column<Width>::Pair{};
  forEachCell<Side>(step, layer, column, in, outGradient, [&](const Cell<Width, Side>& cell) {
    Floats<Width> gradients[Side * Side];
    UNROLL for (int i = 0; i < Width; i++) {
      const Winner winner = normalizer.winnerOf(cell, i);
      const float scale = normalizer.gamma[i] * normalizer.inverseDeviation[i];
      UNROLL for (int at = 0; at < cell.AREA; at++) {
        const float own = at == winner.at ? winner.output.slope * cell.outGradient[i] : 0;
        gradients[at][i] = scale * (own - means.first[i] - normalizer.standardize(cell.in[at][i], i) * means.second[i]);
      }
    }
    UNROLL for (int at = 0; at < cell.AREA; at++) {
      if (cell.has(at)) inGradient.write(cell.indices[at], gradients[at]);
    }
  });
}

#define NORMALIZING_KERNELS(name, Width, Side)                                                                      \
  KERNEL(CHANNEL_THREADS)                                                                                           \
  normalizeForward##name(const Step* step, Normalization layer, const float* parts, float* report, const float* in, \
                         Results out) {                                                                             \
    normalizeForward<Width, Side>(*step, layer, parts, report, in, out);                                            \
  }                                                                                                                 \
  KERNEL(CHANNEL_THREADS)                                                                                           \
  normalizeSums##name(const Step* step, Normalization layer, const float* in, const float* outGradient,             \
                      float* parts) {                                                                               \
    normalizeSums<Width, Side>(*step, layer, in, outGradient, parts);                                               \
  }                                                                                                                 \
  KERNEL(CHANNEL_THREADS)                                                                                           \
  normalizeBackward##name(const Step* step, Normalization layer, const float* parts, const float* in,               \
                          const float* outGradient, Results inGradient) {                                           \
    normalizeBackward<Width, Side>(*step, layer, parts, in, outGradient, inGradient);                               \
  }

NORMALIZING_KERNELS(Narrow, 1, 1)
NORMALIZING_KERNELS(Wide, 4, 1)
NORMALIZING_KERNELS(Pooled, 4, 2)
