import { describeOnEmulatedGpu } from '../cuda/emulation.js';
import { backendSuite } from './suite.js';

describeOnEmulatedGpu('cuda, emulated', () => backendSuite({ backend: 'cuda' }));
