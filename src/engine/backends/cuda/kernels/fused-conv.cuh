// A fused convolution of stride 1. Its input `In` is stored as one plane per channel, with explicit zero padding.
// Neighbouring lanes take neighbouring output channels, so weights load in whole lines and inputs are broadcast.
#pragma once
#include "fused-stage.cuh"

template <class In, class S>
struct Conv {
  using Out = Output<S>;
  static constexpr int taps = S::windowHeight * S::windowWidth;
  static constexpr int tapStride = In::channels * S::channels;  // the kernel is [tap][input channel][channel]
  static constexpr int poolArea = S::poolHeight * S::poolWidth;
  // The pixels before pooling, without any that no pooling window covers.
  static constexpr int fullHeight = S::height * S::poolHeight, fullWidth = S::width * S::poolWidth;
  static constexpr int fullSize = fullHeight * fullWidth * S::channels;

  // A thread computes a row of `tileWindows` pooling windows in one channel, over one split of the input channels.
  static INLINE void forward(const Sample& sample) {
    constexpr int tileWidth = S::tileWindows * S::poolWidth, tiles = ceilDiv(S::width, S::tileWindows);
    constexpr int tasks = S::height * tiles * S::channels, depth = In::channels / S::forwardSplits;
    for (int task = threadIdx.x; task < S::forwardSplits * tasks; task += FUSED_THREADS) {
      const int channel = task % S::channels, tile = task / S::channels % tiles;
      const int y = task / (S::channels * tiles) % S::height, split = task / tasks;
      const float* corner = Output<In>::values(sample) + y * S::poolHeight * In::rowStride + tile * tileWidth;
      float sums[S::poolHeight][tileWidth] = {};
#pragma unroll 1
      for (int from = split * depth; from < (split + 1) * depth; from++) {
        convolvePlane(sums, corner + from * In::channelStride, kernel(sample) + from * S::channels + channel);
      }
      UNROLL for (int window = 0; window < S::tileWindows; window++) {
        const int x = tile * S::tileWindows + window;
        if (x >= S::width) break;
        const auto sumAt = [&](int at) { return sums[at / S::poolWidth][window * S::poolWidth + at % S::poolWidth]; };
        if constexpr (S::forwardSplits == 1) {
          pool(sample, y, x, channel, sumAt);
        } else {
          float* partial = sample.scratch + split * fullSize + Out::indexOf(y, x, channel);
          UNROLL for (int at = 0; at < poolArea; at++) partial[at * Out::size] = sumAt(at);
        }
      }
    }
    if constexpr (S::forwardSplits > 1) {
      __syncthreads();
      for (int i = threadIdx.x; i < Out::size; i += FUSED_THREADS) {
        const auto sumAt = [&](int at) { return sumSplits<S::forwardSplits, fullSize>(sample, at * Out::size + i); };
        pool(sample, i / (S::width * S::channels), i / S::channels % S::width, i % S::channels, sumAt);
      }
    }
  }

  static INLINE void backward(const Sample& sample) {
    if constexpr (!In::isImage) {
      unpool(sample);
      __syncthreads();
      inputGradient(sample);
      if constexpr (S::gradientSplits > 1) __syncthreads();
    }
    weightGradient(sample);
  }

 private:
  static INLINE const float* kernel(const Sample& sample) { return sample.weights + S::kernel; }

  static INLINE int winnerOf(const Sample& sample, int index) { return poolArea > 1 ? Out::winners(sample)[index] : 0; }

