// These need a real GPU, so they skip without one, even in CI.
import { describe } from 'vitest';
import { listGpus, openDriver } from '#src/engine/backends/nvidia/devices.js';
import { driverPath } from '#src/engine/backends/nvidia/driver.js';
import { ifPossible } from '#src/engine/core/errors.js';
import { gpuSuite } from './gpu-suite.js';

const gpu = ifPossible(() => listGpus(openDriver(driverPath()))[0]);

describe.skipIf(!gpu)('cuda, on a real GPU', () => gpuSuite({ hasTensorCores: gpu?.capability >= 80 }));
