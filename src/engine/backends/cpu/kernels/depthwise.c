// Depthwise convolution. The kernel is [windowHeight, windowWidth, channels]. Each image is first copied into a frame of
// zeros, which stays in the cache, so that the loops need no bounds checks.
#include "kernel.h"

// Where a window's taps lie in a frame, in floats.
typedef struct {
  int channels, tapsDown, tapsAcross;
  Index row, tapDown, tapAcross;
} Frame;

INLINE int reachDown(const Geometry *g) { return (g->windowHeight - 1) * g->dilationY; }
INLINE int reachAcross(const Geometry *g) { return (g->windowWidth - 1) * g->dilationX; }

// Its floats start as zeros. Every image then goes to the same places, so the rest stay zero.
static Frame clearedFrame(const Geometry *g, float *floats) {
  int channels = g->inChannels, row = (g->inWidth + reachAcross(g)) * channels;
  fillFloats(floats, 0, (g->inHeight + reachDown(g)) * row);
  return (Frame){channels, g->windowHeight, g->windowWidth, row, g->dilationY * row, g->dilationX * channels};
}

static void frameInput(const Geometry *g, const Frame *frame, const float *image, float *floats) {
  int length = g->inWidth * frame->channels;
  floats += g->padTop * frame->row + g->padLeft * frame->channels;
  for (int y = 0; y < g->inHeight; y++) copyFloats(floats + y * frame->row, image + y * length, length);
}

// One row of `width` outputs, whose windows are `step` floats apart. A negative `tapStep` reads the kernel backwards.
// With constant `down` and `across`, the weights stay in registers.
INLINE void slideRow(int down, int across, Frame f, const float *input, Index step, int width, const float *kernel,
                     Index tapStep, const float *bias, float *output) {
  for (int c = 0; c < f.channels; c += LANES) {
    Floats start = bias ? load(bias + c) : (Floats)0, weights[9];
    int isSmall = __builtin_constant_p(down);
    UNROLLED for (int tap = 0; isSmall && tap < 9; tap++) weights[tap] = load(kernel + tap * tapStep + c);
    ROLLED for (int x = 0; x < width; x++) {
      Floats sum = start;
      for (int ky = 0, tap = 0; ky < down; ky++) {
        for (int kx = 0; kx < across; kx++, tap++) {
          Floats value = load(input + x * step + ky * f.tapDown + kx * f.tapAcross + c);
          sum = multiplyAdd(value, isSmall ? weights[tap] : load(kernel + tap * tapStep + c), sum);
        }
      }
      storeFirst(output + x * f.channels + c, sum, f.channels - c);
    }
  }
}

static void slide(const Frame *frame, const float *input, int strideY, int strideX, int height, int width,
                  const float *kernel, Index tapStep, const float *bias, float *output) {
  const Frame f = *frame;
  Index step = strideX * f.channels;
  for (int y = 0; y < height; y++, input += strideY * f.row, output += width * f.channels) {
    if (f.tapsDown == 3 && f.tapsAcross == 3) slideRow(3, 3, f, input, step, width, kernel, tapStep, bias, output);
    else slideRow(f.tapsDown, f.tapsAcross, f, input, step, width, kernel, tapStep, bias, output);
  }
}

KERNEL(depthwiseConvolve)(const Geometry *g, int samples, const float input[samples * g->inSize],
                          const float kernel[g->taps], OPTIONAL const float bias[g->inChannels],
                          float output[samples * g->outSize], SCRATCH float floats[g->framedSize]) {
  REQUIRES(g->inChannels == g->outChannels);
  Frame frame = clearedFrame(g, floats);
  for (int sample = 0; sample < samples; sample++, input += g->inSize, output += g->outSize) {
    frameInput(g, &frame, input, floats);
    slide(&frame, floats, g->strideY, g->strideX, g->outHeight, g->outWidth, kernel, frame.channels, bias, output);
  }
}

// It is the convolution of the gradient, spread out by the strides, with the kernel turned by half a turn.
KERNEL(depthwiseInputGradient)(const Geometry *g, int samples, const float gradient[samples * g->outSize],
                               const float kernel[g->taps], float result[samples * g->inSize],
                               SCRATCH float floats[g->framedSize]) {
  REQUIRES(g->inChannels == g->outChannels);
  Frame frame = clearedFrame(g, floats);
  int channels = frame.channels, together = g->strideX == 1 ? g->outWidth : 1;
  float *corner = floats + (reachDown(g) - g->padTop) * frame.row + (reachAcross(g) - g->padLeft) * channels;
  for (int sample = 0; sample < samples; sample++, result += g->inSize) {
    for (int y = 0; y < g->outHeight; y++) {
      for (int x = 0; x < g->outWidth; x += together, gradient += together * channels) {
        copyFloats(corner + y * g->strideY * frame.row + x * g->strideX * channels, gradient, together * channels);
      }
    }
    slide(&frame, floats, 1, 1, g->inHeight, g->inWidth, kernel + g->taps - channels, -channels, 0, result);
  }
}

// Adds one row of outputs to the sums of `down` x `across` taps, which are constants.
INLINE void sumRow(int down, int across, Frame f, const float *input, Index step, int width, const float *gradient,
                   float *sums) {
  for (int c = 0; c < f.channels; c += LANES) {
    Floats totals[9];
    UNROLLED for (int tap = 0; tap < down * across; tap++) totals[tap] = load(sums + tap * f.channels + c);
    ROLLED for (int x = 0; x < width; x++) {
      Floats slope = load(gradient + x * f.channels + c);
      UNROLLED for (int tap = 0; tap < down * across; tap++) {
        Floats value = load(input + x * step + tap / across * f.tapDown + tap % across * f.tapAcross + c);
        totals[tap] = multiplyAdd(value, slope, totals[tap]);
      }
    }
    UNROLLED for (int tap = 0; tap < down * across; tap++) storeFirst(sums + tap * f.channels + c, totals[tap], f.channels - c);
  }
}

KERNEL(depthwiseKernelGradient)(const Geometry *g, int samples, const float input[samples * g->inSize],
                                const float gradient[samples * g->outSize], float sums[g->taps],
                                SCRATCH float floats[g->framedSize]) {
  REQUIRES(g->inChannels == g->outChannels);
  const Frame f = clearedFrame(g, floats);
  Index step = g->strideX * f.channels;
  for (int sample = 0, width = g->outWidth; sample < samples; sample++, input += g->inSize) {
    frameInput(g, &f, input, floats);
    for (int y = 0; y < g->outHeight; y++, gradient += width * f.channels) {
      const float *top = floats + y * g->strideY * f.row;
      if (f.tapsDown == 3 && f.tapsAcross == 3) {
        sumRow(3, 3, f, top, step, width, gradient, sums);
        continue;
      }
      for (int ky = 0; ky < f.tapsDown; ky++) {
        for (int kx = 0, taken; kx < f.tapsAcross; kx += taken) {
          const float *from = top + ky * f.tapDown + kx * f.tapAcross;
          float *to = sums + (ky * f.tapsAcross + kx) * f.channels;
          taken = f.tapsAcross - kx >= 5 ? 5 : 1;
          if (taken == 5) sumRow(1, 5, f, from, step, width, gradient, to);
          else sumRow(1, 1, f, from, step, width, gradient, to);
        }
      }
    }
  }
}
