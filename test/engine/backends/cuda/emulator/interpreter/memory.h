// Device memory that remembers who last read and wrote each word, and so can tell a race or a read of what nothing
// wrote. The verdict does not depend on the order in which the interpreter happens to run threads.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <vector>

namespace ptx {

// An error that would crash on a GPU, or silently give a wrong result.
struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

[[noreturn, gnu::noinline]] inline void fail(const char* fault) { throw Fault(fault); }

// When an access happened, and by which thread of its block: time + thread. 0 is never.
using Stamp = uint64_t;
constexpr Stamp TICK = 2048, MANY_THREADS = TICK - 1;

// It ticks at each launch, block and barrier. Accesses are ordered if a barrier or a launch lies between them, but
// those of two blocks of one launch never are.
struct Clock {
  Stamp now = TICK, blockStart = TICK, launchStart = TICK;

  void startLaunch() { launchStart = now += TICK; }
  void startBlock() { blockStart = now += TICK; }
  void passBarrier() { now += TICK; }
  void endLaunch() { launchStart = blockStart = now += TICK; }
};

// `CACHED_READ` is ld.global.nc, which promises that nothing writes the data during the whole launch.
enum Use { READ, CACHED_READ, WRITE };

// One allocation, or one shared variable.
class Region {
 public:
  const size_t size;

  Region(size_t size, bool isShared) : size(size), isShared(isShared) {}

  template <Use use>
  char* reach(size_t offset, size_t bytes, const Clock& clock, unsigned thread) {
    if (offset + bytes > size) fail("an access is out of bounds");
    const Clock time = clock;  // a copy stays in registers
    if (offset % 4 == 0 && bytes % 4 == 0) {
      for (size_t word = 0; word < bytes / 4; word++) recordWord<use>(offset / 4 + word, time, thread);
    } else {
      recordBytes<use>(offset, bytes, time, thread);
    }
    return &data[offset];
  }

 private:
  struct History {
    Stamp read, write;
  };
  // In place of a word's last read: it has been reached in parts, so each of its bytes has its own history.
  static constexpr Stamp SPLIT = ~Stamp{0};

  // calloc's pages cost nothing until they are touched.
  template <class Item>
  struct Zeroed : std::unique_ptr<Item[], decltype(&free)> {
    explicit Zeroed(size_t count) : Zeroed::unique_ptr(static_cast<Item*>(calloc(count, sizeof(Item))), free) {}
  };

  const bool isShared;
  Zeroed<char> data{size};
  Zeroed<History> words{size / 4 + 1}, singleBytes{size + 4};

  template <Use use>
  void recordWord(size_t word, const Clock& clock, unsigned thread) {
    // Most reads repeat many others, after which any write would have been a fault.
    if (use != WRITE && words[word].read == (use == READ ? clock.now + MANY_THREADS : clock.launchStart)) return;
    if (words[word].read == SPLIT) recordBytes<use>(4 * word, 4, clock, thread);
    else record<use>(words[word], clock, thread);
  }

  template <Use use>
  [[gnu::noinline]] void recordBytes(size_t offset, size_t bytes, Clock clock, unsigned thread) {
    for (size_t at = offset; at < offset + bytes; at++) {
      History& word = words[at / 4];
      if (word.read != SPLIT) std::fill_n(&singleBytes[at / 4 * 4], 4, word);
      word.read = SPLIT;
      record<use>(singleBytes[at], clock, thread);
    }
  }

  template <Use use>
  void record(History& history, const Clock& clock, unsigned thread) const {
    const Stamp mine = clock.now + thread;
    const auto byOtherThread = [&](Stamp stamp) { return stamp >= clock.now && stamp != mine; };
    const auto byOtherBlock = [&](Stamp stamp) {
      return !isShared && stamp >= clock.launchStart && stamp < clock.blockStart;
    };
    if (byOtherThread(history.write) || byOtherBlock(history.write)) fail("an access races with a write");
    if (use == WRITE) {
      if (history.read == clock.launchStart) fail("a kernel writes what it reads as constant");
      if (byOtherThread(history.read) || byOtherBlock(history.read)) fail("a write races with a read");
      history.write = mine;
      return;
    }
    // Each block has shared memory of its own, so what an earlier block left there does not count.
    if (history.write < (isShared ? clock.blockStart : 1)) fail("it reads memory that nothing wrote");
    if (use == CACHED_READ) {
      if (history.write >= clock.launchStart) fail("a kernel writes what it reads as constant");
      history.read = clock.launchStart;
    } else if (!byOtherBlock(history.read)) {
      history.read = byOtherThread(history.read) ? clock.now + MANY_THREADS : mine;
    }
  }
};

// An address is a region's number in its high bits and an offset in the others, so no overrun reaches a neighbour.
class AddressSpace {
 public:
  static constexpr int GLOBAL_BITS = 40, SHARED_BITS = 24;

  explicit AddressSpace(int offsetBits) : offsetBits(offsetBits), regions(1) {}

  uint64_t allocate(size_t bytes) {
    regions.push_back(std::make_unique<Region>(bytes, offsetBits == SHARED_BITS));
    return uint64_t{regions.size() - 1} << offsetBits;
  }

  void release(uint64_t address) { regions[address >> offsetBits].reset(); }

  template <Use use>
  char* reach(uint64_t address, size_t bytes, const Clock& clock, unsigned thread) {
    const uint64_t number = address >> offsetBits;
    if (number >= regions.size() || !regions[number]) fail("an access is out of bounds");
    return regions[number]->reach<use>(address - (number << offsetBits), bytes, clock, thread);
  }

 private:
  const int offsetBits;
  std::vector<std::unique_ptr<Region>> regions;  // the first is missing, so that null is no address
};

// All that outlives a launch.
struct Device {
  Clock clock;
  AddressSpace global{AddressSpace::GLOBAL_BITS};

  // For the host, between launches.
  template <Use use>
  char* reach(uint64_t address, size_t bytes) {
    char* data = global.reach<use>(address, bytes, clock, 0);
    clock.endLaunch();
    return data;
  }
};

}  // namespace ptx
