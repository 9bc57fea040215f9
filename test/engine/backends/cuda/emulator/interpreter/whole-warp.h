// The instructions that a whole warp runs together. Fragments lie as the PTX manual says: lane 4g + t is member t of
// group g.
#pragma once
#include "loads-and-stores.h"

namespace ptx {

inline void requireEveryLane(const Warp& warp, Operand members) {
  if (warp.get<Mask>(members.slot, 0) != ALL_LANES) throw Fault("the interpreter knows only whole warps as members");
}

// result | inRange, value, distance, bounds, members
inline void shuffleButterfly(Warp& warp, const Instruction& instruction, Mask) {
  const auto& operands = instruction.operands;
  requireEveryLane(warp, operands[5]);
  uint32_t taken[LANES], inRange[LANES];
  for (unsigned lane = 0; lane < LANES; lane++) {
    const uint32_t bounds = warp.get<uint32_t>(operands[4].slot, lane), segment = bounds >> 8 & 31;
    const unsigned source = lane ^ (warp.get<uint32_t>(operands[3].slot, lane) & 31);
    inRange[lane] = source <= ((lane & segment) | (bounds & 31 & ~segment));
    taken[lane] = warp.get<uint32_t>(operands[2].slot, inRange[lane] ? source : lane);
  }
  warp.set(operands[0].slot, taken, ALL_LANES);
  warp.set(operands[1].slot, inRange, ALL_LANES);
}

// votes, predicate, members
inline void ballot(Warp& warp, const Instruction& instruction, Mask) {
  const auto& operands = instruction.operands;
  requireEveryLane(warp, operands[2]);
  std::ranges::fill(warp.slots[operands[0].slot].bits, warp.lanesWhere(operands[1].slot));
}

// Four results, and the address. Lane 8j + r gives row r of matrix j, and gets two elements of every matrix.
template <bool Transposed>
[[gnu::flatten]] void loadMatrices(Warp& warp, const Instruction& instruction, Mask) {
  uint16_t matrices[4][8][8];
  for (unsigned lane = 0; lane < LANES; lane++) {
    auto& row = matrices[lane / 8][lane % 8];
    memcpy(row, reach<SHARED, READ>(warp, instruction.operands[4], instruction.offset, lane, sizeof row), sizeof row);
  }
  for (int j = 0; j < 4; j++) {
    const auto at = [&](int row, int column) -> uint32_t {
      return Transposed ? matrices[j][column][row] : matrices[j][row][column];
    };
    for (unsigned lane = 0; lane < LANES; lane++) {
      const int group = lane / 4, first = lane % 4 * 2;
      warp.slots[instruction.operands[j].slot].bits[lane] = at(group, first) | at(group, first + 1) << 16;
    }
  }
}

// D (4 registers) = A (4) times B (2) plus C (4). A is 16 x 16 and B is 16 x 8, two bf16 to a register.
inline void multiplyMatrices(Warp& warp, const Instruction& instruction, Mask) {
  enum { D = 0, A = 4, B = 8, C = 10 };
  const auto element = [&](int firstRegister, int i, unsigned lane) {
    const uint32_t pair = warp.get<uint32_t>(instruction.operands[firstRegister + i / 2].slot, lane);
    return std::bit_cast<float>(pair >> i % 2 * 16 << 16);
  };
  float a[16][16], b[16][8], product[16][8] = {};
  for (unsigned lane = 0; lane < LANES; lane++) {
    const int group = lane / 4, first = lane % 4 * 2;
    for (int i = 0; i < 8; i++) a[group + i / 2 % 2 * 8][first + i % 2 + i / 4 * 8] = element(A, i, lane);
    for (int i = 0; i < 4; i++) b[first + i % 2 + i / 2 * 8][group] = element(B, i, lane);
  }
  for (int m = 0; m < 16; m++) {
    for (int k = 0; k < 16; k++) {
      for (int n = 0; n < 8; n++) product[m][n] += a[m][k] * b[k][n];
    }
  }
  for (int i = 0; i < 4; i++) {
    float sums[LANES];
    for (unsigned lane = 0; lane < LANES; lane++) {
      const float before = warp.get<float>(instruction.operands[C + i].slot, lane);
      sums[lane] = before + product[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
    }
    warp.set(instruction.operands[D + i].slot, sums, ALL_LANES);
  }
}

inline InstructionSet wholeWarpInstructions() {
  return {
      {"shfl.sync.bfly.b32", shuffleButterfly},
      {"vote.sync.ballot.b32", ballot},
      {"ldmatrix.sync.aligned.m8n8.x4.shared.b16", loadMatrices<false>},
      {"ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16", loadMatrices<true>},
      {"mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", multiplyMatrices},
  };
}

}  // namespace ptx
