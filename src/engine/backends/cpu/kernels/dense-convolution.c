// Convolutions as matrix products over patches, where lists of nonzero entries would be slower. See
// sparse-convolution.c for the layouts.
#include "multiply.h"

// For each row of the kernel matrix, the offset of its input from the patch's origin, in floats.
static int *listTaps(const Geometry *g, int *taps) {
  for (int ky = 0, tap = 0; ky < g->windowHeight; ky++) {
    for (int i = 0; i < g->run; i++) taps[tap++] = ky * g->inWidth * g->inChannels + i;
  }
  return taps;
}

// For each image row, the range of output columns whose patches contain a non-background pixel of that row. The
// background is the value of the first pixel.
static void findInk(const Geometry *g, const float *image, int *lefts, int *rights) {
  float background = image[0];
  for (int y = 0; y < g->inHeight; y++, image += g->inWidth) {
    Ints first = g->inWidth, last = -1;
    for (int x = 0; x < g->inWidth; x += LANES) {
      Ints columns = x + laneNumbers(), isInk = (load(image + x) != background) & (columns < g->inWidth);
      first = isInk ? __builtin_elementwise_min(first, columns) : first;
      last = isInk ? columns : last;
    }
    rights[y] = least(__builtin_reduce_max(last) + 1, g->outWidth);
    lefts[y] = rights[y] == 0 ? g->outWidth : most(0, __builtin_reduce_min(first) - g->windowWidth + 1);
  }
}

// The result for a patch of pure background. It is bit-identical to what `multiply` would give.
static void convolveBlank(const Geometry *g, float shade, const float *kernel, const float *bias, float *result) {
  for (int c = 0; c < g->outChannels; c += LANES) {
    Floats sum = load(bias + c);
    for (int tap = 0; tap < g->taps; tap++) sum += shade * load(kernel + tap * g->outChannels + c);
    store(result + c, sum);
  }
}

// A model's first convolution, with one input channel. All patches of pure background share one result.
KERNEL(convolveImage)(const Geometry *g, const Geometry *pool, int samples, const float input[samples * g->inSize],
                      const float kernel[g->taps * g->outChannels], const float bias[g->outChannels],
                      float output[samples * pool->outSize], OPTIONAL int winners[samples * pool->outSize],
                      SCRATCH float unpooled[g->outSize], SCRATCH int taps[g->taps],
                      SCRATCH int origins[g->outPixels], SCRATCH int places[g->outPixels],
                      SCRATCH float blank[g->outChannels], SCRATCH int edges[2 * g->inHeight]) {
  REQUIRES(g->isInside && g->inChannels == 1 && g->strideY == 1 && g->strideX == 1);
  REQUIRES(pool->inChannels == pool->outChannels);
  REQUIRES(pool->inSize == g->outSize && (winners || pool->outSize == g->outSize));
  int channels = g->outChannels, width = g->outWidth, *lefts = edges, *rights = edges + g->inHeight;
  listTaps(g, taps);
  for (Index sample = 0; sample < samples; sample++, input += g->inSize, output += pool->outSize) {
    float *sums = winners ? unpooled : output;
    int inked = 0;
    findInk(g, input, lefts, rights);
    convolveBlank(g, input[0], kernel, bias, blank);
    for (int y = 0; y < g->outHeight; y++) {
      int left = width, right = 0;
      for (int ky = 0; ky < g->windowHeight; ky++) {
        left = least(left, lefts[y + ky]);
        right = most(right, rights[y + ky]);
      }
      for (int c = 0; c < channels; c += LANES) {
        Floats shared = load(blank + c);
        for (int x = 0; x < width; x++) storeFirst(sums + (y * width + x) * channels + c, shared, channels - c);
      }
      for (int x = left; x < right; x += LANES) {
        *(Ints *)(origins + inked + x - left) = y * g->inWidth + x + laneNumbers();
        *(Ints *)(places + inked + x - left) = (y * width + x + laneNumbers()) * channels;
      }
      inked += most(0, right - left);
    }
    multiply(&(Product){.rows = inked, .depth = g->taps, .width = channels, .sums = sums, .sumRows = places,
                        .start = bias, .left = input, .leftRows = origins, .leftColumns = taps,
                        .right = kernel, .rightStride = channels});
    if (winners) maxPoolImage(pool, unpooled, output, winners + sample * pool->outSize);
  }
}

// Samples are grouped until a product has about this depth. Otherwise a dense layer's product would have depth 1.
enum { DEPTH = 256 };

// Adds to the kernel's gradient.
KERNEL(kernelGradient)(const Geometry *g, int samples, const float input[samples * g->inSize],
                       const float gradient[samples * g->outSize], float sums[g->taps * g->outChannels],
                       SCRATCH int taps[g->taps], SCRATCH int places[g->taps],
                       SCRATCH int origins[g->outPixels + DEPTH]) {
  REQUIRES(g->isInside);
  int together = most(1, DEPTH / g->outPixels);
  listTaps(g, taps);
  listMultiples(places, g->taps, g->outChannels);
  listOrigins(g, origins);
  for (int i = g->outPixels; i < together * g->outPixels; i++) origins[i] = origins[i - g->outPixels] + g->inSize;
  for (Index first = 0; first < samples; first += together) {
    multiply(&(Product){.rows = g->taps, .depth = least(together, samples - first) * g->outPixels,
                        .width = g->outChannels, .sums = sums, .sumRows = places,
                        .left = input + first * g->inSize, .leftRows = taps, .leftColumns = origins,
                        .right = gradient + first * g->outSize, .rightStride = g->outChannels});
  }
}
