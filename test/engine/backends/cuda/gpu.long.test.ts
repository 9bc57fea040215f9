import { describeOnEmulatedGpu } from './emulation.js';
import { gpuSuite } from './gpu-suite.js';

describeOnEmulatedGpu('the GPU suite, interpreted', () => gpuSuite({ hasTensorCores: true }));
