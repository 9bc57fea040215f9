import type { Command } from '../command.js';

/** Each is loaded only when it is used. */
export const COMMANDS: Record<string, { summary: string; load(): Promise<{ command: Command }> }> = {
  train: { summary: 'Train a model (the default)', load: () => import('./train.js') },
  resume: { summary: 'Continue a run from its last checkpoint, or finish a sweep', load: () => import('./resume.js') },
  sweep: { summary: 'Train with several values of some flags, in parallel', load: () => import('./sweep.js') },
  compare: {
    summary: 'Rank runs in a table, or in an HTML report with their curves',
    load: () => import('./compare.js'),
  },
  evaluate: { summary: "Score a run's model", load: () => import('./evaluate.js') },
  predict: { summary: "Classify images with a run's model", load: () => import('./predict.js') },
  export: { summary: "Write a run's model as tfjs, ONNX or safetensors", load: () => import('./export.js') },
  serve: { summary: "Serve a run's model over HTTP, with a page to draw on", load: () => import('./serve.js') },
  view: { summary: 'Open finished runs in the Rerun viewer', load: () => import('./view.js') },
  doctor: {
    summary: 'Check which backends work here, and say how to fix the others',
    load: () => import('./doctor.js'),
  },
  'setup-tensorflow': {
    summary: 'Build the binding that the tensorflow backend needs',
    load: () => import('./setup-tensorflow.js'),
  },
};
