import { type Placement, unavailable } from '../backend.js';
import { listGpus, openDriver } from './devices.js';
import { driverPath } from './driver.js';

export { warmUp } from './warm-up.js';

export function place(): Placement {
  listGpus(openDriver(driverPath()));
  throw unavailable('this build has no kernels for it.');
}
