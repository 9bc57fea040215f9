// A model's first convolution, with one input channel and a stride of 1. See dense-convolution.c for the layouts.
//
// Most of a digit's image is background, which is taken to be the value of its first pixel. Only the pool's windows whose
// patches contain another value, called ink, need a matrix product. Without a pool, each output pixel is a window.
#include "multiply.h"

// A row's windows from `left` up to `right` contain ink.
typedef struct {
  int left, right;
} Span;

// For each image row, the output columns whose patches contain ink of that row.
static void findInk(const Geometry *g, const float *image, Span *spans) {
  float background = image[0];
  for (int y = 0; y < g->inHeight; y++, image += g->inWidth) {
    Ints first = g->inWidth, last = -1;
    for (int x = 0; x < g->inWidth; x += LANES) {
      Ints columns = x + laneNumbers(), isInk = (load(image + x) != background) & (columns < g->inWidth);
      first = isInk ? __builtin_elementwise_min(first, columns) : first;
      last = isInk ? columns : last;
    }
    spans[y].right = least(__builtin_reduce_max(last) + 1, g->outWidth);
    spans[y].left = spans[y].right == 0 ? g->outWidth : most(0, __builtin_reduce_min(first) - g->windowWidth + 1);
  }
}

// Writes the span of each row of windows, and lists the patches' origins, window by window. Returns how many it listed.
// `side` is the pool's, as a constant, or 0 for any pool.
INLINE int listInk(int side, const Geometry *g, const Geometry *pool, const float *image, Span *spans, int *origins) {
  int height = side ? side : pool->windowHeight, width = side ? side : pool->windowWidth;
  int count = 0, step = side ? side : pool->strideX, across = g->inWidth;
  findInk(g, image, spans);
  for (int y = 0; y < pool->outHeight; y++) {
    int top = y * pool->strideY, left = g->outWidth, right = 0;
    for (int row = top; row < top + height + g->windowHeight - 1; row++) {
      left = least(left, spans[row].left);
      right = most(right, spans[row].right);
    }
    // Later rows of windows do not read the span that this replaces.
    Span span = spans[y] = right == 0 ? (Span){} : (Span){left / step, divideUp(right, step)};
    ROLLED for (int x = span.left; x < span.right; x++) {
      for (int dy = 0; dy < height; dy++) {
        for (int dx = 0; dx < width; dx++) origins[count++] = (top + dy) * across + x * step + dx;
      }
    }
  }
  return count;
}

// The result for a patch of pure background. It is bit-identical to what `multiply` would give.
static void convolveBlank(const Geometry *g, float background, const float *kernel, const float *bias, float *result) {
  for (int c = 0; c < g->outChannels; c += LANES) {
    Floats sum = load(bias + c);
    for (int tap = 0; tap < g->taps; tap++) sum = multiplyAdd(background, load(kernel + tap * g->outChannels + c), sum);
    store(result + c, sum);
  }
}

// Writes each window's maximum of `sums`, or `blank` if it has no ink. On a tie, the first pixel wins.
INLINE void poolInk(int side, const Geometry *pool, const Span *spans, const float *sums, const float *blank,
                    float *output, int *winners) {
  int height = side ? side : pool->windowHeight, width = side ? side : pool->windowWidth;
  int channels = pool->inChannels, across = pool->inWidth, columns = pool->outWidth, step = side ? side : pool->strideX;
  for (int c = 0; c < channels; c += LANES) {
    const float *from = sums + c;
    for (int y = 0, at = c; y < pool->outHeight; y++) {
      Span span = spans[y];
      ROLLED for (int x = 0, corner = y * pool->strideY * across; x < columns; x++, corner += step, at += channels) {
        int hasInk = x >= span.left && x < span.right;
        Floats best = load(hasInk ? from : blank + c);
        Ints winner = corner;
        for (int dy = 0; hasInk && dy < height; dy++) {
          for (int dx = 0; dx < width; dx++, from += channels) {
            Ints isBeaten = load(from) > best;
            best = isBeaten ? load(from) : best;
            winner = isBeaten ? (Ints)(corner + dy * across + dx) : winner;
          }
        }
        storeFirst(output + at, best, channels - c);
        if (winners) storeFirst((float *)winners + at, floatsOf(winner), channels - c);
      }
    }
  }
}

