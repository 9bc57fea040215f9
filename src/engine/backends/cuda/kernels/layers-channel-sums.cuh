// The sums of each channel and of its squares: a batch's statistics, or a bias's gradient.
#pragma once
#include "layers-channels.cuh"

// Sums are taken about each channel's first value, so that a large mean does not swamp a small variance.
template <int Width>
INLINE Floats<Width> pivotOf(const Column<Width>& column, int rows, const float* in) {
  return column.exists() && rows > 0 ? load<Width>(in + column.channel) : Floats<Width>{};
}

// Without a pivot, the first sums are a bias's gradient.
template <int Width>
INLINE void sumChannels(int rows, int channels, bool hasPivot, const float* in, float* parts) {
  const Column<Width> column(channels);
  const Floats<Width> pivot = pivotOf(column, hasPivot ? rows : 0, in);
  Floats<Width> sums[2] = {};
  const auto fetch = [&](int row) { return load<Width>(in + column.indexOf(row)); };
  column.template forEach<8>(rows, fetch, [&](const Floats<Width>& values) {
    UNROLL for (int i = 0; i < Width; i++) {
      const float distance = values[i] - pivot[i];
      sums[0][i] += distance;
      sums[1][i] += distance * distance;
    }
  });
  column.savePart(sums, parts);
}

#define CHANNEL_KERNEL(Width)                                                                                  \
  KERNEL(CHANNEL_THREADS)                                                                                      \
  sumChannels##Width(const Step* step, int pixels, int channels, int hasPivot, const float* in, float* parts) { \
    sumChannels<Width>(step->count * pixels, channels, hasPivot, in, parts);                                   \
  }

CHANNEL_KERNEL(1)
CHANNEL_KERNEL(4)
