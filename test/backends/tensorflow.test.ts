import { backendSuite } from './suite.js';
import { describeWithBinding } from './tensorflow-binding.js';

describeWithBinding('tensorflow', () => {
  backendSuite({ backend: 'tensorflow' });
});
