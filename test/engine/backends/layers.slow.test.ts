import { describe } from 'vitest';
import { describeOnEmulatedGpu } from './cuda/emulation.js';
import { layerOracleSuite } from './layer-oracle.js';
import { likeWasmSuite } from './random-models.js';
import { describeWithBinding } from './tensorflow/binding.js';

describe('wasm', () => layerOracleSuite({ backend: 'wasm' }));

describe('native', () => {
  layerOracleSuite({ backend: 'native' });
  likeWasmSuite({ backend: 'native', numWorkers: 3 }, { isExact: true });
});

describeOnEmulatedGpu('cuda, emulated', () => {
  layerOracleSuite({ backend: 'cuda' });
  likeWasmSuite({ backend: 'cuda', numWorkers: 2 }, { first: 21, count: 10 });
});

describeWithBinding('tensorflow', () => likeWasmSuite({ backend: 'tensorflow' }, { count: 8 }));
