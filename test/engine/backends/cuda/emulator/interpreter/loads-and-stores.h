// ld, st and cp.async. Every lane's address is checked for alignment here, and for all else by the memory that it reaches.
#pragma once
#include <cstring>

#include "arithmetic.h"

namespace ptx {

enum Space { PARAMETER, SHARED, GLOBAL };

template <Space space, Use use>
char* reach(Warp& warp, Operand base, int64_t offset, unsigned lane, size_t bytes) {
  // A 32-bit address wraps round, which compilers rely on.
  const uint64_t address = base.isWide ? warp.get<uint64_t>(base.slot, lane) + offset
                                       : static_cast<uint32_t>(warp.get<uint32_t>(base.slot, lane) + offset);
  if (address % bytes != 0) fail("an access is misaligned");
  if constexpr (space == PARAMETER) {
    if (address + bytes > warp.arguments->size()) fail("an access is out of bounds");
    return const_cast<char*>(warp.arguments->data()) + address;
  }
  AddressSpace& memory = space == SHARED ? *warp.shared : warp.device->global;
  return memory.reach<use>(address, bytes, warp.device->clock, warp.firstThread + lane);
}

// A register that is wider than `Element` is filled as `Element`'s sign says.
template <Space space, Use use, class Element, int Count>
[[gnu::flatten]] void load(Warp& warp, const Instruction& instruction, Mask active) {
  Operand operands[Count + 1];  // copies, which no write to a register can alias
  std::copy_n(instruction.operands.begin(), Count + 1, operands);
  forEachLane(active, [&](unsigned lane) {
    Element elements[Count];
    const char* from = reach<space, use>(warp, operands[Count], instruction.offset, lane, sizeof elements);
    memcpy(elements, from, sizeof elements);
    for (int i = 0; i < Count; i++) {
      const uint64_t value = elements[i];
      warp.slots[operands[i].slot].bits[lane] = value;
      if (operands[i].isWide) warp.slots[operands[i].slot + 1].bits[lane] = value >> 32;
    }
  });
}

template <Space space, class Element, int Count>
[[gnu::flatten]] void store(Warp& warp, const Instruction& instruction, Mask active) {
  Operand operands[Count + 1];  // copies, which no write to a register can alias
  std::copy_n(instruction.operands.begin(), Count + 1, operands);
  forEachLane(active, [&](unsigned lane) {
    Element elements[Count];
    for (int i = 0; i < Count; i++) elements[i] = warp.get<Element>(operands[i + 1].slot, lane);
    memcpy(reach<space, WRITE>(warp, operands[0], instruction.offset, lane, sizeof elements), elements, sizeof elements);
  });
}

// to, from, 16, how many of the 16 bytes are copied and not zeros. Until the thread waits, the place holds NaNs, and it
// counts as written both now and then.
inline void startCopy(Warp& warp, const Instruction& instruction, Mask active) {
  const auto& operands = instruction.operands;
  forEachLane(active, [&](unsigned lane) {
    Copy copy = {lane, warp.get<uint32_t>(operands[0].slot, lane), {}};
    const uint32_t copied = warp.get<uint32_t>(operands[3].slot, lane);
    if (copied != 0 && copied != sizeof copy.bytes) fail("the interpreter knows only whole copies");
    if (copied) memcpy(copy.bytes, reach<GLOBAL, READ>(warp, operands[1], 0, lane, copied), copied);
    memset(reach<SHARED, WRITE>(warp, operands[0], 0, lane, sizeof copy.bytes), 0xff, sizeof copy.bytes);
    warp.copies.push_back(copy);
  });
}

inline void awaitCopies(Warp& warp, const Instruction&, Mask active) {
  std::erase_if(warp.copies, [&](const Copy& copy) {
    if (!(active >> copy.lane & 1)) return false;
    const unsigned thread = warp.firstThread + copy.lane;
    memcpy(warp.shared->reach<WRITE>(copy.to, sizeof copy.bytes, warp.device->clock, thread), copy.bytes, sizeof copy.bytes);
    return true;
  });
}

template <class Element, int Count>
void addAccesses(InstructionSet& instructions, std::initializer_list<const char*> types) {
  for (const std::string type : types) {
    const std::string suffix = (Count > 1 ? ".v" + std::to_string(Count) : "") + "." + type;
    instructions["ld.param" + suffix] = load<PARAMETER, READ, Element, Count>;
    instructions["ld.shared" + suffix] = load<SHARED, READ, Element, Count>;
    instructions["ld.global" + suffix] = load<GLOBAL, READ, Element, Count>;
    instructions["ld.global.nc" + suffix] = load<GLOBAL, CACHED_READ, Element, Count>;
    instructions["st.shared" + suffix] = store<SHARED, Element, Count>;
    instructions["st.global" + suffix] = store<GLOBAL, Element, Count>;
  }
}

inline InstructionSet loadsAndStores() {
  InstructionSet instructions = {{"cp.async.cg.shared.global", startCopy}, {"cp.async.wait_all", awaitCopies}};
  addAccesses<uint8_t, 1>(instructions, {"u8"});
  addAccesses<int32_t, 1>(instructions, {"s32"});
  addAccesses<uint32_t, 1>(instructions, {"u32", "f32"});
  addAccesses<uint32_t, 2>(instructions, {"u32", "f32"});
  addAccesses<uint32_t, 4>(instructions, {"u32", "f32"});
  addAccesses<uint64_t, 1>(instructions, {"u64"});
  return instructions;
}

}  // namespace ptx
