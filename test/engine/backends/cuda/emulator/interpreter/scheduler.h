// Runs a grid: one block at a time, and in it one warp at a time, from barrier to barrier.
#pragma once
#include <climits>

#include "machine.h"

namespace ptx {

struct Launch {
  unsigned grid[3];
  unsigned threads;
  unsigned sharedBytes;
  std::string arguments;  // laid out as the kernel's parameters
  bool reversed;          // blocks and warps run in descending order
};

class GridRun {
 public:
  GridRun(const Kernel& kernel, const Launch& launch, Device& device)
      : kernel(kernel), launch(launch), device(device), slots(new Slot[launch.threads / LANES * kernel.slots]) {
    for (size_t bytes : kernel.sharedSizes) shared.allocate(bytes == Kernel::DYNAMIC ? launch.sharedBytes : bytes);
    for (unsigned first = 0; first < launch.threads; first += LANES) {
      Warp warp = {&slots[first / LANES * kernel.slots], first, &device, &shared, &launch.arguments};
      for (const auto& [slot, bits] : kernel.constants) std::ranges::fill(warp.slots[slot].bits, bits);
      for (unsigned lane = 0; lane < LANES; lane++) warp.slots[THREAD].bits[lane] = first + lane;
      warps.insert(launch.reversed ? warps.begin() : warps.end(), warp);
    }
  }

  // Throws a Fault that names the kernel and the line of its PTX.
  void run() {
    const unsigned blocks = launch.grid[0] * launch.grid[1] * launch.grid[2];
    device.clock.startLaunch();
    try {
      for (unsigned i = 0; i < blocks; i++) runBlock(launch.reversed ? blocks - 1 - i : i);
    } catch (const Fault& fault) {
      device.clock.endLaunch();
      throw Fault("in " + kernel.name + " at line " + std::to_string(current->line) + ", " + fault.what());
    }
    device.clock.endLaunch();
  }

 private:
  const Kernel& kernel;
  const Launch& launch;
  Device& device;
  AddressSpace shared{AddressSpace::SHARED_BITS};
  std::unique_ptr<Slot[]> slots;
  std::vector<Warp> warps;
  const Instruction* current = nullptr;

  void runBlock(unsigned block) {
    const auto [across, down, deep] = launch.grid;
    const std::pair<Special, unsigned> specials[] = {
        {BLOCK_SIZE, launch.threads},
        {BLOCK_X, block % across}, {BLOCK_Y, block / across % down}, {BLOCK_Z, block / across / down},
        {GRID_X, across}, {GRID_Y, down}, {GRID_Z, deep},
    };
    for (Warp& warp : warps) {
      for (const auto& [slot, value] : specials) std::ranges::fill(warp.slots[slot].bits, value);
      warp.ready = {{0, ALL_LANES}};
    }
    device.clock.startBlock();
    do {
      for (Warp& warp : warps) {
        while (!warp.ready.empty()) followEarliest(warp);
      }
    } while (passBarrier());
  }

  // False once every thread has returned.
  bool passBarrier() {
    const auto waiter = std::ranges::find_if(warps, [](const Warp& warp) { return !warp.waiting.empty(); });
    if (waiter == warps.end()) return false;
    const int at = waiter->waiting.begin()->first;
    current = &kernel.code[at];
    if (current->flow != Instruction::BARRIER) throw Fault("only some lanes reach an instruction of the whole warp");
    for (Warp& warp : warps) {
      if (warp.waiting[at] != ALL_LANES) throw Fault("only some threads reach a barrier");
      warp.waiting.clear();
      warp.ready = {{at + 1, ALL_LANES}};
    }
    device.clock.passBarrier();
    return true;
  }

  // Diverged lanes run earliest instruction first, and only until they catch up with other lanes, which they then join.
  void followEarliest(Warp& warp) {
    auto [next, lanes] = std::pair<int, Mask>(*warp.ready.begin());
    warp.ready.erase(next);
    const int others = warp.ready.empty() ? INT_MAX : warp.ready.begin()->first;
    while (next < others) {
      const int at = next++;
      current = &kernel.code[at];
      const Mask active = lanes & guarded(warp, *current);
      switch (current->flow) {
        case Instruction::PLAIN:
          current->execute(warp, *current, active);
          break;
        case Instruction::WHOLE_WARP:
          if (lanes != ALL_LANES && (warp.waiting[at] |= lanes) != ALL_LANES) return;
          warp.waiting.erase(at);
          current->execute(warp, *current, lanes = ALL_LANES);
          break;
        case Instruction::BRANCH:
          if (active == lanes) next = current->target;
          if (active == lanes || active == 0) break;
          warp.ready[current->target] |= active;
          warp.ready[next] |= lanes & ~active;
          return;
        case Instruction::BARRIER:
          warp.waiting[at] |= lanes;
          return;
        case Instruction::RETURN:
          return;
      }
    }
    warp.ready[next] |= lanes;
  }

  static Mask guarded(const Warp& warp, const Instruction& instruction) {
    if (instruction.guard < 0) return ALL_LANES;
    const Mask lanes = warp.lanesWhere(instruction.guard);
    return instruction.guardIsNegated ? ~lanes : lanes;
  }
};

}  // namespace ptx
