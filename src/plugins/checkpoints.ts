import { checkSettings, toggle } from '../engine/core/settings.js';
import { cadenceSetting } from '../engine/events/cadence.js';
import type { Cadence, Plugin } from '../engine/events/contract.js';

export interface CheckpointOptions {
  /** Also save within an epoch. */
  every?: Cadence;
  /** Save at each epoch's end. On by default. */
  atEpochEnd?: boolean;
}

const SETTINGS = { every: cadenceSetting('When to save'), atEpochEnd: toggle("Save at each epoch's end") };

/** Asks for regular checkpoints. Without it, a run that has a folder saves one only when it is cut short. */
export function checkpoints(options: CheckpointOptions = {}): Plugin {
  const { every, atEpochEnd = true } = checkSettings(SETTINGS, options, (key) => `checkpoints' ${key}`);
  return {
    name: 'checkpoints',
    pauseEvery: every,
    onRunStart({ dir }, { warn }) {
      if (dir === undefined) warn('The checkpoints plugin saves nothing, since the run has no folder. Give it `out`.');
    },
    onPause({ step }, { run, requestCheckpoint }) {
      // Two checkpoints of one step would crowd out the earlier one that a resume can fall back on.
      if (!atEpochEnd || step % run.stepsPerEpoch !== 0) requestCheckpoint();
    },
    onEpochEnd(_event, { requestCheckpoint }) {
      if (atEpochEnd) requestCheckpoint();
    },
  };
}
