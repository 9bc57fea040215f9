// A decoded kernel, and the warp that runs it. Every instruction is executed for 32 lanes at once.
#pragma once
#include <bit>
#include <map>
#include <string>
#include <type_traits>

#include "memory.h"

namespace ptx {

constexpr unsigned LANES = 32;

// A bit for each lane.
using Mask = uint32_t;
constexpr Mask ALL_LANES = ~Mask{0};

template <class Visit>
[[gnu::always_inline]] inline void forEachLane(Mask lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// 32 bits for each lane. A register is one slot, or if it has 64 bits, two: its low half and then its high half.
struct alignas(64) Slot {
  uint32_t bits[LANES];
};

// Constants and special registers have slots too, so every operand is read alike.
struct Operand {
  int slot = 0;
  bool isWide = false;
};

// The first slots of every kernel.
enum Special { THREAD, BLOCK_SIZE, BLOCK_X, BLOCK_Y, BLOCK_Z, GRID_X, GRID_Y, GRID_Z, SPECIALS };

struct Warp;
struct Instruction;
using Execute = void (*)(Warp&, const Instruction&, Mask active);

struct Instruction {
  enum Flow { PLAIN, WHOLE_WARP, BRANCH, BARRIER, RETURN } flow = PLAIN;
  Execute execute = nullptr;
  std::vector<Operand> operands;  // as written, with braces opened and an address standing for its base
  int64_t offset = 0;             // of an address from its base
  int target = 0;                 // of a branch
  int guard = -1;                 // the slot of its predicate, if it has one
  bool guardIsNegated = false;
  int line = 0;
};

struct Kernel {
  struct Parameter {
    size_t offset, bytes;
  };
  // Stands for the size that the launch gives.
  static constexpr size_t DYNAMIC = 0;

  std::string name;
  unsigned maxThreads = 1024;
  bool waitsFirst = false;      // for the kernel before it
  bool readsConstants = false;  // by ld.global.nc
  std::vector<Parameter> parameters;
  std::vector<size_t> sharedSizes;
  std::vector<Instruction> code;
  int slots = SPECIALS;
  std::map<int, uint32_t> constants;  // by slot
};

// One of cp.async, from its start until its thread waits for it.
struct Copy {
  unsigned lane;
  uint64_t to;
  char bytes[16];
};

struct Warp {
  Slot* slots;
  unsigned firstThread;
  Device* device;
  AddressSpace* shared;
  const std::string* arguments;
  // Lanes by the instruction that they run next: those that can, and those that wait there for the others.
  std::map<int, Mask> ready = {}, waiting = {};
  std::vector<Copy> copies = {};

  template <class Value>
  [[gnu::always_inline]] Value get(int slot, unsigned lane) const {
    const uint32_t low = slots[slot].bits[lane];
    if constexpr (std::is_same_v<Value, float>) return std::bit_cast<float>(low);
    else if constexpr (sizeof(Value) == 8) return uint64_t{slots[slot + 1].bits[lane]} << 32 | low;
    else return static_cast<Value>(low);
  }

  // Writes the `active` lanes.
  template <class Value>
  [[gnu::always_inline]] void set(int slot, const Value (&values)[LANES], Mask active) {
    const auto setHalf = [&](Slot& half, auto bitsOf) {
      for (unsigned lane = 0; lane < LANES; lane++) {
        const uint32_t kept = (active >> lane & 1) - 1;
        half.bits[lane] = (half.bits[lane] & kept) | (bitsOf(values[lane]) & ~kept);
      }
    };
    if constexpr (std::is_same_v<Value, float>) setHalf(slots[slot], std::bit_cast<uint32_t, float>);
    else setHalf(slots[slot], [](Value value) -> uint32_t { return value; });
    if constexpr (sizeof(Value) == 8) setHalf(slots[slot + 1], [](uint64_t value) -> uint32_t { return value >> 32; });
  }

  Mask lanesWhere(int predicate) const {
    Mask lanes = 0;
    for (unsigned lane = 0; lane < LANES; lane++) lanes |= Mask{get<bool>(predicate, lane)} << lane;
    return lanes;
  }
};

}  // namespace ptx
