// The fused path: one block takes one sample through the whole model, and its activations stay in shared memory.
//
// A stage is a convolution or a dense layer, with the activation, max-pooling and dropout that follow it. Its sizes and
// offsets come from a struct of constants that fused/layout.ts chooses and fused/path.ts writes.
#pragma once
#include "samples.cuh"

constexpr int FUSED_THREADS = 512;
// Lanes that share a sum in the backward pass. Eight vectors of weights are one whole cache line.
constexpr int TEAM = 8;

struct Sample {
  float* shared;
  float* scratch;  // shared memory too, which any stage may use between two of its barriers
  const float* weights;
  float* record;  // in global memory: this sample's part of the gradient
  bool training;
  unsigned seed, epoch;
  int key;
};

// A stage's output. Values are laid out for the next stage to read. Deltas and winners are [y][x][channel]. The forward
// pass sets each delta to the derivative of the output with respect to its pre-activation sum. In the backward pass,
// the next stage multiplies the delta by the output's gradient, which it can skip where the derivative is 0.
template <class S>
struct Output {
  static constexpr int size = S::height * S::width * S::channels;

  static INLINE int indexOf(int y, int x, int channel) { return (y * S::width + x) * S::channels + channel; }
  static INLINE float* values(const Sample& sample) { return sample.shared + S::values; }
  static INLINE float* deltas(const Sample& sample) { return sample.shared + S::deltas; }

  // Which pixel of its pooling window each value came from.
  static INLINE unsigned char* winners(const Sample& sample) {
    return reinterpret_cast<unsigned char*>(sample.shared + S::winners);
  }

  static INLINE void write(const Sample& sample, int y, int x, int channel, Activated result) {
    const int index = indexOf(y, x, channel);
    if (S::dropoutRate > 0 && sample.training) {
      const unsigned key = sampleKey(sample.seed, S::dropoutPurpose, sample.epoch, sample.key);
      const float gain = dropoutGain(key, index, S::dropoutRate);
      result = {result.value * gain, result.slope * gain};
    }
    values(sample)[S::origin + y * S::rowStride + x * S::pixelStride + channel * S::channelStride] = result.value;
    if (sample.training) deltas(sample)[index] = result.slope;
  }
};

// The sum of one value from each of the `Splits` partial results in scratch, which are `Size` long.
template <int Splits, int Size>
INLINE float sumSplits(const Sample& sample, int index) {
  float sum = sample.scratch[index];
  UNROLL for (int split = 1; split < Splits; split++) sum += sample.scratch[split * Size + index];
  return sum;
}

// Each stage starts with a barrier, both forward and backward.
template <class First, class... Rest>
struct Chain {
  static INLINE void forward(const Sample& sample) {
    __syncthreads();
    First::forward(sample);
    if constexpr (sizeof...(Rest) > 0) Chain<Rest...>::forward(sample);
  }

  static INLINE void backward(const Sample& sample) {
    if constexpr (sizeof...(Rest) > 0) Chain<Rest...>::backward(sample);
    __syncthreads();
    First::backward(sample);
  }
};
