// Runs a grid one block at a time, with a fiber for each thread.
//
// Each thread runs as far as it can before the next starts, and each warp likewise, in ascending or descending order.
// So if a barrier is missing, one of the two orders reads a value before it is written or after it is overwritten.
#pragma once
#include <link.h>

#include <cstdint>

#include "fiber.h"
#include "launch.h"

static emulation::Dim threadIdx, blockIdx, blockDim, gridDim;

namespace emulation {

constexpr unsigned LANES = 32, MAX_THREADS = 1024;
// Not a power of two, or the tops of all stacks would share one set of the cache.
constexpr size_t STACK_BYTES = 32 * 1024 + 192;

// An instruction that a whole warp runs together, given each lane's operands.
using Collective = void (*)(void* const* operands);

struct Thread {
  enum { AT_COLLECTIVE, AT_BARRIER, DONE } state;
  uintptr_t waitsAt;  // the collective, or the barrier's line
  Fiber fiber;
};

static Thread threads[MAX_THREADS];
static void* operands[MAX_THREADS];
alignas(64) static char stacks[MAX_THREADS][STACK_BYTES];
static Fiber scheduler;
static const Launch* running;
static char* dynamicSharedMemory;
static const char* firstFault;

static void fail(const char* fault) {
  if (!firstFault) firstFault = fault;
}

static void wait(decltype(Thread::state) state, uintptr_t at) {
  Thread& thread = threads[threadIdx.x];
  thread.state = state;
  thread.waitsAt = at;
  thread.fiber.switchTo(scheduler);
}

static inline void together(Collective collective, void* mine) {
  operands[threadIdx.x] = mine;
  wait(Thread::AT_COLLECTIVE, reinterpret_cast<uintptr_t>(collective));
}

static bool allAlike(const Thread* first, unsigned count) {
  for (unsigned i = 1; i < count; i++) {
    if (first[i].state != first->state || first[i].waitsAt != first->waitsAt) return false;
  }
  return true;
}

// Until its threads have all ended or reached a barrier.
static void runWarp(unsigned first, bool reversed) {
  while (!firstFault) {
    for (unsigned i = 0; i < LANES; i++) {
      threadIdx.x = first + (reversed ? LANES - 1 - i : i);
      scheduler.switchTo(threads[threadIdx.x].fiber);
    }
    if (!allAlike(threads + first, LANES)) return fail("the lanes of a warp wait at different instructions");
    if (threads[first].state != Thread::AT_COLLECTIVE) return;
    reinterpret_cast<Collective>(threads[first].waitsAt)(operands + first);
  }
}

static void runBlock(bool reversed) {
  const auto entry = [] {
    running->body();
    wait(Thread::DONE, 0);
  };
  for (unsigned i = 0; i < blockDim.x; i++) threads[i].fiber.start(stacks[i], STACK_BYTES, entry);
  do {
    for (unsigned i = 0; i < blockDim.x; i += LANES) runWarp(reversed ? blockDim.x - LANES - i : i, reversed);
    if (!allAlike(threads, blockDim.x)) fail("the threads of a block wait at different barriers");
  } while (!firstFault && threads[0].state == Thread::AT_BARRIER);
}

// `__shared__` variables are this module's only thread-local ones, so they are its whole block of such storage.
struct StaticShared {
  void* start = nullptr;
  size_t bytes = 0;

  StaticShared() {
    static thread_local volatile char anchor;
    anchor = 0;
    start = const_cast<char*>(&anchor);
    dl_iterate_phdr(find, this);
  }

  static int find(dl_phdr_info* module, size_t, void* found) {
    auto& self = *static_cast<StaticShared*>(found);
    for (int i = 0; i < module->dlpi_phnum; i++) {
      const size_t offset = static_cast<char*>(self.start) - static_cast<char*>(module->dlpi_tls_data);
      if (module->dlpi_phdr[i].p_type != PT_TLS || offset >= module->dlpi_phdr[i].p_memsz) continue;
      self.start = module->dlpi_tls_data;
      self.bytes = module->dlpi_phdr[i].p_memsz;
      return 1;
    }
    return 0;
  }
};

extern "C" __attribute__((visibility("default")))
void runGrid(const Launch& launch, bool reversed, std::string& fault) {
  const StaticShared staticShared;
  GuardedMemory dynamicShared(launch.sharedBytes);
  running = &launch;
  dynamicSharedMemory = dynamicShared.start;
  firstFault = nullptr;
  gridDim = launch.grid;
  blockDim = {launch.threads, 1, 1};
  const unsigned blocks = gridDim.x * gridDim.y * gridDim.z;
  for (unsigned i = 0; i < blocks && !firstFault; i++) {
    const unsigned block = reversed ? blocks - 1 - i : i;
    blockIdx = {block % gridDim.x, block / gridDim.x % gridDim.y, block / gridDim.x / gridDim.y};
    memset(staticShared.start, 0xff, staticShared.bytes);
    dynamicShared.poison();
    runBlock(reversed);
  }
  if (firstFault) fault = firstFault;
}

}  // namespace emulation
