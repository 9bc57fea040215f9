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
