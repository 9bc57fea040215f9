import { describe } from 'vitest';
import { describeOnEmulatedGpu } from './cuda/emulation.js';
import { wideArchitecture } from './random-architecture.js';
import { randomModelSuite } from './random-models.js';
import { describeWithBinding } from './tensorflow/binding.js';

describe('wasm', () => randomModelSuite({ backend: 'wasm' }, { count: 500 }));

describe('native, wide', () => randomModelSuite({ backend: 'native' }, { count: 40, architecture: wideArchitecture }));

describeOnEmulatedGpu('cuda, emulated', () => randomModelSuite({ backend: 'cuda' }, { count: 100 }));

describeWithBinding('tensorflow', () => randomModelSuite({ backend: 'tensorflow' }, { count: 80 }));
