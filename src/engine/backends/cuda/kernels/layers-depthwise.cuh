// Depthwise convolution. The kernel is [tap][channel]. A thread takes `Width` neighbouring channels, 1 or 4.
#pragma once
#include "layers-channels.cuh"
#include "layers-elementwise.cuh"

INLINE bool isWithin(int position, const Divisor& length) {
  return static_cast<unsigned>(position) < static_cast<unsigned>(length.value);
}

// Forward, a thread's pixel is an output, which reads the inputs under its window. Backward it is an input, which reads
// the gradient of each output whose window has a tap on it.
template <int Width, bool IsBackward>
INLINE void depthwise(const Step& step, const Geometry& g, const float* __restrict__ from, const float* __restrict__ kernel,
                      const float* bias, float* to) {
  const Shape &mine = IsBackward ? g.in : g.out, &other = IsBackward ? g.out : g.in;
  int pixel = elementIndex() * Width;
  const int channel = mine.channels.peel(pixel);
  const Pixel at = mine.locate(pixel);
  if (at.sample >= step.count) return;
  // The position that a tap reads along one axis, or a negative number for none.
  const auto sourceOf = [](int own, int tap, int padding, const Divisor& stride) {
    if (!IsBackward) return own * stride.value - padding + tap;
    int position = own + padding - tap;
    return position < 0 || stride.peel(position) != 0 ? -1 : position;
  };
  Floats<Width> sum = {};
  UNROLL for (int i = 0; i < Width; i++) sum[i] = bias ? bias[channel + i] : 0;
#pragma unroll 1
  for (int ky = 0; ky < g.windowHeight; ky++) {
    const int y = sourceOf(at.y, ky * g.dilationY, g.padTop, g.strideY);
#pragma unroll 3
    for (int kx = 0; kx < g.windowWidth.value; kx++) {
      const int x = sourceOf(at.x, kx * g.dilationX, g.padLeft, g.strideX);
      if (!isWithin(y, other.height) || !isWithin(x, other.width)) continue;
      const Floats<Width> values = load<Width>(from + other.indexOf(at.sample, y, x, channel));
      // A tensor in the weight vector may start at any float, so its loads are scalar.
      const float* weights = kernel + (ky * g.windowWidth.value + kx) * mine.channels.value + channel;
      UNROLL for (int i = 0; i < Width; i++) sum[i] += values[i] * weights[i];
    }
  }
  store(to + elementIndex() * Width, sum);
}

// On the grid of layers-channels.cuh, with each weight of the kernel as one channel.
template <int Width>
INLINE void depthwiseKernelGradient(const Step& step, const Geometry& g, const float* in, const float* gradient, float* parts) {
  const Column<Width> column(g.taps() * g.in.channels.value);
  const Tap tap = g.tapOf(column.channel, g.in);
  const auto fetch = [&](int pixel) {
    const Pixel at = g.out.locate(pixel);
    const int y = g.topOf(at.y) + tap.y, x = g.leftOf(at.x) + tap.x;
    Floats<Width> products = {};
    if (!isWithin(y, g.in.height) || !isWithin(x, g.in.width)) return products;
    const Floats<Width> values = load<Width>(in + g.in.indexOf(at.sample, y, x, tap.channel));
    const Floats<Width> slopes = load<Width>(gradient + pixel * g.in.channels.value + tap.channel);
    UNROLL for (int i = 0; i < Width; i++) products[i] = values[i] * slopes[i];
    return products;
  };
  Floats<Width> sums[1] = {};
  column.template forEach<4>(g.out.pixels(step), fetch, [&](const Floats<Width>& products) { sums[0] += products; });
  column.savePart(sums, parts);
}

#define DEPTHWISE_KERNELS(Width)                                                                                       \
  KERNEL(ELEMENT_THREADS)                                                                                              \
  depthwiseConvolve##Width(const Step* step, Geometry g, const float* in, const float* kernel, const float* bias,      \
                           float* out) {                                                                               \
    depthwise<Width, false>(*step, g, in, kernel, bias, out);                                                          \
  }                                                                                                                    \
  KERNEL(ELEMENT_THREADS)                                                                                              \
  depthwiseInputGradient##Width(const Step* step, Geometry g, const float* gradient, const float* kernel, float* to) { \
    depthwise<Width, true>(*step, g, gradient, kernel, nullptr, to);                                                   \
  }                                                                                                                    \
  KERNEL(CHANNEL_THREADS)                                                                                              \
  depthwiseKernelGradient##Width(const Step* step, Geometry g, const float* in, const float* gradient, float* parts) { \
    depthwiseKernelGradient<Width>(*step, g, in, gradient, parts);                                                     \
  }

DEPTHWISE_KERNELS(1)
DEPTHWISE_KERNELS(4)