  // Each input row is loaded once, and serves every output row that it reaches.
  template <int Rows, int Width>
  static INLINE void convolvePlane(float (&sums)[Rows][Width], const float* corner, const float* firstWeight) {
    float weights[taps];
    UNROLL for (int tap = 0; tap < taps; tap++) weights[tap] = firstWeight[tap * tapStride];
    UNROLL for (int inY = 0; inY < Rows + S::windowHeight - 1; inY++) {
      float line[Width + S::windowWidth - 1];
      loadRun<vectorWidth(Width)>(line, corner + inY * In::rowStride);
      UNROLL for (int y = 0; y < Rows; y++) {
        const int tapY = inY - y;
        if (tapY < 0 || tapY >= S::windowHeight) continue;
        UNROLL for (int tapX = 0; tapX < S::windowWidth; tapX++) {
          UNROLL for (int x = 0; x < Width; x++) sums[y][x] += weights[tapY * S::windowWidth + tapX] * line[x + tapX];
        }
      }
    }
  }

  // A monotonic activation is applied only to the maximum. Any other must be applied first, to find the maximum.
  template <class SumAt>
  static INLINE void pool(const Sample& sample, int y, int x, int channel, SumAt sumAt) {
    const float bias = S::bias < 0 ? 0 : sample.weights[S::bias + channel];
    const auto rank = [](float sum) { return isMonotonic(S::activation) ? sum : activate(S::activation, sum).value; };
    float best = sumAt(0) + bias;
    int winner = 0;
    UNROLL for (int at = 1; at < poolArea; at++) {
      const float sum = sumAt(at) + bias;
      if (rank(sum) > rank(best)) best = sum, winner = at;
    }
    Out::write(sample, y, x, channel, activate(S::activation, best));
    if (poolArea > 1 && sample.training) Out::winners(sample)[Out::indexOf(y, x, channel)] = winner;
  }

  // Scatters the deltas to scratch as [full y][full x][channel], with zeros at pixels that were not the maximum.
  static INLINE void unpool(const Sample& sample) {
    for (int i = threadIdx.x; i < Out::size; i += FUSED_THREADS) {
      const int top = i / (S::width * S::channels) * S::poolHeight, left = i / S::channels % S::width * S::poolWidth;
      const int winner = winnerOf(sample, i);
      const float delta = Out::deltas(sample)[i];
      UNROLL for (int at = 0; at < poolArea; at++) {
        const int pixel = (top + at / S::poolWidth) * fullWidth + left + at % S::poolWidth;
        sample.scratch[pixel * S::channels + i % S::channels] = at == winner ? delta : 0;
      }
    }
  }

  // A team gathers one input row in `group` channels. Its members split the output channels between them.
  static INLINE void inputGradient(const Sample& sample) {
    constexpr int width = vectorWidth(S::channels | S::kernel);
    constexpr int group = In::channels % 2 == 0 && In::width <= 16 ? 2 : 1, groups = In::channels / group;
    constexpr int count = roundUp(group * In::width, TEAM), tasks = In::height * groups * TEAM;
    for (int task = threadIdx.x; task < roundUp(tasks, WARP); task += FUSED_THREADS) {
      const int member = task % TEAM, firstChannel = task / TEAM % groups * group, inY = task / (TEAM * groups);
      const int firstTapY = max(0, inY + S::padTop - fullHeight + 1);
      const int endTapY = task < tasks ? min(S::windowHeight, inY + S::padTop + 1) : 0;
      float sums[count] = {};  // [x][channel of the group]
#pragma unroll 1
      for (int tapY = firstTapY; tapY < endTapY; tapY++) {
        const float* deltas = sample.scratch + (inY + S::padTop - tapY) * fullWidth * S::channels;
        const float* weights = kernel(sample) + tapY * S::windowWidth * tapStride + firstChannel * S::channels;
#pragma unroll 1
        for (int channel = member * width; channel < S::channels; channel += TEAM * width) {
          spreadRow<width, group>(sums, deltas + channel, weights + channel);
        }
      }
      sumAndDeal<TEAM, count>(sums);
      UNROLL for (int i = 0; i < count / TEAM; i++) {
        const int dealt = member * (count / TEAM) + i, inX = dealt / group;
        if (task >= tasks || inX >= In::width) continue;
        Output<In>::deltas(sample)[Output<In>::indexOf(inY, inX, firstChannel + dealt % group)] *= sums[i];
      }
    }
  }

