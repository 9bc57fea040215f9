// Functions that the compiler emits calls to. They are defined here because the native libraries link to no libc.
typedef __SIZE_TYPE__ Size;

__attribute__((no_builtin)) void *memset(void *to, int byte, Size count) {
  for (Size i = 0; i < count; i++) ((char *)to)[i] = byte;
  return to;
}

__attribute__((no_builtin)) void *memcpy(void *restrict to, const void *restrict from, Size count) {
  for (Size i = 0; i < count; i++) ((char *)to)[i] = ((const char *)from)[i];
  return to;
}

#ifdef __APPLE__
__attribute__((no_builtin)) void bzero(void *to, Size count) { memset(to, 0, count); }
#endif

#ifdef _WIN32
const int _fltused = 0;
#endif

#ifdef __linux__
// madvise(MADV_HUGEPAGE). If the system refuses, the memory is merely slower.
__attribute__((visibility("default"))) void adviseHugePages(void *start, Size bytes) {
#ifdef __x86_64__
  long call = 28;
  __asm__ volatile("syscall" : "+a"(call) : "D"(start), "S"(bytes), "d"(14) : "rcx", "r11", "memory");
#else
  register long call __asm__("x8") = 233, first __asm__("x0") = (long)start, second __asm__("x1") = bytes,
                     third __asm__("x2") = 14;
  __asm__ volatile("svc 0" : "+r"(first) : "r"(call), "r"(second), "r"(third) : "memory");
#endif
}
#endif

#if defined(_WIN32) && defined(__x86_64__)
// Windows grows a stack one page at a time. A function with a larger frame first calls this, with the size in rax.
__asm__(".globl __chkstk\n__chkstk:\n"
        "  push %rcx; push %rax; lea 24(%rsp), %rcx\n"
        "1: cmp $4096, %rax; jb 2f; sub $4096, %rcx; test %rcx, (%rcx); sub $4096, %rax; jmp 1b\n"
        "2: sub %rax, %rcx; test %rcx, (%rcx); pop %rax; pop %rcx; ret");
#endif
