import { describe } from 'vitest';
import { describeOnEmulatedGpu } from './cuda/emulation.js';
import { randomModelSuite } from './random-models.js';
import { describeWithBinding } from './tensorflow/binding.js';

describe('wasm', () => randomModelSuite({ backend: 'wasm' }, { count: 500 }));

describeOnEmulatedGpu('cuda, emulated', () => randomModelSuite({ backend: 'cuda' }, { count: 100 }));

describeWithBinding('tensorflow', () => randomModelSuite({ backend: 'tensorflow' }, { count: 80 }));
