import { type Context, checkSettings, type Given, type Plugin, setting, type Weights } from '../index.js';
import { pluginDefinition } from './definition.js';

const SETTINGS = {
  decay: setting.real({
    help: 'Validate and save an exponential moving average of the weights, with this decay per step, such as 0.995',
    above: 0,
    below: 1,
    required: true,
    flag: 'ema',
  }),
  everySteps: setting.integer({
    help: 'Update the moving average every N steps',
    min: 1,
    default: 32,
    flag: 'emaEvery',
  }),
};

type Tensors = Record<string, { shape: number[]; values: Float32Array }>;

type State = {
  average?: Tensors;
  /** The last step included in the average. */
  step: number;
  /** The total weight of the steps so far. Dividing by it is the bias correction. */
  mass: number;
  /** The training weights, kept here while the average is swapped in. */
  live?: Tensors;
};

/**
 * Keeps an exponential moving average of the weights. The average is swapped in from the end of an epoch's training
 * until the next epoch starts, so the average is what gets validated, kept as the best, and saved.
 */
export function ema(options: Given<typeof SETTINGS>): Plugin {
  const { decay, everySteps } = checkSettings('ema', SETTINGS, options);
  let state: State = { step: 0, mass: 0 };

  const add = ({ step, tensors }: Weights): void => {
    // Math.pow may round differently between Node versions.
    let kept = 1;
    for (; state.step < step; state.step++) kept *= decay;
    state.mass = state.mass * kept + (1 - kept);
    state.average ??= structuredClone(tensors);
    for (const [name, { values }] of Object.entries(state.average))
      blend(values, tensors[name].values, (1 - kept) / state.mass);
  };
  const swapInAverage = async (context: Context): Promise<void> => {
    const weights = await context.weights();
    if (weights.step === 0) return;
    add(weights);
    state.live = weights.tensors;
    await context.restoreWeights({ step: weights.step, tensors: state.average as Tensors });
  };

  return {
    name: 'ema',
    pauseEvery: { steps: everySteps },
    onRunStart({ resumedAt, plannedSteps, stepsPerEpoch }, { warn }) {
      if (plannedSteps <= Math.min(everySteps, stepsPerEpoch))
        warn(
          `The run has ${plannedSteps} steps, so the moving average contains only its last weights. Lower --ema-every (everySteps).`,
        );
      if (!resumedAt) state = { step: 0, mass: 0 };
    },
    async onSplitStart({ split, step }, { restoreWeights }) {
      if (split !== 'train' || !state.live) return;
      await restoreWeights({ step, tensors: state.live });
      state.live = undefined;
    },
    onPause: async (_event, { weights }) => add(await weights()),
    onSplitEnd: ({ split }, context) => (split === 'train' ? swapInAverage(context) : undefined),
    saveState: () => state,
    loadState(saved) {
      state = saved as State;
    },
  };
}

export const emaDefinition = pluginDefinition({ settings: SETTINGS, enabledBy: ['decay'], create: ema });

function blend(average: Float32Array, values: Float32Array, weight: number): void {
  for (let i = 0; i < average.length; i++) average[i] += weight * (values[i] - average[i]);
}
