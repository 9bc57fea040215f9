import { checkSettings, type Given, type Plugin, setting } from '../index.js';

export const CHECKPOINT_SETTINGS = {
  every: setting.cadence({ help: 'Also save within an epoch' }),
  atEpochEnd: setting.toggle({ help: "Save a checkpoint at each epoch's end", default: true, flag: 'checkpoints' }),
};
export const CHECKPOINT_FLAGS = {
  checkpointEvery: setting.integer({ help: 'Also save one every N steps; 0 for none', min: 0 }),
};

export interface CheckpointOptions extends Given<typeof CHECKPOINT_SETTINGS> {}

/** Asks for regular checkpoints. Without it, a run that has a folder saves one only when it is cut short. */
export function checkpoints(options: CheckpointOptions = {}): Plugin {
  const { every, atEpochEnd } = checkSettings('checkpoints', CHECKPOINT_SETTINGS, options);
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
