// Stands in for libnvidia-ml. It includes NVIDIA's header, so the compiler checks each signature and layout.
// A GPU's UUID says how it behaves: GPU-full, GPU-old (no power, energy or version 2 memory) or GPU-slow (it hangs).
#include <nvml.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>

struct nvmlDevice_st {
  const char* uuid;
  bool old, slow;
  unsigned utilization;
};

static nvmlDevice_st gpus[] = {
    {"GPU-full", false, false, 87},
    {"GPU-old", true, false, 0},
    {"GPU-slow", false, true, 5},
    {"GPU-00010203-0405-0607-0809-0a0b0c0d0e0f", false, false, 87},  // the stand-in driver's first
};
static std::atomic<int> users;
static std::atomic<unsigned long long> millijoules{5'000'000'000};
constexpr unsigned long long MIB = 1 << 20;

nvmlReturn_t nvmlInit_v2() { return users++, NVML_SUCCESS; }
nvmlReturn_t nvmlShutdown() { return users--, NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  if (users == 0) return NVML_ERROR_UNINITIALIZED;
  for (auto& gpu : gpus) {
    if (std::strcmp(gpu.uuid, uuid) == 0) return *device = &gpu, NVML_SUCCESS;
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t* device) {
  return index < 3 ? nvmlDeviceGetHandleByUUID(gpus[index].uuid, device) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  if (device->slow) std::this_thread::sleep_for(std::chrono::hours(1));
  *utilization = {device->utilization, 12};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned int* power) {
  if (device->old) return NVML_ERROR_NOT_SUPPORTED;
  *power = 250'500;
  return NVML_SUCCESS;
}

// Each reading is 7 joules after the one before.
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long* energy) {
  if (device->old) return NVML_ERROR_NOT_SUPPORTED;
  *energy = device->slow ? 0 : millijoules += 7000;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t, nvmlMemory_t* memory) {
  memory->total = 81920 * MIB, memory->used = 6500 * MIB, memory->free = 75420 * MIB;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (device->old) return NVML_ERROR_FUNCTION_NOT_FOUND;
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  memory->total = 81920 * MIB, memory->reserved = 500 * MIB, memory->used = 6000 * MIB, memory->free = 75420 * MIB;
  return NVML_SUCCESS;
}
