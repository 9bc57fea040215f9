// What happens to one sample on either path: its random numbers, its input, activations and its loss.
#pragma once
#include "common.cuh"
#include "formulas.generated.cuh"

// input = pixel * gain + offset
struct Level {
  float gain, offset;
  float outside;  // the pixel value that augmentation uses outside the image
};

// What one sample's logits are scored against.
struct Target {
  int label;
  float weight;
  const float* probabilities;  // null for the smoothed label
};

// The data, and the parts of the recipe that act on single samples.
struct Feed {
  const unsigned char* pixels;
  const unsigned char* labels;  // null in inference, as are the order, the steering and the losses
  const int* order;
  const Steering* steering;
  float* losses;  // by position in the epoch, before weighting
  int height, width, channels;
  Level red, green, blue;  // a grey image uses `red`
  unsigned seed;
  unsigned augmentPurpose;  // 0 for no augmentation
  float halfTurns, scale, shift;  // the largest change in either direction
  int flips;
  float labelSmoothing;
  const float* classWeights;  // [label, class]; may be null

  INLINE int rowOf(const Step& step, int sample) const {
    return order ? order[step.first + sample] : step.first + sample;
  }

  INLINE int keyOf(const Step& step, int sample) const {
    const int* keys = steering ? steering->keys : nullptr;
    return keys ? keys[step.first + sample] : rowOf(step, sample);
  }

  INLINE Target targetOf(const Step& step, int sample, int classes) const {
    const int row = rowOf(step, sample);
    const float *weights = steering->sampleWeights, *targets = steering->targets;
    return {labels[row], weights ? weights[row] : 1, targets ? targets + static_cast<size_t>(row) * classes : nullptr};
  }

  INLINE Level levelOf(int channel) const { return channel == 0 ? red : channel == 1 ? green : blue; }

  INLINE float inputOf(float shade, int channel) const {
    const Level level = levelOf(channel);
    return shade * level.gain + level.offset;
  }
};

// The generator of random.ts.
INLINE unsigned draw(unsigned key, unsigned index) {
  unsigned bits = key + (index + 1) * 0x9e3779b9u;
  bits = (bits ^ (bits >> 16)) * 0x85ebca6bu;
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35u;
  return bits ^ (bits >> 16);
}

INLINE float uniform(unsigned key, unsigned index) { return (draw(key, index) >> 8) * (1.f / (1 << 24)); }

INLINE unsigned sampleKey(unsigned seed, unsigned purpose, unsigned epoch, int key) {
  return draw(draw(draw(draw(0, seed), purpose), epoch), key);
}

// What dropout multiplies element `index` of a sample by.
INLINE float dropoutGain(unsigned key, int index, float rate) {
  return uniform(key, index) >= rate ? 1 / (1 - rate) : 0;
}

// The block gives each value of a sample's image, augmented as in augmentation.ts and normalized, to `take(y, x, channel, value)`.
// The sizes are the feed's, and constants on the fused path.
template <class Take>
INLINE void prepareImage(const Feed& feed, const Step& step, int sample, int height, int width, int channels, Take take) {
  const int size = height * width * channels;
  const unsigned char* image = feed.pixels + static_cast<size_t>(feed.rowOf(step, sample)) * size;
  if (!feed.augmentPurpose) {
    for (int i = threadIdx.x; i < size; i += blockDim.x) {
      const int channel = i % channels;
      take(i / channels / width, i / channels % width, channel, feed.inputOf(image[i], channel));
    }
    return;
  }
  const unsigned key = sampleKey(feed.seed, feed.augmentPurpose, step.epoch, feed.keyOf(step, sample));
  const auto either = [&](int index) { return 2 * uniform(key, index) - 1; };
  const float angle = feed.halfTurns * either(0), scale = 1 + feed.scale * either(1);
  const float along = cospif(angle) / scale, across = sinpif(angle) / scale;
  const float centreX = (width - 1) / 2.f, centreY = (height - 1) / 2.f;
  const float shiftX = feed.shift * either(2), shiftY = feed.shift * either(3);
  const bool isMirrored = feed.flips && either(4) < 0;
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    const int y = i / channels / width, x = i / channels % width, channel = i % channels;
    const float outside = feed.levelOf(channel).outside;
    const auto pixel = [&](int y, int x) -> float {
      return y >= 0 && y < height && x >= 0 && x < width ? image[(y * width + x) * channels + channel] : outside;
    };
    const float offsetX = (isMirrored ? width - 1 - x : x) - centreX - shiftX, offsetY = y - centreY - shiftY;
    const float fromX = centreX + along * offsetX + across * offsetY;
    const float fromY = centreY - across * offsetX + along * offsetY;
    const int left = floorf(fromX), top = floorf(fromY);
    const float upper = pixel(top, left) + (pixel(top, left + 1) - pixel(top, left)) * (fromX - left);
    const float lower = pixel(top + 1, left) + (pixel(top + 1, left + 1) - pixel(top + 1, left)) * (fromX - left);
    take(y, x, channel, feed.inputOf(upper + (lower - upper) * (fromY - top), channel));
  }
}

