// A stand-in for libcuda that interprets PTX on the CPU, and refuses what a real driver would.
//
// It reads its settings from the environment at each call, so that one process can play many machines:
//   EMULATED_GPUS      "capability:sharedBytes:memoryBytes" for each GPU, with commas between
//   EMULATED_VERSION   as cuDriverGetVersion gives it
//   EMULATED_REVERSED  if not empty, blocks and warps run in descending order
//   EMULATED_FAILURE   "function:n" or "function:n:result" makes the nth call of that function fail; 0 is every call
//   EMULATED_RIGHT     text whose first occurrence in each module is replaced by EMULATED_WRONG
//   EMULATED_INSTANT   if not empty, launches and copies return at once and reads give noise, so only the host takes time.
//                      Unlike the others, it is read once
#include "driver-state.h"

extern "C" {

// For the tests: how often a function or kernel has run since `emulatedReset`, or what is held now.
double emulatedCount(const char* what) {
  const std::lock_guard lock(oneCallAtATime);
  size_t bytes = 0, contexts = 0;
  for (const auto& [device, count] : retained) bytes += bytesOn(device), contexts += count;
  counts["bytes held"] = bytes;
  counts["handles held"] = deviceOfHandle.size() + contexts;
  return counts[what];
}

const char* emulatedFault() { return lastFault.c_str(); }

void emulatedReset() {
  const std::lock_guard lock(oneCallAtATime);
  counts.clear();
  lastFault.clear();
}

Result cuGetErrorName(int result, const char** name) {
#define AS_CASE(label, code) \
  case code: *name = "CUDA_ERROR_" #label; return SUCCESS;
  switch (result) { RESULTS(AS_CASE) }
  return INVALID_VALUE;
}

Result cuDriverGetVersion(int* version) {
  CALL;
  *version = atoi(setting("EMULATED_VERSION").c_str());
  return SUCCESS;
}

Result cuInit(unsigned flags) {
  CALL;
  REQUIRE(flags == 0, INVALID_VALUE);
  initialized = !gpus().empty();
  return initialized ? SUCCESS : NO_DEVICE;
}

Result cuDeviceGetCount(int* count) {
  CALL;
  REQUIRE(initialized, NOT_INITIALIZED);
  *count = gpus().size();
  return SUCCESS;
}

Result cuDeviceGet(int* handle, int device) {
  DEVICE_CALL;
  *handle = device;
  return SUCCESS;
}

Result cuDeviceGetName(char* name, int length, int device) {
  DEVICE_CALL;
  snprintf(name, length, "Emulated GPU %d", device);
  return SUCCESS;
}

Result cuDeviceGetUuid(unsigned char* uuid, int device) {
  DEVICE_CALL;
  for (int i = 0; i < 16; i++) uuid[i] = 16 * device + i;
  return SUCCESS;
}

Result cuDeviceTotalMem_v2(size_t* bytes, int device) {
  DEVICE_CALL;
  *bytes = gpus()[device].memoryBytes;
  return SUCCESS;
}

Result cuDeviceGetAttribute(int* value, int attribute, int device) {
  DEVICE_CALL;
  const Gpu gpu = gpus()[device];
  const std::map<int, int> values = {{75, gpu.capability / 10}, {76, gpu.capability % 10}, {97, gpu.sharedBytes}};
  REQUIRE(values.count(attribute), INVALID_VALUE);
  *value = values.at(attribute);
  return SUCCESS;
}

Result cuDevicePrimaryCtxRetain(intptr_t* context, int device) {
  DEVICE_CALL;
  if (retained[device]++ == 0) counts["contexts made"]++;
  *context = device + 1;
  return SUCCESS;
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
  DEVICE_CALL;
  REQUIRE(retained[device] > 0, INVALID_CONTEXT);
  retained[device]--;
  return SUCCESS;
}

Result cuCtxSetCurrent(intptr_t context) {
  CALL;
  current = context - 1;
  return SUCCESS;
}

Result cuModuleLoadData(Module** handle, const char* text) {
  CONTEXT_CALL;
  return unlessFault(INVALID_PTX, [&] {
    ptx::Program program(miscompiled(text));
    if (program.target == 0 || program.target > gpus()[current].capability) throw ptx::Fault("it is for another GPU");
    create(handle, new Module);
    for (auto& [name, kernel] : program.kernels) (*handle)->emplace(name, Function{std::move(kernel), current});
  });
}

Result cuModuleUnload(Module* module) {
  CONTEXT_CALL;
  return destroy(module);
}

Result cuModuleGetFunction(Function** function, Module* module, const char* name) {
  CONTEXT_CALL;
  REQUIRE(isMine(module), INVALID_HANDLE);
  REQUIRE(module->count(name), NOT_FOUND);
  *function = &module->at(name);
  return SUCCESS;
}

Result cuFuncSetAttribute(Function* function, int attribute, unsigned value) {
  CONTEXT_CALL;
  if (attribute == 9) return value <= 100 ? SUCCESS : INVALID_VALUE;
  REQUIRE(attribute == 8 && value <= gpus()[current].sharedBytes, INVALID_VALUE);
  function->maxDynamicShared = value;
  return SUCCESS;
}

Result cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  CONTEXT_CALL;
  REQUIRE(bytes > 0, INVALID_VALUE);
  REQUIRE(bytesOn(current) + bytes <= gpus()[current].memoryBytes, OUT_OF_MEMORY);
  allocations[*address = memory.global.allocate(bytes)] = {bytes, current};
  return SUCCESS;
}

Result cuMemFree_v2(uint64_t address) {
  CONTEXT_CALL;
  REQUIRE(allocations.erase(address), INVALID_VALUE);
  memory.global.release(address);
  return SUCCESS;
}

