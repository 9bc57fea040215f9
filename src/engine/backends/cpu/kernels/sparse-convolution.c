// Convolutions that skip zeros, on an input that is padded already. A dense layer is the case of one pixel.
//
//   kernel   [windowHeight, run, outChannels]
//   flipped  [outChannels, windowHeight, run]
//   pool     a fused max-pool, whose `winners` hold the output pixel of each maximum; or 1 x 1, without `winners`
#include "nonzeros.h"

// The number of floats that can be expected to stay in the L1 cache.
enum { CACHE = 6144 };

// `starts` receives the index of each pixel's first entry. An entry's row is counted from the left edge of the image,
// not of a window.
static void listInputs(const Geometry *g, const float *input, Nonzero *nonzeros, int *starts) {
  Nonzero *end = nonzeros;
  int channels = g->inChannels, rowBytes = g->outChannels * sizeof(float);
  for (int y = 0; y < g->inHeight; y++) {
    for (int x = 0, row = 0; x < g->inWidth; x++) {
      *starts++ = end - nonzeros;
      for (int c = 0; c < channels; c++, row += rowBytes) end = appendNonzero(end, input++, row);
    }
  }
  *starts = end - nonzeros;
}

// Adds the window rows in [top, bottom). One run of the input lies under each of them, each time for a different output
// row.
static void addWindowRows(const Geometry *g, const Lines *shape, int top, int bottom, const float *kernel,
                          const Nonzero *nonzeros, const int *starts, float *output) {
  int lastOrigin = (g->outHeight - 1) * g->strideY;
  for (int y = top; y < lastOrigin + bottom; y += g->strideY) {
    int ky = most(top, y - lastOrigin), lines = least(bottom, y + 1) - ky;
    float *sums = output + (y - ky) / g->strideY * g->outWidth * g->outChannels;
    for (int x = 0; x < g->outWidth; x++, sums += g->outChannels) {
      const int *run = starts + y * g->inWidth + x * g->strideX;
      const float *rows = kernel + (ky * g->run - x * g->strideX * g->inChannels) * g->outChannels;
      addNonzeros(shape, lines, sums, rows, nonzeros + run[0], nonzeros + run[g->windowWidth]);
    }
  }
}

KERNEL(convolveSparse)(const Geometry *g, const Geometry *pool, int samples, const float input[samples * g->inSize],
                       const float kernel[g->taps * g->outChannels], const float bias[g->outChannels],
                       float output[samples * pool->outSize], OPTIONAL int winners[samples * pool->outSize],
                       SCRATCH float unpooled[g->outSize], SCRATCH Nonzero nonzeros[g->inSize + 1],
                       SCRATCH int starts[g->inHeight * g->inWidth + 1]) {
  REQUIRES(g->isInside && pool->inChannels == pool->outChannels);
  REQUIRES(pool->inSize == g->outSize && (winners || pool->outSize == g->outSize));
  Lines shape = linesOf(g->outChannels, -g->outWidth * g->outChannels, g->run * g->outChannels);
  int together = g->strideY > 1 ? 1 : most(1, least(shape.tileLines, CACHE / shape.rowStride));
  for (Index sample = 0; sample < samples; sample++, input += g->inSize, output += pool->outSize) {
    float *sums = winners ? unpooled : output;
    listInputs(g, input, nonzeros, starts);
    for (int pixel = 0; pixel < g->outPixels; pixel++) copyFloats(sums + pixel * g->outChannels, bias, g->outChannels);
    for (int ky = 0; ky < g->windowHeight; ky += together) {
      addWindowRows(g, &shape, ky, least(ky + together, g->windowHeight), kernel, nonzeros, starts, sums);
    }
    if (winners) maxPoolImage(pool, unpooled, output, winners + sample * pool->outSize);
  }
}

// Adds to the kernel's gradient, `sums`, and writes the input's gradient, `result`. It visits only the pool's maxima.
KERNEL(pooledGradients)(const Geometry *g, const Geometry *pool, int samples, const float input[samples * g->inSize],
                        const float gradient[samples * pool->outSize], const int winners[samples * pool->outSize],
                        OPTIONAL const float flipped[g->outChannels * g->taps],
                        OPTIONAL float sums[g->taps * g->outChannels], OPTIONAL float result[samples * g->inSize],
                        SCRATCH float flippedSums[g->outChannels * g->taps], SCRATCH int origins[g->outPixels],
                        SCRATCH Nonzero nonzeros[samples * pool->outPixels + 1]) {
  REQUIRES(g->isInside && pool->inSize == g->outSize && (flipped || !result));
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

// Adds to a dense layer's gradient. Each input gets a list of the samples in which it is not zero.
KERNEL(denseGradient)(int samples, int inputs, int outputs, const float input[samples * inputs],
                      const float gradient[samples * outputs], float sums[inputs * outputs],
                      SCRATCH Nonzero nonzeros[samples + 1]) {
  Lines shape = linesOf(outputs, 0, 0);
  for (int i = 0; i < inputs; i++, sums += outputs) {
    Nonzero *end = nonzeros;
    for (int sample = 0; sample < samples; sample++) {
      end = appendNonzero(end, input + sample * inputs + i, sample * outputs * sizeof(float));
    }
    addNonzeros(&shape, 1, sums, gradient, nonzeros, end);
  }
}

KERNEL(flipKernel)(const Geometry *g, const float kernel[g->taps * g->outChannels],
                   float flipped[g->outChannels * g->taps]) {
  transpose(kernel, g->outChannels, flipped, g->taps, g->taps, g->outChannels);
}

// Each output pixel gets a list of the channels that have a gradient there.
KERNEL(inputGradient)(const Geometry *g, int samples, const float gradient[samples * g->outSize],
                      const float flipped[g->outChannels * g->taps], float result[samples * g->inSize],
                      SCRATCH int origins[g->outPixels], SCRATCH Nonzero nonzeros[g->outChannels + 1]) {
  REQUIRES(g->isInside);
  int channels = g->outChannels, rowBytes = g->taps * sizeof(float);
  Lines shape = linesOf(g->run, g->inWidth * g->inChannels, g->run);
  listOrigins(g, origins);
  for (int sample = 0; sample < samples; sample++, result += g->inSize) {
    fillFloats(result, 0, g->inSize);
    for (int pixel = 0; pixel < g->outPixels; pixel++) {
      Nonzero *end = nonzeros;
      for (int c = 0; c < channels; c++) end = appendNonzero(end, gradient++, c * rowBytes);
      addNonzeros(&shape, g->windowHeight, result + origins[pixel], flipped, nonzeros, end);
    }
  }
}
