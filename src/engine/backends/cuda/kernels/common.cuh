// Vectors, warp sums, and the step record, which is every kernel's first argument.
#pragma once
#include "intrinsics.cuh"

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

// All that changes between steps. Kernels read it from memory, so that one graph serves every step.
// In training, the optimizer's scalars follow it there.
struct Step {
  int first;  // this rank's share is `count` samples, starting at `first` in the epoch's order
  int count;
  unsigned epoch;
  int slot;            // the index at which the step's BatchStats are stored
  float sampleWeight;  // 1 / the size of the global batch
  float lossWeight;    // 1 / the batch's total weight, which differs from its size with class or sample weights
  int keepsGradient;   // whether a step that sums and updates at once also stores the sum, for the host
};

// What plugins have set. It lies in memory, so that a change needs no new graphs. Any of the arrays may be null.
struct Steering {
  const int* keys;  // by position in the epoch: what seeds a sample's random numbers, in place of its row
  const float* sampleWeights;
  const float* targets;       // [row, class]
  const unsigned char* mask;  // laid out as the weights
};

// The loss and the number of correct predictions, for one sample or summed over a rank's share.
struct BatchStats {
  float loss;
  float correct;
};

// The functions that activations and optimizers may call, as in cpu/kernels/functions.h.
INLINE float squareRoot(float x) { return sqrtf(x); }
INLINE float flushTiny(float x) { return x; }  // denormal numbers cost a GPU nothing
INLINE float exponential(float x) { return expf(x); }
INLINE float hyperbolicTangent(float x) { return tanhf(x); }
INLINE float magnitude(float x) { return fabsf(x); }
INLINE float square(float x) { return x * x; }
INLINE float logistic(float x) { return 1 / (1 + expf(-x)); }
INLINE float clampedTo(float x, float limit) { return x > limit ? limit : x < 0 ? 0 : x; }
INLINE float softplus(float x) { return fmaxf(x, 0) + logf(1 + expf(-fabsf(x))); }
INLINE float normalCdf(float x) { return (1 + erff(x * 0.70710678f)) / 2; }
INLINE float normalDensity(float x) { return 0.39894228f * expf(-x * x / 2); }

INLINE constexpr int ceilDiv(int count, int size) { return (count + size - 1) / size; }
INLINE constexpr int roundUp(int count, int size) { return ceilDiv(count, size) * size; }

// The widest vector, in floats, that can be loaded at every multiple of `stride`.
INLINE constexpr int vectorWidth(int stride) { return stride % 4 == 0 ? 4 : stride % 2 == 0 ? 2 : 1; }

template <int Width>
struct alignas(4 * Width) Floats {
  float values[Width];
  INLINE float& operator[](int i) { return values[i]; }
  INLINE float operator[](int i) const { return values[i]; }

  INLINE void operator+=(const Floats& other) {
    UNROLL for (int i = 0; i < Width; i++) values[i] += other[i];
  }
};

template <int Width>
INLINE Floats<Width> load(const float* from) {
  if constexpr (Width == 4) {
    const float4 vector = vectorAt<float4>(from);
    return {{vector.x, vector.y, vector.z, vector.w}};
  } else if constexpr (Width == 2) {
    const float2 vector = vectorAt<float2>(from);
    return {{vector.x, vector.y}};
  } else {
    return {{*from}};
  }
}

template <int Width>
INLINE void store(float* to, const Floats<Width>& vector) {
  if constexpr (Width == 4) vectorAt<float4>(to) = make_float4(vector[0], vector[1], vector[2], vector[3]);
  else if constexpr (Width == 2) vectorAt<float2>(to) = make_float2(vector[0], vector[1]);
  else *to = vector[0];
}

// Fills `run` with whole vectors, so it may read up to the next multiple of `Width`.
template <int Width, int Length>
INLINE void loadRun(float (&run)[Length], const float* from) {
  UNROLL for (int first = 0; first < Length; first += Width) {
    const Floats<Width> vector = load<Width>(from + first);
    UNROLL for (int i = 0; i < Width; i++) {
      if (first + i < Length) run[first + i] = vector[i];
    }
  }
}

INLINE void storeRounded(Bf16* to, const Floats<4>& quad) {
  vectorAt<uint2>(to) = make_uint2(packBf16(quad[0], quad[1]), packBf16(quad[2], quad[3]));
}

// Sums over the lanes that are a multiple of `Spacing` apart.
template <int Spacing = 1>
INLINE float warpSum(float value) {
  UNROLL for (int distance = WARP / 2; distance >= Spacing; distance /= 2) {
    value += __shfl_xor_sync(ALL_LANES, value, distance);
  }
  return value;
}

// Sums each of `Count` values over a team of `Lanes` neighbouring lanes, in fewer shuffles than there are values.
// Member m of the team ends with the sums from m * Count / Lanes on, at the start of its array.
template <int Lanes, int Count>
INLINE void sumAndDeal(float* values) {
  if constexpr (Lanes > 1) {
    static_assert(Count % Lanes == 0, "the members get equally many sums");
    const bool upper = threadIdx.x & (Lanes / 2);
    UNROLL for (int i = 0; i < Count / 2; i++) {
      const float low = values[i], high = values[i + Count / 2];
      values[i] = (upper ? high : low) + __shfl_xor_sync(ALL_LANES, upper ? low : high, Lanes / 2);
    }
    sumAndDeal<Lanes / 2, Count / 2>(values);
  }
}
