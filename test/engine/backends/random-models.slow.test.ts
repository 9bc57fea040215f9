import { describe } from 'vitest';
import { randomModelSuite } from './random-models.js';
import { describeWithBinding } from './tensorflow/binding.js';

describe('wasm', () => randomModelSuite({ backend: 'wasm' }));

describeWithBinding('tensorflow', () => randomModelSuite({ backend: 'tensorflow' }, { count: 6 }));
