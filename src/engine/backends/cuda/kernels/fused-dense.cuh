// A fused dense layer. Kernel rows whose input was zeroed by ReLU are never loaded, forward or backward.
#pragma once
#include "fused-stage.cuh"

template <class In, class S>
struct Dense {
  using Out = Output<S>;
  static constexpr int inputs = Output<In>::size;
  static constexpr int width = vectorWidth(S::channels | S::kernel), vectors = S::channels / width;

  // A thread sums one vector of outputs over one split of the inputs.
  static INLINE void forward(const Sample& sample) {
    constexpr int depth = ceilDiv(inputs, S::forwardSplits);
    constexpr int inFlight = depth < 16 ? depth : 16;  // loads issued before the first is waited for
    const float* values = Output<In>::values(sample);
    for (int task = threadIdx.x; task < S::forwardSplits * vectors; task += FUSED_THREADS) {
      const int channel = task % vectors * width, split = task / vectors;
      Floats<width> sums = {};
#pragma unroll 1
      for (int done = 0; done < depth; done += inFlight) {
        float factors[inFlight];
        Floats<width> weights[inFlight];
        UNROLL for (int i = 0; i < inFlight; i++) {
          const int input = split * depth + done + i;
          factors[i] = done + i < depth && input < inputs ? values[input] : 0;
          weights[i] = rowIf(factors[i] != 0, sample, input, channel);
        }
        UNROLL for (int i = 0; i < inFlight; i++) {
          UNROLL for (int j = 0; j < width; j++) sums[j] += factors[i] * weights[i][j];
        }
      }
      store(sample.scratch + split * S::channels + channel, sums);
    }
    // Loaded before the barrier, so that its latency is hidden behind the wait.
    float biases[ceilDiv(S::channels, FUSED_THREADS)];
    UNROLL for (int i = 0; i * FUSED_THREADS < S::channels; i++) {
      const int channel = i * FUSED_THREADS + threadIdx.x;
      biases[i] = S::bias >= 0 && channel < S::channels ? sample.weights[S::bias + channel] : 0;
    }
    __syncthreads();
    UNROLL for (int i = 0; i * FUSED_THREADS < S::channels; i++) {
      const int channel = i * FUSED_THREADS + threadIdx.x;
      if (channel >= S::channels) break;
      const float sum = sumSplits<S::forwardSplits, S::channels>(sample, channel) + biases[i];
      Out::write(sample, 0, 0, channel, activate(S::activation, sum));
    }
  }

  // The kernel's gradient is the outer product of the inputs and the deltas. Only those two are recorded here, and
  // sumAndUpdate multiplies them.
  static INLINE void backward(const Sample& sample) {
    const float *values = Output<In>::values(sample), *deltas = Out::deltas(sample);
    for (int i = threadIdx.x; i < inputs; i += FUSED_THREADS) sample.record[S::record + i] = values[i];
    for (int i = threadIdx.x; i < S::channels; i += FUSED_THREADS) sample.record[S::biasRecord + i] = deltas[i];
    if constexpr (!In::isImage) inputGradient(sample);
  }

 private:
  static INLINE Floats<width> rowIf(bool needed, const Sample& sample, int input, int channel) {
    Floats<width> weights = {};
    if (needed) weights = load<width>(sample.weights + S::kernel + input * S::channels + channel);
    return weights;
  }

  // A team takes TEAM inputs. Its members split the outputs between them, and each ends with one input's sum.
  static INLINE void inputGradient(const Sample& sample) {
    float* results = Output<In>::deltas(sample);
    for (int input = threadIdx.x; input < roundUp(inputs, WARP); input += FUSED_THREADS) {
      const int member = input % TEAM, first = input - member;
      const float slope = input < inputs ? results[input] : 0;
      const unsigned needed = __ballot_sync(ALL_LANES, slope != 0) >> (first % WARP);
      float sums[TEAM] = {};
#pragma unroll 2
      for (int done = 0; done < S::channels; done += TEAM * width) {
        const int channel = done + member * width;
        if (S::channels % (TEAM * width) != 0 && channel >= S::channels) break;
        const Floats<width> deltas = load<width>(Out::deltas(sample) + channel);
        Floats<width> weights[TEAM];
        UNROLL for (int i = 0; i < TEAM; i++) weights[i] = rowIf(needed >> i & 1, sample, first + i, channel);
        UNROLL for (int i = 0; i < TEAM; i++) {
          UNROLL for (int j = 0; j < width; j++) sums[i] += deltas[j] * weights[i][j];
        }
      }
      sumAndDeal<TEAM, TEAM>(sums);
      if (input < inputs) results[input] = slope * sums[0];
    }
  }
};
