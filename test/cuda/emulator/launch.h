// What the stand-in driver and a compiled module agree on.
#pragma once
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <functional>
#include <string>

namespace emulation {

struct Dim {
  unsigned x, y, z;
};

struct Launch {
  Dim grid;
  unsigned threads;
  unsigned sharedBytes;
  // A kernel with its arguments copied in, as one thread runs it.
  std::function<void()> body;
};

// A module exports one of these as bind_<kernel>. It returns false if the arguments do not fit the kernel.
using Bind = bool (*)(void** arguments, Launch& launch);
// A module exports this as runGrid. It leaves `fault` empty, or says what a GPU would not have allowed.
using RunGrid = void (*)(const Launch& launch, bool reversed, std::string& fault);

// Memory full of NaNs, between pages that cannot be touched, so that an overrun crashes.
class GuardedMemory {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t usable;
  char* const mapping;

 public:
  const size_t bytes;
  char* const start;

  explicit GuardedMemory(size_t bytes)
      : usable((bytes + page - 1) / page * page),
        mapping(static_cast<char*>(mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
        bytes(bytes),
        start(mapping + page + usable - (bytes + 15) / 16 * 16) {
    mprotect(mapping + page, usable, PROT_READ | PROT_WRITE);
    poison();
  }
  GuardedMemory(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(mapping, usable + 2 * page); }

  void poison() { memset(mapping + page, 0xff, usable); }
};

}  // namespace emulation
