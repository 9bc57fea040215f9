// Converts an image's bytes to a model's input, in double precision, like ImagePreparer in recipe/augmentation.ts.
#include "kernel.h"

typedef unsigned char Byte;
typedef Byte Bytes __attribute__((ext_vector_type(LANES), aligned(1), may_alias));

// Pixels around the image: enough for a bilinear read at any clamped position.
enum { BORDER = 2 };

// Matches the warp of recipe/augmentation.ts.
typedef struct {
  double x, y, xByColumn, yByColumn, xByRow, yByRow;
} Warp;

// Half a vector of floats, so that its doubles fit in one register.
enum { HALF = LANES / 2 };
typedef double Wide __attribute__((ext_vector_type(HALF)));
typedef float Narrow __attribute__((ext_vector_type(HALF), aligned(4), may_alias));
typedef int Whole __attribute__((ext_vector_type(HALF)));

INLINE Ints loadBytes(const Byte *from) { return __builtin_convertvector(*(const Bytes *)from, Ints); }

// `gains` and `offsets` repeat the per-channel values, so that a vector load can start at any channel.
KERNEL(normalizeImages)(int count, int channels, const double gains[channels + SLACK],
                        const double offsets[channels + SLACK], const Byte pixels[count], float inputs[count]) {
  REQUIRES(channels > 0);
  for (int i = 0, channel = 0, step = LANES % channels; i < count; i += LANES) {
    Doubles intensity = __builtin_convertvector(loadBytes(pixels + i), Doubles);
    intensity = intensity * *(const Doubles *)(gains + channel) + *(const Doubles *)(offsets + channel);
    storeFirst(inputs + i, __builtin_convertvector(intensity, Floats), count - i);
    channel += channel + step < channels ? step : step - channels;
  }
}

// Clamps to [0, limit]. NaN becomes 0.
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

// Fills `corners`, for `interpolate`, from one channel of an image. The border of `bordered` is filled already.
INLINE void packCorners(const Byte *pixels, int height, int width, int channels, int *bordered, int *corners) {
  int stride = width + 2 * BORDER;
  for (int y = 0; y < height; y++, pixels += width * channels) {
    int *row = bordered + (y + BORDER) * stride + BORDER;
    if (channels == 1) {
      for (int x = 0; x < width; x += LANES) storeFirst((float *)row + x, floatsOf(loadBytes(pixels + x)), width - x);
    } else {
      for (int x = 0; x < width; x++) row[x] = pixels[x * channels];
    }
  }
  for (int at = 0; at < (height + 2 * BORDER - 1) * stride; at += LANES) {
    const int *upper = bordered + at, *lower = upper + stride;
    *(Ints *)(corners + at) = *(const Ints *)upper | *(const Ints *)(upper + 1) << 8 | *(const Ints *)lower << 16 |
                              *(const Ints *)(lower + 1) << 24;
  }
}

// A row's last vector spills into the next row, which is written later, or into the array's padding.
INLINE void warpPlane(const int *corners, int height, int width, Warp warp, double gain, double offset, float *plane) {
  for (int y = 0; y < height; y++, plane += width) {
    Wide columns;
    UNROLLED for (int lane = 0; lane < HALF; lane++) columns[lane] = lane;
    for (int x = 0; x < width; x += HALF, columns += (double)HALF) {
      Wide fromX = clamped(BORDER + warp.x + y * warp.xByRow + columns * warp.xByColumn, width + BORDER);
      Wide fromY = clamped(BORDER + warp.y + y * warp.yByRow + columns * warp.yByColumn, height + BORDER);
      Wide intensity = interpolate(corners, width + 2 * BORDER, fromX, fromY);
      *(Narrow *)(plane + x) = __builtin_convertvector(intensity * gain + offset, Narrow);
    }
  }
}

KERNEL(augmentImages)(int samples, int height, int width, int channels, const double gains[channels],
                      const double offsets[channels], const double outsides[channels],
                      const Byte pixels[samples * height * width * channels],
                      const Warp warps[samples], float inputs[samples * height * width * channels],
                      SCRATCH int bordered[(height + 2 * BORDER) * (width + 2 * BORDER) + 1],
                      SCRATCH int corners[(height + 2 * BORDER) * (width + 2 * BORDER)],
                      SCRATCH float plane[height * width]) {
  int area = height * width, borderedArea = (height + 2 * BORDER) * (width + 2 * BORDER), border = -1;
  for (int sample = 0; sample < samples; sample++, pixels += area * channels, inputs += area * channels) {
    for (int c = 0; c < channels; c++) {
      if (border != (int)outsides[c]) {
        border = (int)outsides[c];
        for (int at = 0; at <= borderedArea; at += LANES) *(Ints *)(bordered + at) = (Ints)border;
      }
      packCorners(pixels + c, height, width, channels, bordered, corners);
      warpPlane(corners, height, width, warps[sample], gains[c], offsets[c], channels == 1 ? inputs : plane);
      for (int i = 0; channels > 1 && i < area; i++) inputs[i * channels + c] = plane[i];
    }
  }
}
