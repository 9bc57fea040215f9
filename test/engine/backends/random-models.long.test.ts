import { describe } from 'vitest';
import { describeOnEmulatedGpu } from './cuda/emulation.js';
import { graphArchitecture, wideArchitecture } from './random-architecture.js';
import { likeWasmSuite, randomModelSuite } from './random-models.js';
import { describeWithBinding } from './tensorflow/binding.js';

describe('wasm', () => randomModelSuite({ backend: 'wasm' }, { count: 500 }));

describe('native', () => randomModelSuite({ backend: 'native' }, { first: 21, count: 20 }));

describe('native, wide', () => randomModelSuite({ backend: 'native' }, { count: 40, architecture: wideArchitecture }));

describeOnEmulatedGpu('cuda, emulated', () => randomModelSuite({ backend: 'cuda' }, { count: 100 }));

describeWithBinding('tensorflow', () => randomModelSuite({ backend: 'tensorflow' }, { count: 80 }));

describe('with branches', () => {
  const suite = (backend: string, count: number) => () =>
    randomModelSuite({ backend }, { count, architecture: graphArchitecture });
  describe('native', suite('native', 40));
  describe('wasm', suite('wasm', 200));
  describeOnEmulatedGpu('cuda, emulated', suite('cuda', 60));
  describeWithBinding('tensorflow', suite('tensorflow', 30));
});

describe('of all kinds of layers', () => {
  describe('native', () => likeWasmSuite({ backend: 'native', numWorkers: 2 }, { count: 100, isExact: true }));
  describeOnEmulatedGpu('cuda, emulated', () => likeWasmSuite({ backend: 'cuda' }, { count: 40 }));
  describeWithBinding('tensorflow', () => likeWasmSuite({ backend: 'tensorflow' }, { count: 60 }));
});
