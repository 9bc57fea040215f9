// Starting the driver and making a context take 0.1 s or more each, so they happen on another thread, beside other work.
// Nothing here fails: `place` or a worker meets the same fault again, and reports it.
import type { Placement } from '../backend.js';
import { ffi } from '../ffi.js';
import { Driver, driverPath } from '../nvidia/driver.js';

/** koffi gives a background call 128 KB of stack, and nothing promises that the driver needs so little. */
const STACK_BYTES = 4 * 2 ** 20;

export function warmUp(): void {
  inBackground((driver) => driver.callInBackground('cuInit', 0));
}

export function hold({ settings }: Placement<{ gpus: number[] }>): () => Promise<void> {
  const releases = settings.gpus.map((gpu) =>
    inBackground(async (driver) => {
      const device = driver.integer('cuDeviceGet', gpu);
      await driver.callInBackground('cuDevicePrimaryCtxRetain', new BigUint64Array(1), device);
      return () => driver.call('cuDevicePrimaryCtxRelease_v2', device);
    }),
  );
  return async () => {
    await Promise.allSettled(releases.map(async (release) => (await release)?.()));
  };
}

async function inBackground<Result>(work: (driver: Driver) => Promise<Result>): Promise<Result | undefined> {
  try {
    const koffi = ffi();
    const config = koffi.config();
    // This throws once koffi has made a call, and the work is then left out.
    if (config.async_stack_size !== STACK_BYTES) koffi.config({ ...config, async_stack_size: STACK_BYTES });
    return await work(Driver.load(driverPath()));
  } catch {
    return undefined;
  }
}
