// Helpers for testing plugins and training runs. They work under any test runner.
export { captureLossTrace, compareLossTrace } from './loss-traces.js';
export { type PlayedRun, playRun } from './play-run.js';
export { type PlayedWorker, playWorker } from './play-worker.js';
export type { Script } from './script.js';
