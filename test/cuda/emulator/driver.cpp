// A stand-in for libcuda that runs kernels on the CPU, and refuses what a real driver would.
//
// It reads its settings from the environment at each call, so that one process can play many machines:
//   EMULATED_GPUS      "capability:sharedBytes:memoryBytes" for each GPU, with commas between
//   EMULATED_VERSION   as cuDriverGetVersion gives it
//   EMULATED_REVERSED  if not empty, blocks, warps and lanes run in descending order
//   EMULATED_FAILURE   "function:n" makes the nth call of that function fail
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

void emulatedReset() {
  const std::lock_guard lock(oneCallAtATime);
  counts.clear();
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
  retained[device]++;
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

Result cuModuleLoadData(Module** handle, const char* ptx) {
  CONTEXT_CALL;
  auto module = std::make_unique<Module>(ptx, current);
  REQUIRE(module->target > 0 && module->target <= gpus()[current].capability && module->compile(), INVALID_PTX);
  return create(handle, module.release());
}

Result cuModuleUnload(Module* module) {
  CONTEXT_CALL;
  return destroy(module);
}

Result cuModuleGetFunction(Kernel** kernel, Module* module, const char* name) {
  CONTEXT_CALL;
  REQUIRE(isMine(module), INVALID_HANDLE);
  REQUIRE(module->kernels.count(name), NOT_FOUND);
  *kernel = &module->kernels.at(name);
  return SUCCESS;
}

Result cuFuncSetAttribute(Kernel* kernel, int attribute, unsigned value) {
  CONTEXT_CALL;
  if (attribute == 9) return value <= 100 ? SUCCESS : INVALID_VALUE;
  REQUIRE(attribute == 8 && value <= gpus()[current].sharedBytes, INVALID_VALUE);
  kernel->maxDynamicShared = value;
  return SUCCESS;
}

Result cuMemAlloc_v2(char** address, size_t bytes) {
  CONTEXT_CALL;
  REQUIRE(bytes > 0, INVALID_VALUE);
  REQUIRE(bytesOn(current) + bytes <= gpus()[current].memoryBytes, OUT_OF_MEMORY);
  auto* allocation = new Allocation(bytes, current);
  allocations[*address = allocation->start] = allocation;
  return SUCCESS;
}

Result cuMemFree_v2(char* address) {
  CONTEXT_CALL;
  REQUIRE(allocations.count(address), INVALID_VALUE);
  delete allocations.extract(address).mapped();
  return SUCCESS;
}

Result cuMemsetD8Async(char* address, unsigned char value, size_t bytes, Stream* stream) {
  STREAM_CALL;
  REQUIRE(isAllocated(address, bytes), INVALID_VALUE);
  memset(address, value, bytes);
  return SUCCESS;
}

Result cuMemcpyHtoDAsync_v2(char* address, const void* host, size_t bytes, Stream* stream) {
  STREAM_CALL;
  REQUIRE(isAllocated(address, bytes), INVALID_VALUE);
  memcpy(address, host, bytes);
  return SUCCESS;
}

Result cuMemcpyDtoHAsync_v2(void* host, char* address, size_t bytes, Stream* stream) {
  STREAM_CALL;
  REQUIRE(isAllocated(address, bytes), INVALID_VALUE);
  memcpy(host, address, bytes);
  return SUCCESS;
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

Result cuLaunchKernel(Kernel* kernel, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, Stream* stream, void** arguments, void** extra) {
  RECORDABLE_CALL;
  REQUIRE(isMine(stream) && kernel->device == current, INVALID_HANDLE);
  REQUIRE(gridX && gridY && gridZ && gridX < 1u << 31 && gridY < 65536 && gridZ < 65536, INVALID_VALUE);
  REQUIRE(blockX && blockX % 32 == 0 && blockX <= kernel->maxThreads && blockY == 1 && blockZ == 1, INVALID_VALUE);
  REQUIRE(sharedBytes <= kernel->maxDynamicShared && !extra, INVALID_VALUE);
  Node node = {kernel, {{gridX, gridY, gridZ}, blockX, sharedBytes}};
  REQUIRE(kernel->bind(arguments, node.launch), INVALID_VALUE);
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

Result cuGraphDestroy(Graph* graph) {
  CONTEXT_CALL;
  return destroy(graph);
}

Result cuGraphExecDestroy(Graph* executable) {
  CONTEXT_CALL;
  return destroy(executable);
}
}
