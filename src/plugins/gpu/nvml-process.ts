// A child process that reads NVML once for each message from its parent. Arguments: the library path, then the GPUs.
import { createRequire } from 'node:module';
import type { GpuReading } from './probe.js';

export type NvmlReply = { readings: GpuReading[] } | { problem: string };

const SUCCESS = 0;
/** nvmlMemory_t is three 64-bit counts: total, free, used. */
const MEMORY_V1 = { bytes: 24, usedAt: 16 };
/** nvmlMemory_v2_t is a version, padded, then total, reserved, free, used. Its `used` is what nvidia-smi shows. */
const MEMORY_V2 = { bytes: 40, usedAt: 32, version: 40 | (2 << 24) };
/** nvmlUtilization_t is two 32-bit percentages, of which the first is the GPU's. */
const UTILIZATION_BYTES = 8;

const require = createRequire(import.meta.url);

function open([libraryPath, ...gpus]: string[]): () => GpuReading[] {
  const koffi: typeof import('koffi').default = require('koffi');
  const library = koffi.load(libraryPath);

  /** Binds a getter that fills and returns `out`. It returns undefined on an NVML error, or if the driver lacks it. */
  const getter = (name: string, first = 'uintptr_t') => {
    try {
      const get = library.func(`int ${name}(${first}, void *)`);
      return (subject: unknown, out: Buffer) => (get(subject, out) === SUCCESS ? out : undefined);
    } catch {
      return () => undefined;
    }
  };
  const byUuid = getter('nvmlDeviceGetHandleByUUID', 'const char *');
  const byIndex = getter('nvmlDeviceGetHandleByIndex_v2', 'unsigned int');
  const getUtilization = getter('nvmlDeviceGetUtilizationRates');
  const getMilliwatts = getter('nvmlDeviceGetPowerUsage');
  const getMillijoules = getter('nvmlDeviceGetTotalEnergyConsumption');
  const getMemoryV1 = getter('nvmlDeviceGetMemoryInfo');
  const getMemoryV2 = getter('nvmlDeviceGetMemoryInfo_v2');

  const status = library.func('int nvmlInit_v2()')();
  if (status !== SUCCESS) throw new Error(`initialization failed with error ${status}`);
  const handles = gpus.map((gpu) =>
    /^\d+$/.test(gpu) ? byIndex(Number(gpu), Buffer.alloc(8)) : byUuid(gpu, Buffer.alloc(8)),
  );

  const usedBytes = (device: bigint): bigint | undefined => {
    const request = Buffer.alloc(MEMORY_V2.bytes);
    request.writeUInt32LE(MEMORY_V2.version);
    const used = getMemoryV2(device, request)?.readBigUInt64LE(MEMORY_V2.usedAt);
    return used ?? getMemoryV1(device, Buffer.alloc(MEMORY_V1.bytes))?.readBigUInt64LE(MEMORY_V1.usedAt);
  };
  const readGpu = (device: bigint): GpuReading => ({
    utilizationPercent: getUtilization(device, Buffer.alloc(UTILIZATION_BYTES))?.readUInt32LE(),
    powerWatts: divided(getMilliwatts(device, Buffer.alloc(4))?.readUInt32LE(), 1000),
    memoryUsedMib: divided(usedBytes(device), 2 ** 20),
    energyJoules: divided(getMillijoules(device, Buffer.alloc(8))?.readBigUInt64LE(), 1000),
  });
  return () => handles.map((handle) => (handle ? readGpu(handle.readBigUInt64LE()) : {}));
}

function divided(count: number | bigint | undefined, unit: number): number | undefined {
  return count === undefined ? undefined : Number(count) / unit;
}

// A scheduler may send SIGUSR1 to every process of a job. Without a listener, Node would open its debugger.
process.on('SIGUSR1', () => undefined);
// One may have arrived while Node was starting. Its request is served by the end of the event loop's first turn.
if (process.features.inspector) setImmediate(() => require('node:inspector').close());

let read: (() => GpuReading[]) | undefined;
process.on('message', () => {
  try {
    read ??= open(process.argv.slice(2));
    process.send?.({ readings: read() } satisfies NvmlReply);
  } catch (error) {
    process.send?.({ problem: (error as Error).message.split('\n')[0] } satisfies NvmlReply);
  }
});
