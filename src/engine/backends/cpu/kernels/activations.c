#include "activations.generated.h"
#include "functions.h"

// Each activation gets a separate loop.
KERNEL(activate)(int kind, int count, const float input[count], float output[count]) {
#define FORWARD(name, isMonotonic, value, gradient)              \
  for (int i = 0; kind == name && i < count; i += LANES) {       \
    Floats x = load(input + i);                                  \
    storeFirst(output + i, value, count - i);                    \
  }
  ACTIVATIONS(FORWARD)
}

KERNEL(activateBackward)(int kind, int count, const float input[count], const float output[count],
                         const float outputGradient[count], float result[count]) {
#define BACKWARD(name, isMonotonic, value, gradient)                                    \
  for (int i = 0; kind == name && i < count; i += LANES) {                              \
    Floats x = load(input + i), y = load(output + i), g = load(outputGradient + i);     \
    (void)x, (void)y;                                                                   \
    storeFirst(result + i, gradient, count - i);                                        \
  }
  ACTIVATIONS(BACKWARD)
}

// `uniform` of core/random.ts, for a vector of indices.
INLINE Floats uniform(unsigned key, Ints index) {
  Bits bits = key + (__builtin_convertvector(index, Bits) + 1) * 0x9e3779b9;
  bits = (bits ^ (bits >> 16)) * 0x85ebca6b;
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35;
  return __builtin_convertvector(__builtin_convertvector((bits ^ (bits >> 16)) >> 8, Ints), Floats) * 0x1p-24f;
}

// `keys` has each sample's random stream. The same call masks the gradient.
KERNEL(dropOut)(int samples, int size, float rate, const int keys[samples], const float input[samples * size],
                float output[samples * size]) {
  float gain = 1 / (1 - rate);
  for (int sample = 0; sample < samples; sample++, input += size, output += size) {
    for (int i = 0; i < size; i += LANES) {
      Ints isKept = uniform(keys[sample], laneNumbers() + i) >= rate;
      storeFirst(output + i, onlyWhere(isKept, load(input + i) * gain), size - i);
    }
  }
}