// The reverse: `deltas` gets the gradient of each listed patch, and `blank` the sum of all the other gradients.
INLINE void unpoolInk(int side, const Geometry *pool, const Span *spans, const float *gradient, const int *winners,
                      float *deltas, float *blank) {
  int height = side ? side : pool->windowHeight, width = side ? side : pool->windowWidth;
  int channels = pool->inChannels, across = pool->inWidth, columns = pool->outWidth, step = side ? side : pool->strideX;
  for (int c = 0; c < channels; c += LANES) {
    float *to = deltas + c;
    Floats rest = 0;
    for (int y = 0, at = c; y < pool->outHeight; y++) {
      Span span = spans[y];
      ROLLED for (int x = 0, corner = y * pool->strideY * across; x < columns; x++, corner += step, at += channels) {
        Floats value = load(gradient + at);
        if (x < span.left || x >= span.right) {
          rest += value;
          continue;
        }
        Ints winner = winners ? *(const Ints *)(winners + at) : (Ints)corner;
        for (int dy = 0; dy < height; dy++) {
          for (int dx = 0; dx < width; dx++, to += channels) {
            storeFirst(to, onlyWhere(winner == corner + dy * across + dx, value), channels - c);
          }
        }
      }
    }
    store(blank + c, rest);
  }
}

static int *listImageTaps(const Geometry *g, int *taps) {
  for (int tap = 0; tap < g->taps; tap++) taps[tap] = tap / g->windowWidth * g->inWidth + tap % g->windowWidth;
  return taps;
}

INLINE int isSquare(const Geometry *pool, int side) {
  return pool->windowHeight == side && pool->windowWidth == side && pool->strideX == side;
}

// Calls a function whose first parameter is `side`.
#define FOR_POOL(function, ...) \
  (isSquare(pool, 2) ? function(2, __VA_ARGS__) : isSquare(pool, 1) ? function(1, __VA_ARGS__) : function(0, __VA_ARGS__))

KERNEL(convolveImage)(const Geometry *g, const Geometry *pool, int samples, const float input[samples * g->inSize],
                      const float kernel[g->taps * g->outChannels], const float bias[g->outChannels],
                      float output[samples * pool->outSize], OPTIONAL int winners[samples * pool->outSize],
                      SCRATCH float sums[g->outSize], SCRATCH int taps[g->taps], SCRATCH int origins[g->outPixels],
                      SCRATCH int places[g->outPixels], SCRATCH float blank[g->outChannels],
                      SCRATCH int spans[2 * g->inHeight]) {
  REQUIRES(g->isInside && g->inChannels == 1 && g->strideY * g->strideX * g->dilationY * g->dilationX == 1);
  REQUIRES(pool->isInside && pool->windowHeight <= pool->strideY && pool->windowWidth <= pool->strideX);
  REQUIRES(pool->inSize == g->outSize && pool->inWidth == g->outWidth && pool->outChannels == g->outChannels);
  Product product = {.depth = g->taps, .width = g->outChannels, .sums = sums, .start = bias, .leftRows = origins,
                     .sumRows = listMultiples(places, g->outPixels, g->outChannels),
                     .leftColumns = listImageTaps(g, taps), .right = kernel, .rightStride = g->outChannels};
  for (Index at = 0; samples > 0; samples--, input += g->inSize, at += pool->outSize) {
    product.left = input;
    product.rows = FOR_POOL(listInk, g, pool, input, (Span *)spans, origins);
    multiply(&product);
    convolveBlank(g, input[0], kernel, bias, blank);
    FOR_POOL(poolInk, pool, (Span *)spans, sums, blank, output + at, winners ? winners + at : 0);
  }
}

// Adds to the kernel's gradient.
KERNEL(imageKernelGradient)(const Geometry *g, const Geometry *pool, int samples, const float input[samples * g->inSize],
                            const float gradient[samples * pool->outSize],
                            OPTIONAL const int winners[samples * pool->outSize], float sums[g->taps * g->outChannels],
                            SCRATCH float deltas[g->outSize], SCRATCH int taps[g->taps],
                            SCRATCH int origins[g->outPixels], SCRATCH int places[g->taps],
                            SCRATCH float blank[g->outChannels], SCRATCH int spans[2 * g->inHeight]) {
  REQUIRES(g->isInside && g->inChannels == 1 && g->strideY * g->strideX * g->dilationY * g->dilationX == 1);
  REQUIRES(pool->isInside && pool->windowHeight <= pool->strideY && pool->windowWidth <= pool->strideX);
  REQUIRES(pool->inSize == g->outSize && pool->inWidth == g->outWidth && pool->outChannels == g->outChannels);
  int channels = g->outChannels;
  Product product = {.rows = g->taps, .width = channels, .sums = sums, .sumRows = listMultiples(places, g->taps, channels),
                     .leftRows = listImageTaps(g, taps), .leftColumns = origins, .right = deltas, .rightStride = channels};
  for (Index at = 0; samples > 0; samples--, input += g->inSize, at += pool->outSize) {
    product.left = input;
    product.depth = FOR_POOL(listInk, g, pool, input, (Span *)spans, origins);
    FOR_POOL(unpoolInk, pool, (Span *)spans, gradient + at, winners ? winners + at : 0, deltas, blank);
    multiply(&product);
    for (float *row = sums; row < sums + g->taps * channels; row += channels) {
      for (int c = 0; c < channels; c += LANES) storeFirst(row + c, multiplyAdd(input[0], load(blank + c), load(row + c)), channels - c);
    }
  }
}
