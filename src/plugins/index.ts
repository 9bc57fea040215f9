export { type LossTrace, lossTrace } from './loss-trace.js';
export * from './rerun/index.js';
export * from './stopping.js';
