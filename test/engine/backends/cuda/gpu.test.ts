// These need a real GPU, so they skip without one, even in CI.
import { describe } from 'vitest';
import { diagnoseCuda } from '#src/engine/backends/cuda/diagnose.js';
import { gpuSuite } from './gpu-suite.js';

const [gpu] = diagnoseCuda().gpus;

describe.skipIf(!gpu)('cuda, on a real GPU', () => gpuSuite({ hasTensorCores: Number(gpu?.computeCapability) >= 8 }));
