// A 3 x 3 convolution with one input channel, which is how most models begin. Its nine taps would leave the tiles of a
// matrix product almost empty, so here a thread keeps the taps of four output channels in registers.
#pragma once
#include "geometry.cuh"
#include "layers-channels.cuh"

constexpr int GREY_SIDE = 3, GREY_TAPS = GREY_SIDE * GREY_SIDE;

INLINE float operand(float value, bool rounds) { return rounds ? __uint_as_float(packBf16(0, value)) : value; }

// The input under one output pixel's window.
struct GreyPatch {
  float taps[GREY_TAPS];
  int row;
  Floats<4> gradient;

  static INLINE GreyPatch at(int row, const Geometry& g, const float* in) {
    const Pixel pixel = g.out.locate(row);
    const int top = g.topOf(pixel.y), left = g.leftOf(pixel.x), width = g.in.width.value, height = g.in.height.value;
    const float* corner = in + ((pixel.sample * height + top) * width + left);
    GreyPatch patch = {{}, row};
    UNROLL for (int tap = 0; tap < GREY_TAPS; tap++) {
      const unsigned y = top + tap / GREY_SIDE, x = left + tap % GREY_SIDE;
      if (y < height && x < width) patch.taps[tap] = corner[tap / GREY_SIDE * width + tap % GREY_SIDE];
    }
    return patch;
  }
};

// With `Rounds`, operands are rounded to bf16, to match the tensor cores.
template <bool Rounds>
INLINE void greyConvolve(int rows, const Geometry& g, const float* in, const float* kernel, const float* bias, float* out) {
  const Column<4> column(g.out.channels.value);
  if (!column.exists()) return;
  Floats<4> weights[GREY_TAPS], biases;
  UNROLL for (int i = 0; i < 4; i++) {
    biases[i] = bias ? bias[column.channel + i] : 0;
    UNROLL for (int tap = 0; tap < GREY_TAPS; tap++) weights[tap][i] = operand(kernel[column.indexOf(tap) + i], Rounds);
  }
  column.forEach<4>(rows, [&](int row) { return GreyPatch::at(row, g, in); }, [&](const GreyPatch& patch) {
    Floats<4> sums = biases;
    UNROLL for (int tap = 0; tap < GREY_TAPS; tap++) {
      UNROLL for (int i = 0; i < 4; i++) sums[i] += operand(patch.taps[tap], Rounds) * weights[tap][i];
    }
    store(out + column.indexOf(patch.row), sums);
  });
}

// Each part of the rows gives one part of the gradient, for sumAndUpdate.
template <bool Rounds>
INLINE void greyKernelGradient(int rows, const Geometry& g, const float* gradient, const float* in, float* parts) {
  const Column<4> column(g.out.channels.value);
  const auto fetch = [&](int row) {
    GreyPatch patch = GreyPatch::at(row, g, in);
    patch.gradient = load<4>(gradient + column.indexOf(row));
    return patch;
  };
  Floats<4> sums[GREY_TAPS] = {};
  column.forEach<4>(rows, fetch, [&](const GreyPatch& patch) {
    UNROLL for (int tap = 0; tap < GREY_TAPS; tap++) {
      const float input = operand(patch.taps[tap], Rounds);
      UNROLL for (int i = 0; i < 4; i++) sums[tap][i] += input * operand(patch.gradient[i], Rounds);
    }
  });
  column.savePart(sums, parts);
}

// Defines greyConvolveFloat32 and greyKernelGradientFloat32, or the same for bf16.
#define GREY_KERNELS(name, Rounds)                                                                                 \
  KERNEL(CHANNEL_THREADS)                                                                                          \
  greyConvolve##name(const Step* step, Geometry g, const float* in, const float* kernel, const float* bias,        \
                     float* out) {                                                                                 \
    greyConvolve<Rounds>(g.out.pixels(*step), g, in, kernel, bias, out);                                           \
  }                                                                                                                \
  KERNEL(CHANNEL_THREADS)                                                                                          \
  greyKernelGradient##name(const Step* step, Geometry g, const float* gradient, const float* in, float* parts) {   \
    greyKernelGradient<Rounds>(g.out.pixels(*step), g, gradient, in, parts);                                       \
  }
