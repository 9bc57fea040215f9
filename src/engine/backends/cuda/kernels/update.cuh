// The last kernel of every step: it sums partial gradients in a fixed order, and updates the weights.
#pragma once
#include "common.cuh"

constexpr int UPDATE_THREADS = 512;
constexpr int SLICES = UPDATE_THREADS / WARP;
// Threads that sum the same weights split the partial gradients between them. Each such partial sum is a slice.
constexpr int SHORTEST_STRETCH = 4 * UPDATE_THREADS / SLICES;
constexpr int PATCH_ROWS = 16, PATCH_COLUMNS = 32;
constexpr int ONE_A_SAMPLE = -1;

// One block's weights, and where their gradient comes from. Vectors are 16-byte aligned, and `stride` floats apart.
struct Sum {
  const float* terms;    // Without factors: a range of weights whose gradient is the sum of these vectors.
  const float* factors;  // With factors: a patch of a dense kernel, whose gradient sums factors x terms.
  int stride;
  int count;  // how many vectors, or ONE_A_SAMPLE
  int rows, columns;
  int widthBits;  // log2 of the width of the block's rows of threads, which is at least `columns`
  int firstWeight, rowStride;
  int isStatistic;  // if set, the sum is a batch statistic, which updates a moving average
  float momentum;
  float l1, l2;  // of the weights' regularizer
};

struct Vectors {
  float* weights;
  float* gradient;  // laid out as the weights
  float* state;     // the optimizer's vectors, one after another, in the order of its `vectors`
  int trained;      // the length of each of those
  const Steering* steering;
};

// Several ranks SUM, exchange their gradients through the host, and then APPLY. A single rank does BOTH at once, unless
// it clips.
enum Phase { SUM = 1, APPLY = 2, BOTH = 3 };

// See clipGain in recipe/optimizers.ts.
struct Clipping {
  float* squares;  // of the gradient, in WARP parts; null for no clipping
  float norm, epsilon;

  // The whole warp must call it.
  INLINE float gain() const {
    if (!squares) return 1;
    const float ratio = norm / (sqrtf(warpSum(squares[threadIdx.x % WARP])) + epsilon);
    return ratio > 1 ? 1 : ratio;
  }
};

// There are WARP blocks.
KERNEL(UPDATE_THREADS) sumSquares(const Step* step, Vectors vectors, Clipping clipping) {
  __shared__ float slices[SLICES];
  float sum = 0;
  for (int i = blockIdx.x * UPDATE_THREADS + threadIdx.x; i < vectors.trained; i += WARP * UPDATE_THREADS) {
    sum += vectors.gradient[i] * vectors.gradient[i];
  }
  sum = warpSum(sum);
  if (threadIdx.x % WARP == 0) slices[threadIdx.x / WARP] = sum;
  __syncthreads();
  if (threadIdx.x >= WARP) return;
  sum = warpSum(threadIdx.x < SLICES ? slices[threadIdx.x] : 0);
  if (threadIdx.x == 0) clipping.squares[blockIdx.x] = sum;
}

using Slices = float[SLICES][UPDATE_THREADS];

INLINE int slicesOf(const Sum& sum) { return sum.factors ? SLICES : 4 * UPDATE_THREADS >> sum.widthBits; }

INLINE void sumStretch(const Sum& sum, int count, Slices& slices) {
  const int slice = 4 * threadIdx.x >> sum.widthBits, column = 4 * threadIdx.x - (slice << sum.widthBits);
  Floats<4> total = {};
  if (column >= sum.columns) return;
  constexpr int IN_FLIGHT = 8;
#pragma unroll 1
  for (int first = slice; first < count; first += IN_FLIGHT * slicesOf(sum)) {
    Floats<4> terms[IN_FLIGHT] = {};
    UNROLL for (int t = 0; t < IN_FLIGHT; t++) {
      const int n = first + t * slicesOf(sum);
      if (n < count) terms[t] = load<4>(sum.terms + static_cast<size_t>(n) * sum.stride + column);
    }
    UNROLL for (int t = 0; t < IN_FLIGHT; t++) total += terms[t];
  }
  store(slices[slice] + column, total);
}

