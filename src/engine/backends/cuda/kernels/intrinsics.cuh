// Everything that needs inline PTX or CUDA extensions.
#pragma once

// The shared memory whose size the launch gives.
__device__ __forceinline__ float* dynamicShared() {
  extern __shared__ float4 dynamicSharedMemory[];
  return reinterpret_cast<float*>(dynamicSharedMemory);
}

// `address` must be a multiple of the vector's size.
template <class Vector>
__device__ __forceinline__ Vector& vectorAt(const void* address) {
  return *static_cast<Vector*>(const_cast<void*>(address));
}

using Bf16 = unsigned short;

// Rounds to nearest even. `low` comes first in memory.
__device__ __forceinline__ unsigned packBf16(float low, float high) {
#if __CUDA_ARCH__ >= 800
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  const auto rounded = [](float value) {
    const unsigned bits = __float_as_uint(value);
    return value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff;
  };
  return rounded(high) << 16 | rounded(low);
#endif
}

#if __CUDA_ARCH__ >= 800

constexpr int COPIED_VALUES = 8;

// Starts an asynchronous copy of COPIED_VALUES values from global to shared memory. Without `exists`, it writes zeros.
__device__ __forceinline__ void startCopy(void* to, const Bf16* from, bool exists) {
  const unsigned address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(__cvta_generic_to_global(from)),
               "r"(exists ? 16 : 0)
               : "memory");
}

// Waits for this thread's asynchronous copies.
__device__ __forceinline__ void awaitCopies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// A warp loads four 8 x 8 matrices of 16-bit values from shared memory. Lane 8j + r gives row r of matrix j.
// Lane 4g + t gets in `pairs[j]` the elements (g, 2t) and (g, 2t + 1) of matrix j, or of its transpose.
template <bool Transpose>
__device__ __forceinline__ void loadMatrices(unsigned (&pairs)[4], const void* row) {
  const unsigned address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  if constexpr (Transpose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(address)
                 : "memory");
  }
}

// A warp adds A (16 x 16) times B (16 x 8) to `sums`. Lane 4g + t holds pairs that start at
//   a: (g, 2t), (g + 8, 2t), (g, 2t + 8), (g + 8, 2t + 8)    b: (2t, g), (2t + 8, g)    sums: (g, 2t), (g + 8, 2t)
__device__ __forceinline__ void multiplyBf16(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#endif
