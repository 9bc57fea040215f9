import { describe } from 'vitest';
import { randomModelSuite } from '../backends/random-models.js';
import { describeWithBinding } from '../backends/tensorflow-binding.js';

describe('wasm', () => randomModelSuite({ backend: 'wasm' }, { count: 500 }));

describeWithBinding('tensorflow', () => randomModelSuite({ backend: 'tensorflow' }, { count: 80 }));
