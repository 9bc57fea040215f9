import { backendSuite } from '../suite.js';
import { describeOnEmulatedGpu } from './emulation.js';

describeOnEmulatedGpu('cuda, emulated', () => backendSuite({ backend: 'cuda' }));