struct Activated {
  float value;
  float slope;
};

INLINE Activated activate(int activation, float x) {
  constexpr float g = 1;
#define ACTIVATE(name, isMonotonic, value, gradient) \
  if (activation == name) {                          \
    const float y = value;                           \
    return {y, gradient};                            \
  }
  ACTIVATIONS(ACTIVATE)
  return {x, 1};
}

INLINE constexpr bool isMonotonic(int activation) {
#define MONOTONIC(name, isMonotonic, value, gradient) \
  if (activation == name) return isMonotonic;
  ACTIVATIONS(MONOTONIC)
  return true;
}

// A whole warp finds one sample's cross-entropy, and calls `take(class, gradient)` once for each logit.
template <class Take>
INLINE BatchStats crossEntropy(const float* logits, int classes, const Target& answer, const Feed& feed, const Step& step,
                               int sample, Take take) {
  const int label = answer.label;
  const int lane = threadIdx.x % WARP;
  float largest = logits[0];
  int argmax = 0;
  for (int c = lane; c < classes; c += WARP) {
    if (logits[c] > largest) largest = logits[c], argmax = c;
  }
  UNROLL for (int distance = WARP / 2; distance > 0; distance /= 2) {
    const float rival = __shfl_xor_sync(ALL_LANES, largest, distance);
    const int rivalClass = __shfl_xor_sync(ALL_LANES, argmax, distance);
    if (rival > largest || (rival == largest && rivalClass < argmax)) largest = rival, argmax = rivalClass;
  }
  float sum = 0, loss = 0;
  for (int c = lane; c < classes; c += WARP) sum += expf(logits[c] - largest);
  const float logSum = logf(warpSum(sum));
  const auto targetOf = [&](int c) {
    if (answer.probabilities) return answer.probabilities[c];
    return feed.labelSmoothing / classes + (c == label ? 1 - feed.labelSmoothing : 0);
  };
  const auto weightOf = [&](int c) { return answer.weight * (feed.classWeights ? feed.classWeights[label * classes + c] : 1); };
  float mass = answer.weight, plain = 0;
  if (feed.classWeights || answer.probabilities) {
    mass = 0;
    for (int c = lane; c < classes; c += WARP) mass += targetOf(c) * weightOf(c);
    mass = warpSum(mass);
  }
  for (int c = lane; c < classes; c += WARP) {
    const float logProbability = logits[c] - largest - logSum, target = targetOf(c) * weightOf(c);
    plain -= targetOf(c) * logProbability;
    loss -= target * logProbability;
    take(c, (mass * expf(logProbability) - target) * step.lossWeight);
  }
  plain = warpSum(plain);
  if (lane == 0) feed.losses[step.first + sample] = plain;
  return {warpSum(loss), argmax == label ? 1.f : 0.f};
}
