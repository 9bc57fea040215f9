// Convolutions as matrix products over patches, on an input that is padded already. A dense layer is the case of one pixel.
//
//   kernel   [windowHeight, windowWidth, inChannels, outChannels]
//   flipped  [outChannels, windowHeight, windowWidth, inChannels]
//   pool     a fused max-pool, whose `winners` hold the output pixel of each maximum; or 1 x 1, without `winners`
#include "multiply.h"

INLINE int tapOffset(const Geometry *g, int tap) {
  return (tap / g->windowWidth * g->dilationY * g->inWidth + tap % g->windowWidth * g->dilationX) * g->inChannels;
}

// For each row of the kernel matrix, the offset of its input from the patch's origin, in floats.
static int *listTaps(const Geometry *g, int *taps) {
  for (int tap = 0, row = 0; row < g->taps; tap++) {
    for (int c = 0, offset = tapOffset(g, tap); c < g->inChannels; c++) taps[row++] = offset + c;
  }
  return taps;
}

// A product takes at most this many pixels, which keeps its left operand in the cache. Small images are grouped to reach it.
enum { PIXELS = 192 };

// Lists the origins of as many samples' patches as one product takes, and at least one sample's. Returns their number.
static int listGroup(const Geometry *g, int *origins) {
  int together = most(1, PIXELS / g->outPixels);
  listOrigins(g, origins);
  for (int i = g->outPixels; i < together * g->outPixels; i++) origins[i] = origins[i - g->outPixels] + g->inSize;
  return together;
}

// Runs the statement that follows for each product: `count` pixels from `first` on, counted from the start of `sample`.
#define EACH_PRODUCT(together)                                                                               \
  for (Index sample = 0; sample < samples; sample += together)                                               \
    for (int first = 0, pixels = least(together, samples - sample) * g->outPixels, count;                    \
         count = least(PIXELS, pixels - first), first < pixels; first += PIXELS)

KERNEL(convolve)(const Geometry *g, int samples, const float input[samples * g->inSize],
                 const float kernel[g->taps * g->outChannels], const float bias[g->outChannels],
                 float output[samples * g->outSize], SCRATCH int taps[g->taps], SCRATCH int places[PIXELS],
                 SCRATCH int origins[g->outPixels + PIXELS]) {
  REQUIRES(g->isInside);
  int channels = g->outChannels, together = listGroup(g, origins);
  listTaps(g, taps);
  listMultiples(places, PIXELS, channels);
  EACH_PRODUCT(together) {
    multiply(&(Product){.rows = count, .depth = g->taps, .width = channels,
                        .sums = output + sample * g->outSize + first * channels, .sumRows = places, .start = bias,
                        .left = input + sample * g->inSize, .leftRows = origins + first, .leftColumns = taps,
                        .right = kernel, .rightStride = channels});
  }
}

// Adds to the kernel's gradient.
KERNEL(kernelGradient)(const Geometry *g, int samples, const float input[samples * g->inSize],
                       const float gradient[samples * g->outSize], float sums[g->taps * g->outChannels],
                       SCRATCH int taps[g->taps], SCRATCH int places[g->taps],
                       SCRATCH int origins[g->outPixels + PIXELS]) {
  REQUIRES(g->isInside);
  int channels = g->outChannels, together = listGroup(g, origins);
  listTaps(g, taps);
  listMultiples(places, g->taps, channels);
  EACH_PRODUCT(together) {
    multiply(&(Product){.rows = g->taps, .depth = count, .width = channels, .sums = sums, .sumRows = places,
                        .left = input + sample * g->inSize, .leftRows = taps, .leftColumns = origins + first,
                        .right = gradient + sample * g->outSize + first * channels, .rightStride = channels});
  }
}

KERNEL(flipKernel)(const Geometry *g, const float kernel[g->taps * g->outChannels],
                   float flipped[g->outChannels * g->taps]) {
  transpose(kernel, g->outChannels, flipped, g->taps, g->taps, g->outChannels);
}

// One product for each tap of the window, since through one tap no two outputs read the same input.
KERNEL(inputGradient)(const Geometry *g, int samples, const float gradient[samples * g->outSize],
                      const float flipped[g->outChannels * g->taps], float result[samples * g->inSize],
                      SCRATCH int rows[PIXELS], SCRATCH int columns[g->outChannels],
                      SCRATCH int origins[g->outPixels + PIXELS], SCRATCH float zeros[g->inChannels]) {
  REQUIRES(g->isInside);
  int channels = g->outChannels, width = g->inChannels, together = listGroup(g, origins);
  int writesAll = g->taps == width && g->outPixels * width == g->inSize;
  listMultiples(rows, PIXELS, channels);
  listMultiples(columns, channels, 1);
  fillFloats(zeros, 0, width);
  EACH_PRODUCT(together) {
    if (!writesAll && first == 0) fillFloats(result + sample * g->inSize, 0, pixels / g->outPixels * g->inSize);
    for (int tap = 0; tap * width < g->taps; tap++) {
      multiply(&(Product){.rows = count, .depth = channels, .width = width,
                          .sums = result + sample * g->inSize + tapOffset(g, tap), .sumRows = origins + first,
                          .start = writesAll ? zeros : 0, .left = gradient + sample * g->outSize + first * channels,
                          .leftRows = rows, .leftColumns = columns, .right = flipped + tap * width, .rightStride = g->taps});
    }
  }
}

// For each sample, `product` [rows, columns] = `left` [rows, depth] times `right` [depth, columns].
KERNEL(multiplyMatrices)(int samples, int rows, int depth, int columns, const float left[samples * rows * depth],
                         const float right[samples * depth * columns], float product[samples * rows * columns],
                         SCRATCH int tables[2 * rows + depth], SCRATCH float zeros[columns]) {
  fillFloats(zeros, 0, columns);
  Product p = {.rows = rows, .depth = depth, .width = columns, .sums = product, .start = zeros, .left = left,
               .right = right, .rightStride = columns, .sumRows = listMultiples(tables, rows, columns),
               .leftRows = listMultiples(tables + rows, rows, depth), .leftColumns = listMultiples(tables + 2 * rows, depth, 1)};
  for (; samples > 0; samples--, p.sums += rows * columns, p.left += rows * depth, p.right += depth * columns) multiply(&p);
}
