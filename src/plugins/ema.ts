import { type Context, checkSettings, type Given, type Plugin, setting, type Weights } from '../index.js';
import { pluginDefinition } from './definition.js';

const SETTINGS = {
  decay: setting.real({
    help: 'Validate and save a moving average of the weights, which keeps this share each step, as in 0.995',
    above: 0,
    below: 1,
    required: true,
    flag: 'ema',
  }),
  everySteps: setting.integer({
    help: 'Add the weights to that average every N steps',
    min: 1,
    default: 32,
    flag: 'emaEvery',
  }),
};

type Tensors = Record<string, { shape: number[]; values: Float32Array }>;

type State = {
  average?: Tensors;
  /** The last step in the average, and the total share of all of them: it is divided by that, so it has no bias. */
  step: number;
  mass: number;
  /** The weights that are being trained, while the average stands in for them. */
  live?: Tensors;
};

/**
 * Keeps an exponential moving average of the weights. It stands in for them from the end of an epoch's training until
 * the next begins, so it is what gets validated, checkpointed as the best, and saved.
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
  const standIn = async (context: Context): Promise<void> => {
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
          `The run has ${plannedSteps} steps, so the average holds only its last weights. Lower --ema-every (everySteps).`,
        );
      if (!resumedAt) state = { step: 0, mass: 0 };
    },
    async onSplitStart({ split, step }, { restoreWeights }) {
      if (split !== 'train' || !state.live) return;
      await restoreWeights({ step, tensors: state.live });
      state.live = undefined;
    },
    onPause: async (_event, { weights }) => add(await weights()),
    onSplitEnd: ({ split }, context) => (split === 'train' ? standIn(context) : undefined),
    saveState: () => state,
    loadState(saved) {
      state = saved as State;
    },
  };
}

export const emaDefinition = pluginDefinition({ settings: SETTINGS, enabledBy: ['decay'], create: ema });

function blend(average: Float32Array, values: Float32Array, share: number): void {
  for (let i = 0; i < average.length; i++) average[i] += share * (values[i] - average[i]);
}
