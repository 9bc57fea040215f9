// The backward pass of a convolution with a fused max-pool, where most of the gradient is zero. See dense-convolution.c
// for the layouts.
#include "nonzeros.h"

// The number of floats that can be expected to stay in the L1 cache.
enum { CACHE = 6144 };

// Adds to the kernel's gradient, `sums`, and writes the input's gradient, `result`. It visits only the pool's maxima.
KERNEL(pooledGradients)(const Geometry *g, const Geometry *pool, int samples, const float input[samples * g->inSize],
                        const float gradient[samples * pool->outSize], const int winners[samples * pool->outSize],
                        OPTIONAL const float flipped[g->outChannels * g->taps],
                        OPTIONAL float sums[g->taps * g->outChannels], OPTIONAL float result[samples * g->inSize],
                        SCRATCH float flippedSums[g->outChannels * g->taps], SCRATCH int origins[g->outPixels],
                        SCRATCH Nonzero nonzeros[samples * pool->outPixels + 1]) {
  REQUIRES(g->isInside && g->dilationY * g->dilationX == 1 && pool->inSize == g->outSize && (flipped || !result));
  REQUIRES(pool->inChannels == g->outChannels && pool->outChannels == g->outChannels);
  Lines shape = linesOf(g->run, g->run, g->inWidth * g->inChannels);
  int channels = g->outChannels, pixels = pool->outPixels, size = g->inSize;
  int together = most(1, CACHE / (size + pool->outSize));
  listOrigins(g, origins);
  // Convert to bytes, the unit of Nonzero's `rowBytes`.
  for (int pixel = 0; pixel < g->outPixels; pixel++) origins[pixel] *= sizeof(float);
  if (sums) transpose(sums, channels, flippedSums, g->taps, g->taps, channels);
  for (Index first = 0; first < samples; first += together) {
    int floats = least(together, samples - first) * size;
    if (result) fillFloats(result + first * size, 0, floats);
    for (int channel = 0; channel < channels; channel++) {
      Nonzero *end = nonzeros;
      Index at = first * pool->outSize + channel;
      for (unsigned image = 0; image < floats * sizeof(float); image += size * sizeof(float)) {
        for (int pixel = 0; pixel < pixels; pixel++, at += channels) {
          end = appendNonzero(end, gradient + at, image + origins[winners[at]]);
        }
      }
      if (sums) addNonzeros(&shape, g->windowHeight, flippedSums + channel * g->taps, input + first * size, nonzeros, end);
      if (result) scatterNonzeros(&shape, g->windowHeight, flipped + channel * g->taps, result + first * size, nonzeros, end);
    }
  }
  if (sums) transpose(flippedSums, g->taps, sums, channels, channels, g->taps);
}
