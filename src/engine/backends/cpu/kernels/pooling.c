#include "kernel.h"

// The part of a window that lies in the input. The host makes sure that it is not empty.
typedef struct {
  int top, bottom, left, right;
} Extent;

INLINE Extent extentOf(const Geometry *g, int y, int x) {
  int top = y * g->strideY - g->padTop, left = x * g->strideX - g->padLeft;
  return (Extent){most(top, 0), least(top + g->windowHeight, g->inHeight), most(left, 0),
                  least(left + g->windowWidth, g->inWidth)};
}

typedef struct {
  Floats value;
  Ints pixel;
} Candidate;

INLINE Candidate candidateAt(const float *input, int pixel, int channels) {
  return (Candidate){load(input + pixel * channels), (Ints)pixel};
}

// On a tie, the first candidate is chosen.
INLINE Candidate greater(Candidate first, Candidate second) {
  Ints isBeaten = second.value > first.value;
  return (Candidate){isBeaten ? second.value : first.value, isBeaten ? second.pixel : first.pixel};
}

INLINE void storeWinner(Candidate best, float *output, int *winners, int count) {
  storeFirst(output, best.value, count);
  storeFirst((float *)winners, floatsOf(best.pixel), count);
}

// The fast path for the usual 2 x 2 pool, whose windows need no clipping.
static void maxOfFours(const Geometry *g, const float *input, float *output, int *winners) {
  int channels = g->inChannels, width = g->inWidth, across = g->outWidth, step = g->strideX;
  for (int y = 0; y < g->outHeight; y++, output += across * channels, winners += across * channels) {
    for (int c = 0; c < channels; c += LANES) {
      const float *plane = input + c;
      for (int x = 0, corner = y * g->strideY * width; x < across; x++, corner += step) {
        Candidate upper = greater(candidateAt(plane, corner, channels), candidateAt(plane, corner + 1, channels));
        int below = corner + width;
        Candidate lower = greater(candidateAt(plane, below, channels), candidateAt(plane, below + 1, channels));
        storeWinner(greater(upper, lower), output + x * channels + c, winners + x * channels + c, channels - c);
      }
    }
  }
}

// `winners` receives the input pixel index of each maximum.
static void maxPoolImage(const Geometry *g, const float *input, float *output, int *winners) {
  if (g->isInside && g->windowHeight == 2 && g->windowWidth == 2) return maxOfFours(g, input, output, winners);
  int channels = g->inChannels;
  for (int pixel = 0; pixel < g->outPixels; pixel++, output += channels, winners += channels) {
    Extent window = extentOf(g, pixel / g->outWidth, pixel % g->outWidth);
    for (int c = 0; c < channels; c += LANES) {
      Candidate best = candidateAt(input + c, window.top * g->inWidth + window.left, channels);
      for (int y = window.top; y < window.bottom; y++) {
        for (int x = window.left; x < window.right; x++) {
          best = greater(best, candidateAt(input + c, y * g->inWidth + x, channels));
        }
      }
      storeWinner(best, output + c, winners + c, channels - c);
    }
  }
}

KERNEL(maxPool)(const Geometry *g, int samples, const float input[samples * g->inSize],
                float output[samples * g->outSize], int winners[samples * g->outSize]) {
  REQUIRES(g->inChannels == g->outChannels);
  for (Index sample = 0; sample < samples; sample++) {
    maxPoolImage(g, input + sample * g->inSize, output + sample * g->outSize, winners + sample * g->outSize);
  }
}

KERNEL(averagePool)(const Geometry *g, int samples, const float input[samples * g->inSize],
                    float output[samples * g->outSize]) {
  REQUIRES(g->inChannels == g->outChannels);
  int channels = g->inChannels;
  for (int sample = 0; sample < samples; sample++, input += g->inSize) {
    for (int pixel = 0; pixel < g->outPixels; pixel++, output += channels) {
      Extent window = extentOf(g, pixel / g->outWidth, pixel % g->outWidth);
      float area = (window.bottom - window.top) * (window.right - window.left);
      for (int c = 0; c < channels; c += LANES) {
        Floats sum = 0;
        for (int y = window.top; y < window.bottom; y++) {
          for (int x = window.left; x < window.right; x++) sum += load(input + (y * g->inWidth + x) * channels + c);
        }
        storeFirst(output + c, sum / area, channels - c);
      }
    }
  }
}

// Each window's gradient goes to the position of its maximum. Without `winners`, it is spread evenly over the window.
KERNEL(poolBackward)(const Geometry *g, int samples, const float gradient[samples * g->outSize],
                     OPTIONAL const int winners[samples * g->outSize], float result[samples * g->inSize]) {
  REQUIRES(g->inChannels == g->outChannels);
  int channels = g->inChannels, width = g->inWidth;
  for (Index sample = 0, at = 0; sample < samples; sample++, result += g->inSize) {
    fillFloats(result, 0, g->inSize);
    for (int pixel = 0; pixel < g->outPixels; pixel++, at += channels) {
      Extent window = extentOf(g, pixel / g->outWidth, pixel % g->outWidth);
      float area = (window.bottom - window.top) * (window.right - window.left);
      for (int y = window.top; y < window.bottom; y++) {
        for (int source = y * width + window.left; source < y * width + window.right; source++) {
          for (int c = 0; c < channels; c += LANES) {
            Floats slope = load(gradient + at + c);
            slope = winners ? onlyWhere(*(const Ints *)(winners + at + c) == source, slope) : slope / area;
            float *to = result + source * channels + c;
            storeFirst(to, load(to) + slope, channels - c);
          }
        }
      }
    }
  }
}
