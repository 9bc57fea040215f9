import { ffi } from '../ffi.js';
import { Driver, driverPath } from '../nvidia/driver.js';

/** koffi gives a background call 128 KB of stack, and nothing promises that the driver needs so little. */
const STACK_BYTES = 4 * 2 ** 20;

/**
 * Starts the driver on another thread, so that the time it takes overlaps with loading the data.
 * It never fails: `place` meets the same fault again, and reports it.
 */
export function warmUp(): void {
  initialize().catch(() => undefined);
}

async function initialize(): Promise<void> {
  const koffi = ffi();
  const config = koffi.config();
  // This throws once koffi has made a call, and the warm-up is then left out.
  if (config.async_stack_size !== STACK_BYTES) koffi.config({ ...config, async_stack_size: STACK_BYTES });
  await Driver.load(driverPath()).callInBackground('cuInit', 0);
}
