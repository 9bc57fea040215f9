// The fused path's two kernels. The program that includes this has defined Layout, Image, Logits and Model.
#pragma once
#include "fused-stage.cuh"

// The block runs the forward pass of its sample, up to the logits.
INLINE Sample runForward(const Step& step, const Feed& feed, const float* weights, float* record, bool training) {
  float* shared = dynamicShared();
  const int key = feed.keyOf(step, blockIdx.x);
  const Sample sample = {shared, shared + Layout::scratch, weights, record, training, feed.seed, step.epoch, key};
  if constexpr (Layout::zeros > 0) {
    for (int i = threadIdx.x; i < Layout::zeros; i += FUSED_THREADS) shared[i] = 0;
    __syncthreads();
  }
  float* input = shared + Image::values + Image::origin;
  prepareImage(feed, step, blockIdx.x, Image::height, Image::width, Image::channels, [&](int y, int x, int c, float value) {
    input[y * Image::rowStride + x * Image::pixelStride + c * Image::channelStride] = value;
  });
  Model::forward(sample);
  __syncthreads();
  return sample;
}

KERNEL(FUSED_THREADS, 1)
trainSample(const Step* current, Feed feed, const float* __restrict__ weights, float* __restrict__ records,
            BatchStats* __restrict__ batchStats) {
  const Step step = *current;
  if (blockIdx.x >= step.count) return;
  const Target target = feed.targetOf(step, blockIdx.x, Logits::channels);
  float* record = records + static_cast<size_t>(blockIdx.x) * Layout::recordLength;
  const Sample sample = runForward(step, feed, weights, record, true);
  if (threadIdx.x < WARP) {
    const auto take = [&](int logit, float gradient) { Output<Logits>::deltas(sample)[logit] *= gradient; };
    const float* logits = Output<Logits>::values(sample);
    const BatchStats stats = crossEntropy(logits, Logits::channels, target, feed, step, blockIdx.x, take);
    if (threadIdx.x == 0) batchStats[blockIdx.x] = stats;
  }
  Model::backward(sample);
}

KERNEL(FUSED_THREADS, 1)
inferSample(const Step* current, Feed feed, const float* __restrict__ weights, float* __restrict__ logits) {
  const Step step = *current;
  if (blockIdx.x >= step.count) return;
  const Sample sample = runForward(step, feed, weights, nullptr, false);
  for (int c = threadIdx.x; c < Logits::channels; c += FUSED_THREADS) {
    logits[blockIdx.x * Logits::channels + c] = Output<Logits>::values(sample)[c];
  }
}