INLINE void sumPatch(const Sum& sum, int count, float* slice) {
  const int lane = threadIdx.x % WARP, row = lane / (PATCH_COLUMNS / 4) * 4, column = lane % (PATCH_COLUMNS / 4) * 4;
  Floats<4> totals[4] = {};
  if (row >= sum.rows || column >= sum.columns) return;
#pragma unroll 4
  for (int n = threadIdx.x / WARP; n < count; n += SLICES) {
    const size_t start = static_cast<size_t>(n) * sum.stride;
    const Floats<4> factor = load<4>(sum.factors + start + row), term = load<4>(sum.terms + start + column);
    UNROLL for (int r = 0; r < 4; r++) {
      UNROLL for (int i = 0; i < 4; i++) totals[r][i] += factor[r] * term[i];
    }
  }
  UNROLL for (int r = 0; r < 4; r++) store(slice + (row + r) * PATCH_COLUMNS + column, totals[r]);
}

INLINE void sumStats(const Step& step, const BatchStats* samples, BatchStats* steps) {
  if (threadIdx.x >= WARP) return;
  float loss = 0, correct = 0;
#pragma unroll 4
  for (int n = threadIdx.x; n < step.count; n += WARP) loss += samples[n].loss, correct += samples[n].correct;
  const BatchStats total = {warpSum(loss), warpSum(correct)};
  if (threadIdx.x == 0) steps[step.slot] = total;
}

// There is a block for each Sum, and one more for the step's BatchStats.
template <class Rule>
INLINE void sumAndUpdate(const Step* record, const Sum* sums, Vectors vectors, Clipping clipping, int phases,
                         const BatchStats* sampleStats, BatchStats* stepStats) {
  alignas(16) __shared__ Slices slices;
  const Step step = *record;
  if (blockIdx.x == gridDim.x - 1) {
    if (phases & SUM) sumStats(step, sampleStats, stepStats);
    return;
  }
  const Sum sum = sums[blockIdx.x];
  const int row = threadIdx.x >> sum.widthBits, column = threadIdx.x - (row << sum.widthBits);
  const bool hasWeight = row < sum.rows && column < sum.columns;
  const int at = sum.firstWeight + row * sum.rowStride + column;

  // These loads are under way while the gradient is summed.
  const bool trains = hasWeight && !sum.isStatistic;
  const float weight = hasWeight ? vectors.weights[at] : 0;
  const unsigned char* mask = vectors.steering->mask;
  const bool isMasked = trains && mask && !mask[at];
  const Rule rule = *reinterpret_cast<const Rule*>(record + 1);
  constexpr int VECTORS = Rule::VECTORS;
  float state[VECTORS];
  UNROLL for (int v = 0; v < VECTORS; v++) state[v] = trains ? vectors.state[v * vectors.trained + at] : 0;

  if (phases & SUM) {
    const int count = sum.count == ONE_A_SAMPLE ? step.count : sum.count;
    if (sum.factors) sumPatch(sum, count, slices[threadIdx.x / WARP]);
    else sumStretch(sum, count, slices);
    __syncthreads();
  }
  const float gain = phases == APPLY ? clipping.gain() : 1;
  if (!hasWeight) return;
  float gradient = 0;
  if (phases & SUM) {
    UNROLL for (int slice = 0; slice < SLICES; slice++) gradient += slice < slicesOf(sum) ? slices[slice][threadIdx.x] : 0;
    if (sum.l1 != 0 || sum.l2 != 0) {
      // Each rank adds its share of the penalty's gradient.
      gradient += step.count * step.sampleWeight * (sum.l1 * ((weight > 0) - (weight < 0)) + 2 * sum.l2 * weight);
    }
  } else {
    gradient = vectors.gradient[at];
  }

  if (phases == SUM || step.keepsGradient) vectors.gradient[at] = gradient;
  if (phases == SUM) return;
  if (sum.isStatistic) {
    vectors.weights[at] = sum.momentum * weight + (1 - sum.momentum) * gradient;
  } else {
    const float updated = rule.apply(weight, gain * gradient, state);
    vectors.weights[at] = isMasked ? 0 : updated;
    UNROLL for (int v = 0; v < VECTORS; v++) vectors.state[v * vectors.trained + at] = state[v];
  }
}

// Defines sumAndUpdate_adamw, or the same for another optimizer.
#define UPDATE_KERNEL(name)                                                                                  \
  KERNEL(UPDATE_THREADS, 2)                                                                                  \
  sumAndUpdate##_##name(const Step* record, const Sum* sums, Vectors vectors, Clipping clipping, int phases, \
                        const BatchStats* sampleStats, BatchStats* stepStats) {                                    \
    sumAndUpdate<Rule##_##name>(record, sums, vectors, clipping, phases, sampleStats, stepStats);          \
  }
