import { describe } from 'vitest';
import { randomModelSuite } from '../backends/random-models.js';
import { describeWithBinding } from '../backends/tensorflow-binding.js';
import { describeOnEmulatedGpu } from '../cuda/emulation.js';

describe('wasm', () => randomModelSuite({ backend: 'wasm' }, { count: 500 }));

describeOnEmulatedGpu('cuda, emulated', () => randomModelSuite({ backend: 'cuda' }, { count: 100 }));

describeWithBinding('tensorflow', () => randomModelSuite({ backend: 'tensorflow' }, { count: 80 }));
