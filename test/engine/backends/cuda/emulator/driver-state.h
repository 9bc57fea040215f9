// What the stand-in driver keeps, and the checks that open its calls.
#pragma once
#include <chrono>
#include <mutex>
#include <optional>

#include "interpreter/parser.h"
#include "interpreter/scheduler.h"

namespace {

#define RESULTS(X)                                                                                             \
  X(INVALID_VALUE, 1) X(OUT_OF_MEMORY, 2) X(NOT_INITIALIZED, 3) X(STUB_LIBRARY, 34) X(DEVICE_UNAVAILABLE, 46)  \
  X(NO_DEVICE, 100) X(INVALID_DEVICE, 101) X(INVALID_CONTEXT, 201) X(INVALID_PTX, 218)                         \
  X(JIT_COMPILER_NOT_FOUND, 221) X(INVALID_HANDLE, 400) X(ILLEGAL_STATE, 401) X(NOT_FOUND, 500)                \
  X(LAUNCH_FAILED, 719) X(STREAM_CAPTURE_UNSUPPORTED, 900) X(UNKNOWN, 999)
#define AS_ENUMERATOR(name, code) name = code,
enum Result { SUCCESS, RESULTS(AS_ENUMERATOR) };

struct Gpu {
  int capability;
  unsigned sharedBytes;
  size_t memoryBytes;
};

struct Function {
  ptx::Kernel kernel;
  int device;
  unsigned maxDynamicShared = 48 * 1024;
};
using Module = std::map<std::string, Function>;

// Empty until a graph has reached it.
using Event = std::optional<std::chrono::steady_clock::time_point>;

// A kernel, or else an event.
struct Node {
  const ptx::Kernel* kernel;
  ptx::Launch launch;
  Event* event = nullptr;
};
using Graph = std::vector<Node>;

struct Stream {
  std::unique_ptr<Graph> recording;
};

struct LaunchAttribute {
  int id, padding, value;
};

struct LaunchConfig {
  unsigned gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes;
  Stream* stream;
  const LaunchAttribute* attributes;
  unsigned attributeCount;
};

struct Allocation {
  size_t bytes;
  int device;
};

std::mutex oneCallAtATime;
bool initialized;
std::map<int, int> retained;
std::map<const void*, int> deviceOfHandle;  // of streams, modules, graphs and events
ptx::Device memory;  // of all GPUs
std::map<uint64_t, Allocation> allocations;
std::string lastFault;
std::map<std::string, long> counts;
thread_local int current = -1;
thread_local bool capturing;

std::string setting(const char* name) { return getenv(name) ? getenv(name) : ""; }

const bool isInstant = !setting("EMULATED_INSTANT").empty();

// From 0 to 1. Zeros would understate the host's time, since it prints them faster than real losses.
Result fillWithNoise(float* values, size_t count) {
  static uint32_t state;
  for (size_t i = 0; i < count; i++) values[i] = (state = state * 1664525 + 1013904223) * 0x1p-32f;
  return SUCCESS;
}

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
  for (const auto& [_, allocation] : allocations) bytes += allocation.device == device ? allocation.bytes : 0;
  return bytes;
}

bool isOnCurrentGpu(uint64_t address) {
  const auto after = allocations.upper_bound(address);
  return after != allocations.begin() && std::prev(after)->second.device == current;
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

// A real driver would give only the result. The tests can also ask what the interpreter found.
template <class Work>
Result unlessFault(Result result, Work work) {
  try {
    work();
    return SUCCESS;
  } catch (const ptx::Fault& fault) {
    fprintf(stderr, "PTX fault: %s\n", (lastFault = fault.what()).c_str());
    return result;
  }
}

Result run(const Node& node) {
  if (node.event) return *node.event = std::chrono::steady_clock::now(), SUCCESS;
  if (isInstant) return SUCCESS;
  counts[node.kernel->name]++;
  counts["kernels on GPU " + std::to_string(current)]++;
  return unlessFault(LAUNCH_FAILED, [&] { ptx::GridRun(*node.kernel, node.launch, memory).run(); });
}

// The backend lays its arguments out as one struct and ends their list with a null. So, unlike a real driver, this
// can tell when the host's idea of a parameter's size differs from the kernel's.
bool copyArguments(const ptx::Kernel& kernel, void** arguments, std::string& copy) {
  char* const start = static_cast<char*>(*arguments);
  for (const auto [offset, bytes] : kernel.parameters) {
    if (*arguments++ != start + offset) return false;
    copy.resize(offset);
    copy.append(start + offset, bytes);
  }
  return *arguments == nullptr;
}

// Kernels run one after another here. That matches a GPU only if a kernel that may start early begins by waiting.
bool mayOverlap(const ptx::Kernel& kernel, LaunchAttribute attribute) {
  constexpr int PROGRAMMATIC_STREAM_SERIALIZATION = 6;
  const bool isKnown = attribute.id == PROGRAMMATIC_STREAM_SERIALIZATION && attribute.value == 1;
  return isKnown && kernel.waitsFirst && !kernel.readsConstants;
}

std::string miscompiled(std::string text) {
  const std::string right = setting("EMULATED_RIGHT");
  const size_t at = right.empty() ? std::string::npos : text.find(right);
  return at == std::string::npos ? text : text.replace(at, right.size(), setting("EMULATED_WRONG"));
}

Result plannedFailure(const std::string& function) {
  const long call = ++counts[function];
  long failingCall = -1;
  int result = UNKNOWN;
  sscanf(setting("EMULATED_FAILURE").c_str(), (function + ":%ld:%d").c_str(), &failingCall, &result);
  return failingCall == 0 || failingCall == call ? static_cast<Result>(result) : SUCCESS;
}

}  // namespace

#define REQUIRE(condition, result) \
  if (!(condition)) return result
#define CALL                                  \
  const std::lock_guard lock(oneCallAtATime); \
  if (const Result failure = plannedFailure(__func__)) return failure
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
