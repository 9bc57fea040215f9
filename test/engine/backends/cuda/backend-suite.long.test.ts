import { backendSuite } from '../suite.js';
import { describeOnEmulatedGpu } from './emulation.js';

// Here lenet runs fused, and deep layer by layer.
describeOnEmulatedGpu('the shipped PTX, interpreted', () => backendSuite({ backend: 'cuda' }));
