// From an image's bytes to a model's input, in double precision, as recipe/image-preparer.ts does it.
#include "kernel.h"

typedef unsigned char Byte;
typedef Byte Bytes __attribute__((ext_vector_type(LANES), aligned(1), may_alias));

// Zero pixels around the image: enough for a bilinear read at any clamped position.
enum { BORDER = 2 };

// Where the output's first pixel comes from, and how that moves with each column. With each row it moves at right angles.
typedef struct {
  double x, y, along, across;
} Warp;

// Half a vector of floats, so that its doubles fit in one register.
enum { HALF = LANES / 2 };
typedef double Wide __attribute__((ext_vector_type(HALF)));
typedef float Narrow __attribute__((ext_vector_type(HALF), aligned(4), may_alias));
typedef int Whole __attribute__((ext_vector_type(HALF)));

INLINE Ints loadBytes(const Byte *from) { return __builtin_convertvector(*(const Bytes *)from, Ints); }

KERNEL(normalizeImages)(int count, double gain, double offset, const Byte pixels[count], float inputs[count]) {
  for (int i = 0; i < count; i += LANES) {
    Doubles shades = __builtin_convertvector(loadBytes(pixels + i), Doubles);
    storeFirst(inputs + i, __builtin_convertvector(shades * gain + offset, Floats), count - i);
  }
}

// Also a value that is no number.
INLINE Wide clamped(Wide values, double limit) {
  values = values > 0 ? values : (Wide)0;
  return values < limit ? values : (Wide)limit;
}

// `corners` holds, for each pixel, its byte and those to its right, below it, and below on the right.
INLINE Wide interpolate(const int *corners, int stride, Wide x, Wide y) {
  Whole left = __builtin_convertvector(x, Whole), top = __builtin_convertvector(y, Whole), four;
  Whole at = top * stride + left;
  UNROLLED for (int lane = 0; lane < HALF; lane++) four[lane] = corners[at[lane]];
  Wide shade[4];
  UNROLLED for (int i = 0; i < 4; i++) shade[i] = __builtin_convertvector((four >> 8 * i) & 255, Wide);
  x -= __builtin_convertvector(left, Wide);
  Wide upper = shade[0] + (shade[1] - shade[0]) * x, lower = shade[2] + (shade[3] - shade[2]) * x;
  return upper + (lower - upper) * (y - __builtin_convertvector(top, Wide));
}

// A row's last vector spills into the next row, which is written later, or into the slack.
KERNEL(augmentImages)(int samples, int height, int width, double gain, double offset,
                      const Byte pixels[samples * height * width], const Warp warps[samples],
                      float inputs[samples * height * width],
                      SCRATCH int bordered[(height + 2 * BORDER) * (width + 2 * BORDER) + 1],
                      SCRATCH int corners[(height + 2 * BORDER) * (width + 2 * BORDER)]) {
  int stride = width + 2 * BORDER, area = (height + 2 * BORDER) * stride;
  fillFloats((float *)bordered, 0, area + 1);
  for (int sample = 0; sample < samples; sample++) {
    for (int y = 0; y < height; y++, pixels += width) {
      for (int x = 0; x < width; x += LANES) {
        storeFirst((float *)bordered + (y + BORDER) * stride + BORDER + x, floatsOf(loadBytes(pixels + x)), width - x);
      }
    }
    for (int at = 0; at < area - stride; at += LANES) {
      const int *upper = bordered + at, *lower = upper + stride;
      *(Ints *)(corners + at) = *(const Ints *)upper | *(const Ints *)(upper + 1) << 8 | *(const Ints *)lower << 16 |
                                *(const Ints *)(lower + 1) << 24;
    }
    Warp warp = warps[sample];
    for (int y = 0; y < height; y++, inputs += width) {
      Wide columns;
      UNROLLED for (int lane = 0; lane < HALF; lane++) columns[lane] = lane;
      for (int x = 0; x < width; x += HALF, columns += (double)HALF) {
        Wide fromX = clamped(BORDER + warp.x + y * warp.across + columns * warp.along, width + BORDER);
        Wide fromY = clamped(BORDER + warp.y + y * warp.along - columns * warp.across, height + BORDER);
        *(Narrow *)(inputs + x) = __builtin_convertvector(interpolate(corners, stride, fromX, fromY) * gain + offset, Narrow);
      }
    }
  }
}