  // Adds what one row of deltas, in `Width` channels, gives to one input row through one row of the window.
  template <int Width, int Group>
  static INLINE void spreadRow(float* sums, const float* deltas, const float* firstWeight) {
    Floats<Width> weights[S::windowWidth][Group];
    UNROLL for (int tapX = 0; tapX < S::windowWidth; tapX++) {
      const float* tap = firstWeight + tapX * tapStride;
      UNROLL for (int g = 0; g < Group; g++) weights[tapX][g] = load<Width>(tap + g * S::channels);
    }
    UNROLL for (int x = 0; x < fullWidth; x++) {
      const Floats<Width> delta = load<Width>(deltas + x * S::channels);
      UNROLL for (int tapX = 0; tapX < S::windowWidth; tapX++) {
        const int inX = x + tapX - S::padLeft;
        if (inX < 0 || inX >= In::width) continue;
        UNROLL for (int g = 0; g < Group; g++) {
          UNROLL for (int i = 0; i < Width; i++) sums[inX * Group + g] += delta[i] * weights[tapX][g][i];
        }
      }
    }
  }

  // A thread computes the window's gradient for one pair of channels, over one split of the pooled pixels. It reads
  // only the rows under each maximum, in aligned vectors that cover the pooling window. The other columns get a delta
  // of 0.
  static INLINE void weightGradient(const Sample& sample) {
    constexpr int biasAt = S::biasRecord - S::record, length = biasAt + S::channels, pixels = S::height * S::width;
    for (int task = threadIdx.x; task < S::gradientSplits * tapStride; task += FUSED_THREADS) {
      const int channel = task % S::channels, from = task / S::channels % In::channels, split = task / tapStride;
      const float* plane = Output<In>::values(sample) + from * In::channelStride;
      float sums[S::windowHeight][S::windowWidth] = {}, biasSum = 0;
#pragma unroll 2
      for (int done = 0; done < pixels; done += S::gradientSplits) {
        const unsigned pixel = done + (S::gradientSplits > 1 ? split : 0);
        if (pixels % S::gradientSplits != 0 && pixel >= pixels) break;
        const float delta = Out::deltas(sample)[pixel * S::channels + channel];
        const int winner = winnerOf(sample, pixel * S::channels + channel);
        const int top = pixel / S::width * S::poolHeight + winner / S::poolWidth;
        const int left = pixel % S::width * S::poolWidth;
        biasSum += delta;
        UNROLL for (int tapY = 0; tapY < S::windowHeight; tapY++) {
          float line[S::windowWidth + S::poolWidth - 1];
          loadRun<vectorWidth(S::poolWidth)>(line, plane + (top + tapY) * In::rowStride + left);
          UNROLL for (int column = 0; column < S::poolWidth; column++) {
            const float won = column == winner % S::poolWidth ? delta : 0;
            UNROLL for (int tapX = 0; tapX < S::windowWidth; tapX++) sums[tapY][tapX] += won * line[column + tapX];
          }
        }
      }
      float* result = S::gradientSplits == 1 ? sample.record + S::record : sample.scratch + split * length;
      result += task % tapStride;
      UNROLL for (int tap = 0; tap < taps; tap++) {
        result[tap * tapStride] = sums[tap / S::windowWidth][tap % S::windowWidth];
      }
      if (from == 0) result[biasAt] = biasSum;
    }
    if constexpr (S::gradientSplits > 1) {
      __syncthreads();
      for (int i = threadIdx.x; i < length; i += FUSED_THREADS) {
        const bool isPadding = i >= taps * tapStride && i < biasAt;
        if (!isPadding) sample.record[S::record + i] = sumSplits<S::gradientSplits, length>(sample, i);
      }
    }
  }
};