Result cuMemsetD8Async(uint64_t address, unsigned char value, size_t bytes, Stream* stream) {
  STREAM_CALL;
  REQUIRE(isOnCurrentGpu(address), INVALID_VALUE);
  if (isInstant) return SUCCESS;
  return unlessFault(INVALID_VALUE, [&] { memset(memory.reach<ptx::WRITE>(address, bytes), value, bytes); });
}

Result cuMemcpyHtoDAsync_v2(uint64_t address, const void* host, size_t bytes, Stream* stream) {
  STREAM_CALL;
  REQUIRE(isOnCurrentGpu(address), INVALID_VALUE);
  if (isInstant) return SUCCESS;
  return unlessFault(INVALID_VALUE, [&] { memcpy(memory.reach<ptx::WRITE>(address, bytes), host, bytes); });
}

Result cuMemcpyDtoHAsync_v2(void* host, uint64_t address, size_t bytes, Stream* stream) {
  STREAM_CALL;
  REQUIRE(isOnCurrentGpu(address), INVALID_VALUE);
  if (isInstant) return fillWithNoise(static_cast<float*>(host), bytes / sizeof(float));
  return unlessFault(INVALID_VALUE, [&] { memcpy(host, memory.reach<ptx::READ>(address, bytes), bytes); });
}

Result cuStreamCreate(Stream** stream, unsigned flags) {
  CONTEXT_CALL;
  REQUIRE(flags <= 1, INVALID_VALUE);
  return create(stream, new Stream);
}

Result cuStreamDestroy_v2(Stream* stream) {
  STREAM_CALL;
  return destroy(stream);
}

Result cuStreamSynchronize(Stream* stream) {
  STREAM_CALL;
  return SUCCESS;
}

Result cuStreamBeginCapture_v2(Stream* stream, int mode) {
  STREAM_CALL;
  // In the global mode, one worker's recording would make the others' allocations fail.
  REQUIRE(mode == 1, INVALID_VALUE);
  stream->recording = std::make_unique<Graph>();
  capturing = true;
  return SUCCESS;
}

Result cuStreamEndCapture(Stream* stream, Graph** graph) {
  const bool wasCapturing = std::exchange(capturing, false);
  STREAM_CALL;
  REQUIRE(wasCapturing, ILLEGAL_STATE);
  return create(graph, stream->recording.release());
}

Result cuLaunchKernelEx(const LaunchConfig* config, Function* function, void** arguments, void** extra) {
  RECORDABLE_CALL;
  const auto [gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, attributes, attributeCount] = *config;
  const ptx::Kernel& kernel = function->kernel;
  REQUIRE(isMine(stream) && function->device == current, INVALID_HANDLE);
  REQUIRE(gridX && gridY && gridZ && gridX < 1u << 31 && gridY < 65536 && gridZ < 65536, INVALID_VALUE);
  REQUIRE(blockX && blockX % 32 == 0 && blockX <= kernel.maxThreads && blockY == 1 && blockZ == 1, INVALID_VALUE);
  REQUIRE(sharedBytes <= function->maxDynamicShared && !extra, INVALID_VALUE);
  REQUIRE(attributeCount == 0 || (attributeCount == 1 && mayOverlap(kernel, *attributes)), INVALID_VALUE);
  counts["overlapping launches"] += attributeCount;
  Node node = {&kernel, {{gridX, gridY, gridZ}, blockX, sharedBytes, "", !setting("EMULATED_REVERSED").empty()}};
  REQUIRE(copyArguments(kernel, arguments, node.launch.arguments), INVALID_VALUE);
  if (!stream->recording) return run(node);
  stream->recording->push_back(node);
  return SUCCESS;
}

Result cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, unsigned long long flags) {
  CONTEXT_CALL;
  REQUIRE(isMine(graph) && flags == 0, INVALID_VALUE);
  return create(executable, new Graph(*graph));
}

Result cuGraphUpload(Graph* executable, Stream* stream) {
  STREAM_CALL;
  return isMine(executable) ? SUCCESS : INVALID_VALUE;
}

Result cuGraphLaunch(Graph* executable, Stream* stream) {
  STREAM_CALL;
  REQUIRE(isMine(executable), INVALID_VALUE);
  for (const Node& node : *executable) REQUIRE(run(node) == SUCCESS, LAUNCH_FAILED);
  return SUCCESS;
}

Result cuEventCreate(Event** event, unsigned flags) {
  CONTEXT_CALL;
  REQUIRE(flags == 0, INVALID_VALUE);
  return create(event, new Event);
}

// The backend records events only into graphs, where they have a time only with the flag CU_EVENT_RECORD_EXTERNAL.
Result cuEventRecordWithFlags(Event* event, Stream* stream, unsigned flags) {
  RECORDABLE_CALL;
  REQUIRE(isMine(event) && isMine(stream), INVALID_HANDLE);
  REQUIRE(stream->recording && flags == 1, INVALID_VALUE);
  stream->recording->push_back({nullptr, {}, event});
  return SUCCESS;
}

Result cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  CONTEXT_CALL;
  REQUIRE(isMine(start) && isMine(end) && *start && *end, INVALID_HANDLE);
  *milliseconds = std::chrono::duration<float, std::milli>(**end - **start).count();
  return SUCCESS;
}

Result cuEventDestroy_v2(Event* event) {
  CONTEXT_CALL;
  return destroy(event);
}

Result cuGraphDestroy(Graph* graph) {
  CONTEXT_CALL;
  return destroy(graph);
}

Result cuGraphExecDestroy(Graph* executable) {
  CONTEXT_CALL;
  return destroy(executable);
}
}
