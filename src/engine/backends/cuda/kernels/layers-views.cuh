// Kernels that read or write through strided views: see graph/strided-view.ts.
#pragma once
#include "layers-elementwise.cuh"

// An axis that two tensors share.
struct Axis {
  Divisor size;
  int fromStride, toStride;
};

// Axes, innermost first, and where an element along them lies in the two tensors.
struct Walk {
  const Axis* axes;
  int count;

  // Returns what is left of `index` after the last axis.
  INLINE int locate(int index, int& from, int& to) const {
#pragma unroll 1
    for (int n = 0; n < count; n++) {
      const Axis axis = axes[n];
      const int at = axis.size.peel(index);
      from += at * axis.fromStride, to += at * axis.toStride;
    }
    return index;
  }
};

// A thread writes one element of `kept`, which is the sum of the `terms` elements of `summed`. Samples are `fromSize` and
// `toSize` apart. A null `from` writes zeros.
KERNEL(ELEMENT_THREADS)
stridedSum(const Step* step, Walk kept, Walk summed, int terms, int fromSize, int toSize, const float* __restrict__ from,
           float* to) {
  int start = 0, place = 0;
  const int sample = kept.locate(elementIndex(), start, place);
  if (sample >= step->count) return;
  float sum = 0;
#pragma unroll 1
  for (int term = 0; from && term < terms; term++) {
    int at = sample * fromSize + start, unused = 0;
    summed.locate(term, at, unused);
    sum += from[at];
  }
  to[sample * toSize + place] = sum;
}

constexpr int CHAIN_THREADS = 128;
// The elements that a thread takes, so that it decodes the steps once for all of them.
constexpr int CHAIN_ELEMENTS = 4;

struct ChainInput {
  const float* values;
  Walk broadcast;  // it has no axes if the input is not broadcast
  int size;
};

struct ChainStep {
  float* out;  // null if only later steps read the result
  int formula, x, y, g;
  float parameter;
};

// See graph/ops/chain.ts. The values between steps stay in shared memory, where each thread has its own.
KERNEL(CHAIN_THREADS)
runChain(const Step* step, int size, const ChainInput* inputs, int inputCount, const ChainStep* steps, int stepCount) {
  __shared__ float slots[CHAIN_INPUTS + CHAIN_STEPS][CHAIN_ELEMENTS][CHAIN_THREADS];
  const int first = blockIdx.x * CHAIN_ELEMENTS * CHAIN_THREADS + threadIdx.x;
  const int mine = min(CHAIN_ELEMENTS, ceilDiv(step->count * size - first, CHAIN_THREADS));
#pragma unroll 1
  for (int n = 0; n < inputCount; n++) {
    const ChainInput input = inputs[n];
    float values[CHAIN_ELEMENTS] = {};
    UNROLL for (int e = 0; e < CHAIN_ELEMENTS; e++) {
      int at = 0, unused = 0;
      const int rest = input.broadcast.locate(first + e * CHAIN_THREADS, at, unused);
      if (e < mine) values[e] = input.values[input.broadcast.count ? rest * input.size + at : rest];
    }
    UNROLL for (int e = 0; e < CHAIN_ELEMENTS; e++) slots[n][e][threadIdx.x] = values[e];
  }
#pragma unroll 1
  for (int n = 0; n < stepCount; n++) {
    const ChainStep it = steps[n];
    const float p = it.parameter;
#define RUN_STEP(index, expression)                                                                              \
  if (it.formula == index) {                                                                                     \
    _Pragma("unroll 1") for (int e = 0; e < mine; e++) {                                                         \
      [[maybe_unused]] const float x = slots[it.x][e][threadIdx.x], y = slots[it.y][e][threadIdx.x],             \
                                   g = slots[it.g][e][threadIdx.x];                                              \
      slots[CHAIN_INPUTS + n][e][threadIdx.x] = expression;                                                      \
    }                                                                                                            \
  } else
    FORMULAS(RUN_STEP) {}
    UNROLL for (int e = 0; e < CHAIN_ELEMENTS; e++) {
      if (it.out && e < mine) it.out[first + e * CHAIN_THREADS] = slots[CHAIN_INPUTS + n][e][threadIdx.x];
    }
  }
}
