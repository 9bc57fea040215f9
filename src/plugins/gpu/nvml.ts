import { promisify } from 'node:util';
import type { GpuProbe, GpuReading } from './probe.js';

type NvmlCall = (...args: unknown[]) => Promise<number>;

const SUCCESS = 0;
/** nvmlMemory_t is three 64-bit counts: total, free, used. */
const MEMORY_V1 = { bytes: 24, usedAt: 16 };
/** nvmlMemory_v2_t is a version, padded, then total, reserved, free, used. Its `used` is what nvidia-smi shows. */
const MEMORY_V2 = { bytes: 40, usedAt: 32, version: 40 | (2 << 24) };
/** nvmlUtilization_t is two 32-bit percentages, of which the first is the GPU's. */
const UTILIZATION_BYTES = 8;

/** Every call runs on Node's thread pool, since some take milliseconds. It rejects if NVML cannot start. */
export async function openNvml(gpus: readonly string[], libraryPath: string): Promise<GpuProbe> {
  const { default: koffi } = await import('koffi');
  const library = koffi.load(libraryPath);
  const call = (prototype: string) => promisify(library.func(prototype).async) as NvmlCall;

  /** A function that fills `out`, which it returns unless NVML refuses. An older driver may lack it altogether. */
  const getter = (name: string, first = 'uintptr_t') => {
    try {
      const get = call(`int ${name}(${first}, void *)`);
      return async (subject: unknown, out: Buffer) => ((await get(subject, out)) === SUCCESS ? out : undefined);
    } catch {
      return async () => undefined;
    }
  };
  const byUuid = getter('nvmlDeviceGetHandleByUUID', 'const char *');
  const byIndex = getter('nvmlDeviceGetHandleByIndex_v2', 'unsigned int');
  const getUtilization = getter('nvmlDeviceGetUtilizationRates');
  const getMilliwatts = getter('nvmlDeviceGetPowerUsage');
  const getMillijoules = getter('nvmlDeviceGetTotalEnergyConsumption');
  const getMemoryV1 = getter('nvmlDeviceGetMemoryInfo');
  const getMemoryV2 = getter('nvmlDeviceGetMemoryInfo_v2');
  const shutDown = call('int nvmlShutdown()');

  const status = await call('int nvmlInit_v2()')();
  if (status !== SUCCESS) throw new Error(`it does not start (error ${status})`);
  const handles = await Promise.all(
    gpus.map((gpu) => (/^\d+$/.test(gpu) ? byIndex(Number(gpu), Buffer.alloc(8)) : byUuid(gpu, Buffer.alloc(8)))),
  );

  const usedBytes = async (device: bigint): Promise<bigint | undefined> => {
    const request = Buffer.alloc(MEMORY_V2.bytes);
    request.writeUInt32LE(MEMORY_V2.version);
    const used = (await getMemoryV2(device, request))?.readBigUInt64LE(MEMORY_V2.usedAt);
    return used ?? (await getMemoryV1(device, Buffer.alloc(MEMORY_V1.bytes)))?.readBigUInt64LE(MEMORY_V1.usedAt);
  };
  const readGpu = async (device: bigint): Promise<GpuReading> => ({
    utilizationPercent: (await getUtilization(device, Buffer.alloc(UTILIZATION_BYTES)))?.readUInt32LE(),
    powerWatts: divided((await getMilliwatts(device, Buffer.alloc(4)))?.readUInt32LE(), 1000),
    memoryUsedMib: divided(await usedBytes(device), 2 ** 20),
    energyJoules: divided((await getMillijoules(device, Buffer.alloc(8)))?.readBigUInt64LE(), 1000),
  });

  let reading: Promise<unknown> = Promise.resolve();
  return {
    read() {
      const readings = Promise.all(handles.map((handle) => (handle ? readGpu(handle.readBigUInt64LE()) : {})));
      reading = readings.catch(() => undefined);
      return readings;
    },
    // Not under a call that is still running.
    close: () => void reading.then(() => shutDown()),
  };
}

function divided(count: number | bigint | undefined, unit: number): number | undefined {
  return count === undefined ? undefined : Number(count) / unit;
}
