import { checkSettings, type Given, type Plugin, setting } from '../index.js';
import { pluginDefinition } from './definition.js';

const SETTINGS = {
  every: setting.cadence({ help: 'Also save within an epoch' }),
  atEpochEnd: setting.toggle({ help: "Save a checkpoint at each epoch's end", default: true }),
};

export interface CheckpointOptions extends Given<typeof SETTINGS> {}

/** Asks for regular checkpoints. Without it, a run that has a folder saves one only when it is cut short. */
export function checkpoints(options: CheckpointOptions = {}): Plugin {
  const { every, atEpochEnd } = checkSettings('checkpoints', SETTINGS, options);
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

export const checkpointsDefinition = pluginDefinition({
  settings: {
    atEpochEnd: { ...SETTINGS.atEpochEnd, flag: 'checkpoints' },
    steps: setting.integer({ help: 'Also save one every N steps; 0 for none', min: 0, flag: 'checkpointEvery' }),
  },
  enabledBy: ['steps', 'atEpochEnd'],
  create: ({ atEpochEnd, steps }) => checkpoints({ atEpochEnd, every: steps ? { steps } : undefined }),
});
