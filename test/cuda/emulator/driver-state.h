// What the stand-in driver keeps, and the checks that open its calls.
#pragma once
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "modules.h"

using namespace emulation;

namespace {

#define RESULTS(X)                                                                                             \
  X(INVALID_VALUE, 1) X(OUT_OF_MEMORY, 2) X(NOT_INITIALIZED, 3) X(NO_DEVICE, 100) X(INVALID_DEVICE, 101)       \
  X(INVALID_CONTEXT, 201) X(INVALID_PTX, 218) X(INVALID_HANDLE, 400) X(ILLEGAL_STATE, 401) X(NOT_FOUND, 500)   \
  X(LAUNCH_FAILED, 719) X(STREAM_CAPTURE_UNSUPPORTED, 900) X(UNKNOWN, 999)
#define AS_ENUMERATOR(name, code) name = code,
enum Result { SUCCESS, RESULTS(AS_ENUMERATOR) };

struct Gpu {
  int capability;
  unsigned sharedBytes;
  size_t memoryBytes;
};

struct Node {
  const Kernel* kernel;
  Launch launch;
};
using Graph = std::vector<Node>;

struct Stream {
  std::unique_ptr<Graph> recording;
};

struct Allocation : GuardedMemory {
  int device;
  Allocation(size_t bytes, int device) : GuardedMemory(bytes), device(device) {}
};

std::mutex oneCallAtATime;
bool initialized;
std::map<int, int> retained;
std::map<const void*, int> deviceOfHandle;  // of streams, modules and graphs
std::map<char*, Allocation*> allocations;
std::map<std::string, long> counts;
thread_local int current = -1;
thread_local bool capturing;

std::string setting(const char* name) { return getenv(name) ? getenv(name) : ""; }

std::vector<Gpu> gpus() {
  std::vector<Gpu> found;
  std::istringstream list(setting("EMULATED_GPUS"));
  for (std::string item; std::getline(list, item, ',');) {
    Gpu& gpu = found.emplace_back();
    sscanf(item.c_str(), "%d:%u:%zu", &gpu.capability, &gpu.sharedBytes, &gpu.memoryBytes);
  }
  return found;
}

size_t bytesOn(int device) {
  size_t bytes = 0;
  for (const auto& [_, allocation] : allocations) bytes += allocation->device == device ? allocation->bytes : 0;
  return bytes;
}

bool isAllocated(char* address, size_t bytes) {
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return false;
  const Allocation& allocation = *std::prev(after)->second;
  return allocation.device == current && address + bytes <= allocation.start + allocation.bytes;
}

bool isMine(const void* handle) { return deviceOfHandle.count(handle) && deviceOfHandle[handle] == current; }

template <class Object>
Result create(Object** handle, Object* object) {
  deviceOfHandle[*handle = object] = current;
  return SUCCESS;
}

template <class Object>
Result destroy(Object* object) {
  if (!isMine(object)) return INVALID_HANDLE;
  deviceOfHandle.erase(object);
  delete object;
  return SUCCESS;
}

Result run(const Node& node) {
  std::string fault;
  counts[node.kernel->name]++;
  counts["kernels on GPU " + std::to_string(current)]++;
  node.kernel->run(node.launch, !setting("EMULATED_REVERSED").empty(), fault);
  if (fault.empty()) return SUCCESS;
  fprintf(stderr, "In %s, %s.\n", node.kernel->name.c_str(), fault.c_str());
  return LAUNCH_FAILED;
}

}  // namespace

#define REQUIRE(condition, result) \
  if (!(condition)) return result
#define CALL                                     \
  const std::lock_guard lock(oneCallAtATime);    \
  REQUIRE(setting("EMULATED_FAILURE") != __func__ + (":" + std::to_string(++counts[__func__])), UNKNOWN)
#define DEVICE_CALL                       \
  CALL;                                   \
  REQUIRE(initialized, NOT_INITIALIZED);  \
  REQUIRE(device >= 0 && device < static_cast<int>(gpus().size()), INVALID_DEVICE)
#define RECORDABLE_CALL \
  CALL;                 \
  REQUIRE(current >= 0 && retained[current] > 0, INVALID_CONTEXT)
#define CONTEXT_CALL \
  RECORDABLE_CALL;   \
  REQUIRE(!capturing, STREAM_CAPTURE_UNSUPPORTED)
#define STREAM_CALL \
  CONTEXT_CALL;     \
  REQUIRE(isMine(stream), INVALID_HANDLE)
