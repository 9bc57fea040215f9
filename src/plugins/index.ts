export { type LossTrace, lossTrace } from './loss-trace.js';
