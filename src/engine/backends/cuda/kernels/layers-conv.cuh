// A convolution and its two gradients as matrix products, with no patch ever written to memory.
// A dense layer is a convolution of one pixel.
#pragma once
#include "gemm.cuh"
#include "geometry.cuh"

// The views of gemm.cuh.

template <bool MinorIsDepth>
struct View {
  static constexpr bool minorIsDepth = MinorIsDepth;
  const Geometry& g;
  const float* data;
  int majors, minors, run;
};

// [output pixel][tap and input channel]: the input under each window.
template <bool MinorIsDepth>
struct Patches : View<MinorIsDepth> {
  INLINE Patches(const Step& step, const Geometry& g, const float* in)
      : View<MinorIsDepth>{g, in, g.out.pixels(step), g.taps() * g.in.channels.value, g.in.channels.value} {}

  INLINE int indexOf(int pixel, int tap) const {
    const Geometry& g = this->g;
    const Pixel at = g.out.locate(pixel);
    const int channel = g.in.channels.peel(tap), tapX = g.windowWidth.peel(tap);
    const int y = g.topOf(at.y) + tap, x = g.leftOf(at.x) + tapX;
    return g.in.contains(y, x) ? g.in.indexOf(at.sample, y, x, channel) : ZERO;
  }
};

// [input pixel][tap and output channel]: the gradient of the output, if any, that saw this pixel through this tap.
struct Echoes : View<true> {
  INLINE Echoes(const Step& step, const Geometry& g, const float* gradient)
      : View{g, gradient, g.in.pixels(step), g.taps() * g.out.channels.value, g.out.channels.value} {}

  INLINE int indexOf(int pixel, int tap) const {
    const Pixel at = g.in.locate(pixel);
    const int channel = g.out.channels.peel(tap), tapX = g.windowWidth.peel(tap);
    const int top = at.y - tap, left = at.x - tapX;
    const int y = g.strideY.divide(max(top + g.padTop, 0)), x = g.strideX.divide(max(left + g.padLeft, 0));
    const bool seen = g.topOf(y) == top && g.leftOf(x) == left && g.out.contains(y, x);
    return seen ? g.out.indexOf(at.sample, y, x, channel) : ZERO;
  }
};

// [row][output channel]: the kernel, or the output's gradient, as it lies in memory.
struct Rows : View<false> {
  INLINE Rows(const Geometry& g, const float* values, int rows)
      : View{g, values, rows, g.out.channels.value, g.out.channels.value} {}

  INLINE int indexOf(int row, int channel) const { return row * minors + channel; }
};

// [input channel][tap and output channel]
struct TurnedKernel : View<true> {
  INLINE TurnedKernel(const Geometry& g, const float* kernel)
      : View{g, kernel, g.in.channels.value, g.taps() * g.out.channels.value, g.out.channels.value} {}

  INLINE int indexOf(int inChannel, int tap) const {
    const int channel = g.out.channels.peel(tap);
    return (tap * majors + inChannel) * run + channel;
  }
};

// With several splits, `out` is [split][pixel][channel], for sumDenseParts.
template <template <bool, bool, int> class Core, int TileN>
INLINE void convolve(const Step& step, const Geometry& g, const float* in, const float* kernel,
                     const float* __restrict__ bias, float* __restrict__ out) {
  const Patches<true> patches(step, g, in);
  multiply<Core, TileN>(patches, Rows(g, kernel, patches.minors), [&](int pixel, int channel, float sum) {
    const int row = blockIdx.z * patches.majors + pixel;
    out[row * g.out.channels.value + channel] = bias ? sum + bias[channel] : sum;
  });
}

template <template <bool, bool, int> class Core, int TileN>
INLINE void inputGradient(const Step& step, const Geometry& g, const float* gradient, const float* kernel, float* to) {
  multiply<Core, TileN>(Echoes(step, g, gradient), TurnedKernel(g, kernel), [&](int pixel, int channel, float sum) {
    to[pixel * g.in.channels.value + channel] = sum;
  });
}

// Each split of the pixels gives one part, in whole vectors, for sumAndUpdate.
template <template <bool, bool, int> class Core, int TileN>
INLINE void kernelGradient(const Step& step, const Geometry& g, const float* gradient, const float* in, float* parts) {
  const Patches<false> patches(step, g, in);
  float* part = parts + blockIdx.z * roundUp(patches.minors * g.out.channels.value, 4);
  multiply<Core, TileN>(patches, Rows(g, gradient, patches.majors), [&](int row, int channel, float sum) {
    part[row * g.out.channels.value + channel] = sum;
  });
}

// Defines convolve32, inputGradient32 and kernelGradient32, or the same for another width of tile.
#define CONV_KERNELS(Core, TileN)                                                                                  \
  KERNEL(GEMM_THREADS, 4)                                                                                          \
  convolve##TileN(const Step* step, Geometry g, const float* in, const float* kernel, const float* bias,           \
                  float* out) {                                                                                    \
    convolve<Core, TileN>(*step, g, in, kernel, bias, out);                                                        \
  }                                                                                                                \
  KERNEL(GEMM_THREADS, 4)                                                                                          \
  inputGradient##TileN(const Step* step, Geometry g, const float* gradient, const float* kernel, float* to) {      \
    inputGradient<Core, TileN>(*step, g, gradient, kernel, to);                                                    \
  }                                                                                                                \
  KERNEL(GEMM_THREADS, 4)                                                                                          \
  kernelGradient##TileN(const Step* step, Geometry g, const float* gradient, const float* in, float* parts) {      \
    kernelGradient<Core, TileN>(*step, g, gradient, in, parts);                                                    \
  }
