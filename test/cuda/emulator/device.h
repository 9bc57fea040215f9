// CUDA C++ for g++: its keywords, built-in functions, and a version of the kernels' intrinsics.cuh.
#pragma once
#define INTRINSICS_CUH
#include <math.h>

#include <tuple>

#include "block.h"

#define __device__
#define __global__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __shared__ static thread_local
#define __syncthreads() emulation::wait(emulation::Thread::AT_BARRIER, __LINE__)

struct float2 { float x, y; };
struct float4 { float x, y, z, w; };
struct uint2 { unsigned x, y; };
inline float2 make_float2(float x, float y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
#define sinpif(x) static_cast<float>(sin(M_PI * (x)))
#define cospif(x) static_cast<float>(cos(M_PI * (x)))

namespace emulation {

// Runs `Instruction::run(lanes)` once the whole warp has come to it.
template <class Instruction>
inline void asWarp(Instruction& mine) {
  together([](void* const* lanes) { Instruction::run(reinterpret_cast<Instruction* const*>(lanes)); }, &mine);
}

template <class Value>
struct Shuffle {
  Value given, taken;
  int distance;

  static void run(Shuffle* const* lanes) {
    for (unsigned i = 0; i < LANES; i++) lanes[i]->taken = lanes[i ^ lanes[i]->distance]->given;
  }
};

struct Ballot {
  bool vote;
  unsigned votes;

  static void run(Ballot* const* lanes) {
    unsigned votes = 0;
    for (unsigned i = 0; i < LANES; i++) votes |= unsigned{lanes[i]->vote} << i;
    for (unsigned i = 0; i < LANES; i++) lanes[i]->votes = votes;
  }
};

// ldmatrix.m8n8.x4, as the PTX manual describes it.
template <bool Transpose>
struct LoadMatrices {
  const uint16_t* row;
  unsigned* pairs;

  static void run(LoadMatrices* const* lanes) {
    for (unsigned lane = 0; lane < LANES; lane++) {
      if (reinterpret_cast<uintptr_t>(lanes[lane]->row) % 16) fail("a row of ldmatrix is misaligned");
      for (int matrix = 0; matrix < 4; matrix++) {
        const auto at = [&](int row, int column) -> unsigned {
          return Transpose ? lanes[8 * matrix + column]->row[row] : lanes[8 * matrix + row]->row[column];
        };
        lanes[lane]->pairs[matrix] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
      }
    }
  }
};

// mma.m16n8k16 on bf16, with the PTX manual's formulas for the place of element i of each fragment.
struct Mma {
  const unsigned* a;
  unsigned b[2];
  float* sums;

  static float element(const unsigned* fragment, int i) {
    const unsigned bits = fragment[i / 2] >> (i % 2 * 16) << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
  }

  static void run(Mma* const* lanes) {
    float a[16][16], b[16][8], product[16][8] = {};
    for (unsigned lane = 0; lane < LANES; lane++) {
      const int group = lane >> 2, inGroup = lane % 4;
      for (int i = 0; i < 8; i++) {
        const int row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
        a[row][inGroup * 2 + (i & 1) + (i >= 4 ? 8 : 0)] = element(lanes[lane]->a, i);
      }
      for (int i = 0; i < 4; i++) b[inGroup * 2 + (i & 1) + (i >= 2 ? 8 : 0)][group] = element(lanes[lane]->b, i);
    }
    for (int k = 0; k < 16; k++) {
      for (int m = 0; m < 16; m++) {
        for (int n = 0; n < 8; n++) product[m][n] += a[m][k] * b[k][n];
      }
    }
    for (unsigned lane = 0; lane < LANES; lane++) {
      for (int i = 0; i < 4; i++) {
        lanes[lane]->sums[i] += product[(lane >> 2) + (i >= 2 ? 8 : 0)][lane % 4 * 2 + (i & 1)];
      }
    }
  }
};

// The backend lays its arguments out as one struct and ends their list with a null. So, unlike a real driver, this
// can tell when the host's idea of a parameter's size differs from the kernel's.
template <class... Parameters>
bool bind(void (*kernel)(Parameters...), void** arguments, Launch& launch) {
  size_t index = 0, end = 0;
  bool fits = true;
  const auto take = [&](auto parameter) {
    const size_t offset = (end + alignof(decltype(parameter)) - 1) & -alignof(decltype(parameter));
    fits = fits && arguments[index++] == static_cast<char*>(arguments[0]) + offset;
    if (fits) memcpy(&parameter, arguments[index - 1], sizeof parameter);
    end = offset + sizeof parameter;
    return parameter;
  };
  const std::tuple<Parameters...> values{take(Parameters{})...};
  launch.body = [=] { std::apply(kernel, values); };
  return fits && !arguments[index];
}

}  // namespace emulation

#define EXPORT_KERNEL(name)                                                                                          \
  extern "C" __attribute__((visibility("default"))) bool bind_##name(void** arguments, emulation::Launch& launch) { \
    return emulation::bind(name, arguments, launch);                                                                 \
  }

template <class Value>
inline Value __shfl_xor_sync(unsigned, Value value, int distance) {
  emulation::Shuffle<Value> shuffle = {value, value, distance};
  emulation::asWarp(shuffle);
  return shuffle.taken;
}

inline unsigned __ballot_sync(unsigned, bool vote) {
  emulation::Ballot ballot = {vote, 0};
  emulation::asWarp(ballot);
  return ballot.votes;
}

inline float* dynamicShared() { return reinterpret_cast<float*>(emulation::dynamicSharedMemory); }

template <class Vector>
inline Vector& vectorAt(const void* address) {
  if (reinterpret_cast<uintptr_t>(address) % sizeof(Vector)) emulation::fail("a vector is misaligned");
  return *static_cast<Vector*>(const_cast<void*>(address));
}

inline unsigned packBf16(float low, float high) {
  const auto round = [](float value) -> unsigned {
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return round(low) | round(high) << 16;
}

template <bool Transpose>
inline void loadMatrices(unsigned (&pairs)[4], const void* row) {
  emulation::LoadMatrices<Transpose> load = {static_cast<const uint16_t*>(row), pairs};
  emulation::asWarp(load);
}

inline void multiplyBf16(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  emulation::Mma mma = {a, {b0, b1}, sums};
  emulation::asWarp(mma);
}
