export { type CheckpointOptions, checkpoints } from './checkpoints.js';
export { type EarlyStoppingOptions, earlyStopping } from './early-stopping.js';
export { maxSeconds } from './max-seconds.js';
export { targetAccuracy } from './target-accuracy.js';
