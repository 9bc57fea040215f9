// A convolution and its two gradients as matrix products, with no patch ever written to memory.
// A dense layer is a convolution of one pixel.
#pragma once
#include "gemm.cuh"
#include "geometry.cuh"

// A view of `image` with a column for each tap and channel.
template <bool MinorIsDepth>
INLINE View<MinorIsDepth> windowsOn(const float* data, const Shape& image, int rows, int taps) {
  const int channels = image.channels.value;
  return {data, rows, taps * channels, channels, image.height.value, image.width.value};
}

// [output pixel][tap and input channel]: the input under each window.
template <bool MinorIsDepth>
struct Patches : View<MinorIsDepth> {
  const Geometry& g;

  INLINE Patches(const Step& step, const Geometry& g, const float* in)
      : View<MinorIsDepth>(windowsOn<MinorIsDepth>(in, g.in, g.out.pixels(step), g.taps())), g(g) {}

  INLINE Term major(int pixel) const {
    const Pixel at = g.out.locate(pixel);
    const int top = g.topOf(at.y), left = g.leftOf(at.x);
    return {g.in.indexOf(at.sample, top, left, 0), top, left};
  }

  INLINE Term minor(int index) const {
    const Tap tap = g.tapOf(index, g.in);
    return {g.in.indexOf(0, tap.y, tap.x, tap.channel), tap.y, tap.x};
  }
};

// [input pixel][tap and output channel]: the gradient of the output that read this pixel through this tap. Such an
// output exists only if the pixel and the tap have the same remainders modulo the strides. Those are the `phase`.
struct Echoes : View<true> {
  const Geometry& g;

  INLINE Echoes(const Step& step, const Geometry& g, const float* gradient)
      : View(windowsOn<true>(gradient, g.out, g.in.pixels(step), g.taps())), g(g) {}

  INLINE Term major(int pixel) const {
    const Pixel at = g.in.locate(pixel);
    int y = at.y + g.padTop, x = at.x + g.padLeft;
    const int phase = peelStrides(y, x);
    return {g.out.indexOf(at.sample, y, x, 0), y, x, phase};
  }

  INLINE Term minor(int index) const {
    Tap tap = g.tapOf(index, g.out);
    const int phase = peelStrides(tap.y, tap.x);
    return {g.out.indexOf(0, -tap.y, -tap.x, tap.channel), -tap.y, -tap.x, phase};
  }

  INLINE int peelStrides(int& y, int& x) const { return g.strideY.peel(y) * g.strideX.value + g.strideX.peel(x); }
};

// [row][output channel]: the kernel, or the output's gradient, as it lies in memory.
struct Rows : View<false> {
  INLINE Rows(const Geometry& g, const float* values, int rows)
      : View{values, rows, g.out.channels.value, g.out.channels.value} {}

  INLINE Term major(int row) const { return {row * minors}; }
  INLINE Term minor(int channel) const { return {channel}; }
};

// [input channel][tap and output channel]
struct TurnedKernel : View<true> {
  const Geometry& g;

  INLINE TurnedKernel(const Geometry& g, const float* kernel)
      : View{kernel, g.in.channels.value, g.taps() * g.out.channels.value, g.out.channels.value}, g(g) {}

  INLINE Term major(int inChannel) const { return {inChannel * run}; }

  INLINE Term minor(int index) const {
    const int channel = g.out.channels.peel(index);
    return {index * majors * run + channel};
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
  KERNEL(GEMM_THREADS, 3)                                                                                          \
  convolve##TileN(const Step* step, Geometry g, const float* in, const float* kernel, const float* bias,           \
                  float* out) {                                                                                    \
    convolve<Core, TileN>(*step, g, in, kernel, bias, out);                                                        \
  }                                                                                                                \
  KERNEL(GEMM_THREADS, 3)                                                                                          \
  inputGradient##TileN(const Step* step, Geometry g, const float* gradient, const float* kernel, float* to) {      \
    inputGradient<Core, TileN>(*step, g, gradient, kernel, to);                                                    \
  }                                                                                                                \
  KERNEL(GEMM_THREADS, 3)                                                                                          \
  kernelGradient##TileN(const Step* step, Geometry g, const float* gradient, const float* in, float* parts) {      \
    kernelGradient<Core, TileN>(*step, g, gradient, in, parts);                                                    \
  }
