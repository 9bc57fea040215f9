// Runs on any x86-64, and tells which library may be loaded.
#include <cpuid.h>

#include "../kernels/kernel.h"

// The registers that the system saves for a thread.
enum { AVX_STATE = 0x06, AVX512_STATE = 0xe6 };

// 16 with AVX-512, 8 with AVX2, or else 4.
KERNEL(widestLanes)(int *lanes) {
  unsigned a, b, c, d, saved;
  *lanes = 4;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) || !(c & bit_AVX) || !(c & bit_FMA)) return;
  __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if ((saved & AVX_STATE) != AVX_STATE || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2)) return;
  *lanes = (saved & AVX512_STATE) == AVX512_STATE && (b & bit_AVX512F) ? 16 : 8;
}
