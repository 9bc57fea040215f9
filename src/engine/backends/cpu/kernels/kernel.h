// Definitions shared by all kernels. Three rules make the results bit-identical on every target: vector lanes hold
// separate outputs and never parts of one sum, only `multiplyAdd` fuses arithmetic, and no library is called.
//
// scripts/kernel-interfaces.js reads each KERNEL's parameters. The host passes them by name, and refuses the call unless
// every array is as long as it is declared here and every REQUIRES holds. Activations are channels last.
#pragma once

#if defined(__wasm__)
#define KERNEL(name) __attribute__((export_name(#name))) void name
#elif defined(_WIN32)
#define KERNEL(name) __declspec(dllexport) void name
#else
#define KERNEL(name) __attribute__((visibility("default"))) void name
#endif

#define REQUIRES(condition)
// An array that may be null.
#define OPTIONAL
// An array that the host lends for the call, with any contents. Workers share a library, so a kernel has no globals.
#define SCRATCH

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")

#ifndef LANES
#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#endif

// Every array is followed by this many floats of padding, so a vector may start at the array's last value.
enum { SLACK = 16 };

typedef float Floats __attribute__((ext_vector_type(LANES), aligned(4), may_alias));
typedef int Ints __attribute__((ext_vector_type(LANES), aligned(4), may_alias));
typedef unsigned Bits __attribute__((ext_vector_type(LANES)));
typedef double Doubles __attribute__((ext_vector_type(LANES), aligned(8), may_alias));
// The type of an index that may exceed 2^31 on 64-bit targets.
typedef __PTRDIFF_TYPE__ Index;

// A window that slides over an image. The host derives `inSize` and the fields after it from the others.
typedef struct {
  int inHeight, inWidth, inChannels;
  int outHeight, outWidth, outChannels;
  int windowHeight, windowWidth, strideY, strideX, dilationY, dilationX, padTop, padLeft;
  int inSize, outSize, outPixels;
  // The number of inputs under one row of the window (these are contiguous), and under the whole window.
  int run, taps;
  // The floats of an input with room for the window to overhang it.
  int framedSize;
  // Whether no window reaches past the input.
  int isInside;
  // Winograd's planes, for a window of 3 x 3 or 5 x 5. Otherwise 0.
  int planes;
} Geometry;

INLINE int least(int a, int b) { return a < b ? a : b; }
INLINE int most(int a, int b) { return a > b ? a : b; }
INLINE int divideUp(int count, int divisor) { return (count + divisor - 1) / divisor; }

INLINE Floats load(const float *from) { return *(const Floats *)from; }
INLINE void store(float *to, Floats values) { *(Floats *)to = values; }
INLINE Ints bitsOf(Floats values) { return __builtin_bit_cast(Ints, values); }
INLINE Floats floatsOf(Ints bits) { return __builtin_bit_cast(Floats, bits); }
// `mask` is a comparison's result.
INLINE Floats onlyWhere(Ints mask, Floats values) { return floatsOf(mask & bitsOf(values)); }

// a * b + c, rounded once.
INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) {
#if defined(__wasm_relaxed_simd__)
  // An engine may round this twice. The host uses this build only where the known answer shows that it does not.
  return __builtin_wasm_relaxed_madd_f32x4(a, b, c);
#elif defined(__wasm__)
  // The product is exact in a double. An inexact sum is rounded to odd, so that the second rounding cannot go wrong.
  typedef long long Longs __attribute__((ext_vector_type(LANES)));
  Doubles product = __builtin_convertvector(a, Doubles) * __builtin_convertvector(b, Doubles);
  Doubles addend = __builtin_convertvector(c, Doubles), sum = product + addend, added = sum - product;
  Doubles error = (product - (sum - added)) + (addend - added), side = error * sum;
  Longs towardsZero = __builtin_bit_cast(Longs, sum) + (side < 0), isInexact = ((side < 0) | (side > 0)) & 1;
  return __builtin_convertvector(__builtin_bit_cast(Doubles, towardsZero | isInexact), Floats);
#else
  return __builtin_elementwise_fma(a, b, c);
#endif
}

INLINE Ints laneNumbers(void) {
  Ints numbers;
  UNROLLED for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
  return numbers;
}

// Changes no more than `count` floats.
INLINE void storeFirst(float *to, Floats values, int count) {
  if (__builtin_expect(count >= LANES, 1)) store(to, values);
  else store(to, laneNumbers() < count ? values : load(to));
}

INLINE void fillFloats(float *to, float value, int count) {
  for (int i = 0; i < count; i += LANES) storeFirst(to + i, (Floats)value, count - i);
}

INLINE void copyFloats(float *to, const float *from, int count) {
  for (int i = 0; i < count; i += LANES) storeFirst(to + i, load(from + i), count - i);
}

// For each output pixel, how many floats into the input its window starts.
INLINE void listOrigins(const Geometry *g, int *origins) {
  for (int y = 0; y < g->outHeight; y++) {
    for (int x = 0; x < g->outWidth; x++) *origins++ = (y * g->strideY * g->inWidth + x * g->strideX) * g->inChannels;
  }
}

// `from` is [rows, columns]. The strides are between rows.
void transpose(const float *from, int fromStride, float *to, int toStride, int rows, int columns);
