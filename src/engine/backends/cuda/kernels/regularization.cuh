// Weight penalties and constraints: see graph/weights.ts. The penalties' gradient is part of update.cuh's sum.
#pragma once
#include "update.cuh"

// There are WARP blocks, and each warp leaves one part of the tensor's penalty.
KERNEL(UPDATE_THREADS) penalize(const Step* step, int count, float l1, float l2, const float* weights, float* parts) {
  const int thread = blockIdx.x * UPDATE_THREADS + threadIdx.x;
  float sum = 0;
  for (int i = thread; i < count; i += WARP * UPDATE_THREADS) sum += l1 * fabsf(weights[i]) + l2 * square(weights[i]);
  sum = warpSum(sum);
  if (thread % WARP == 0) parts[thread / WARP] = sum;
}

// One warp adds this rank's share of all penalties to its first sample's loss, which is later divided by the batch's weight.
KERNEL(WARP) addPenalties(const Step* step, int count, const float* parts, BatchStats* sampleStats) {
  float sum = 0;
  for (int i = threadIdx.x; i < count; i += WARP) sum += parts[i];
  sum = warpSum(sum);
  if (threadIdx.x > 0 || step->count == 0 || step->lossWeight == 0) return;
  sampleStats[0].loss += sum * step->count * step->sampleWeight / step->lossWeight;
}

KERNEL(UPDATE_THREADS) zeroNegatives(const Step* step, int count, float* weights) {
  const int i = blockIdx.x * UPDATE_THREADS + threadIdx.x;
  if (i < count && weights[i] < 0) weights[i] = 0;
}

// The weights are [outer][length][inner]. A block takes WARP of the outer * inner vectors, and its warps share their length.
KERNEL(UPDATE_THREADS)
limitNorms(const Step* step, int outer, int length, int inner, float min, float max, float rate, float epsilon,
           float* weights) {
  __shared__ float slices[SLICES][WARP];
  const int lane = threadIdx.x % WARP, slice = threadIdx.x / WARP, vector = blockIdx.x * WARP + lane;
  const int end = vector < outer * inner ? length : 0;
  weights += vector / inner * length * inner + vector % inner;
  float squares = 0;
  for (int i = slice; i < end; i += SLICES) squares += square(weights[i * inner]);
  slices[slice][lane] = squares;
  __syncthreads();
  squares = 0;
  UNROLL for (int other = 0; other < SLICES; other++) squares += slices[other][lane];
  const float norm = sqrtf(squares), scale = (rate * fminf(fmaxf(norm, min), max) + (1 - rate) * norm) / (epsilon + norm);
  for (int i = slice; i < end; i += SLICES) weights[i * inner] *= scale;
}
