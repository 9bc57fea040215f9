import { describe } from 'vitest';
import { graphArchitecture, wideArchitecture } from './random-architecture.js';
import { randomModelSuite } from './random-models.js';
import { describeWithBinding } from './tensorflow/binding.js';

describe('native', () => randomModelSuite({ backend: 'native' }, { count: 20 }));

describe('wasm', () => randomModelSuite({ backend: 'wasm' }, { first: 41, count: 20 }));

describe('native, wide', () => randomModelSuite({ backend: 'native' }, { count: 10, architecture: wideArchitecture }));

describe('native, with branches', () =>
  randomModelSuite({ backend: 'native' }, { count: 20, architecture: graphArchitecture }));

describeWithBinding('tensorflow', () => {
  randomModelSuite({ backend: 'tensorflow' }, { count: 3 });
  randomModelSuite({ backend: 'tensorflow' }, { first: 7, count: 3, architecture: graphArchitecture });
});
