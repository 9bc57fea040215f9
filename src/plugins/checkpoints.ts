import { checkSettings, type Given, type Plugin, setting } from '../index.js';
import { pluginDefinition } from './definition.js';

const SETTINGS = {
  every: setting.cadence({ help: 'Also save within an epoch' }),
  atEpochEnd: setting.toggle({ help: "Save a checkpoint at each epoch's end", default: true }),
};

export interface CheckpointOptions extends Given<typeof SETTINGS> {}

/** Requests regular checkpoints. Without this plugin, a run with a folder saves one only when it ends early. */
export function checkpoints(options: CheckpointOptions = {}): Plugin {
  const { every, atEpochEnd } = checkSettings('checkpoints', SETTINGS, options);
  return {
    name: 'checkpoints',
    pauseEvery: every,
    onRunStart({ dir }, { warn }) {
      if (dir === undefined) warn('The checkpoints plugin saves nothing, since the run has no folder. Set `out`.');
    },
    onPause({ step }, { run, requestCheckpoint }) {
      // A second checkpoint of the same step would evict the earlier checkpoint that a resume can fall back on.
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
    steps: setting.integer({
      help: 'Also save a checkpoint every N steps; 0 for none',
      min: 0,
      flag: 'checkpointEvery',
    }),
  },
  enabledBy: ['steps', 'atEpochEnd'],
  create: ({ atEpochEnd, steps }) => checkpoints({ atEpochEnd, every: steps ? { steps } : undefined }),
});
