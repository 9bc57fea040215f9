// Shapes as run-time values, for the layer-by-layer path. Tensors are [sample][y][x][channel].
#pragma once
#include "common.cuh"

// Divides numbers from 0 to 2^31 - 1 by a multiplication, since a GPU has no instruction for integer division.
struct Divisor {
  int value;
  unsigned magic;
  int shift;

  INLINE int divide(int number) const { return (__umulhi(number, magic) + number) >> shift; }

  // Returns the remainder, and leaves the quotient in `number`.
  INLINE int peel(int& number) const {
    const int quotient = divide(number), remainder = number - quotient * value;
    number = quotient;
    return remainder;
  }
};

struct Pixel {
  int sample, y, x;
};

// A position in a window.
struct Tap {
  int y, x, channel;
};

struct Shape {
  Divisor height, width, channels;

  INLINE int pixels(const Step& step) const { return step.count * height.value * width.value; }

  INLINE Pixel locate(int pixel) const {
    const int x = width.peel(pixel), y = height.peel(pixel);
    return {pixel, y, x};
  }

  INLINE int indexOf(int sample, int y, int x, int channel) const {
    return ((sample * height.value + y) * width.value + x) * channels.value + channel;
  }
};

// A window that slides over `in` and gives `out`.
struct Geometry {
  Shape in, out;
  Divisor windowWidth, strideY, strideX;
  int windowHeight, padTop, padLeft, dilationY, dilationX;

  INLINE int taps() const { return windowHeight * windowWidth.value; }
  INLINE int topOf(int outY) const { return outY * strideY.value - padTop; }
  INLINE int leftOf(int outX) const { return outX * strideX.value - padLeft; }

  // `index` is a flat index into the window, with the channels of `side` innermost.
  INLINE Tap tapOf(int index, const Shape& side) const {
    const int channel = side.channels.peel(index), x = windowWidth.peel(index);
    return {index * dilationY, x * dilationX, channel};
  }
};
