import { type Context, checkSettings, type Given, type Plugin, setting } from '../../index.js';
import { pluginDefinition } from '../definition.js';
import { percent } from '../support.js';

const SETTINGS = {
  share: setting.real({
    help: "Gradually set this share of each kernel's weights to zero, the smallest first, such as 0.8",
    above: 0,
    below: 1,
    required: true,
    flag: 'prune',
  }),
};

/** Pruning begins and ends at these shares of the run, which leaves the rest for the model to recover. */
const [BEGIN, END] = [0.1, 0.6];
/** How often a run pauses. Those pauses between BEGIN and END prune. */
const PAUSES = 20;

/** Gradual magnitude pruning, on the cubic schedule of Zhu and Gupta (2017). Frozen layers and biases are left alone. */
export function prune(options: Given<typeof SETTINGS>): Plugin {
  const { share } = checkSettings('prune', SETTINGS, options);
  let reached = 0;

  const pruneTo = async (sparsity: number, context: Context): Promise<void> => {
    const [weights, trained] = await Promise.all([context.weights(), context.gradients()]);
    const kernels = Object.keys(trained.tensors).filter((name) => name.endsWith('kernel'));
    context.setWeightMasks(
      Object.fromEntries(kernels.map((name) => [name, maskOf(weights.tensors[name].values, sparsity)])),
    );
    context.log('sparsity', sparsity, { goal: 'max' });
    reached = sparsity;
  };

  const plugin: Plugin = {
    name: 'prune',
    pauseEvery: { steps: 1 },
    get provisional() {
      return reached < share;
    },
    onRunStart({ plannedSteps, resumedAt }) {
      plugin.pauseEvery = { steps: Math.max(1, Math.floor(plannedSteps / PAUSES)) };
      if (!resumedAt) reached = 0;
    },
    async onPause({ step }, context) {
      const left = 1 - Math.min(1, (step / context.run.plannedSteps - BEGIN) / (END - BEGIN));
      const sparsity = share * (1 - left * left * left);
      if (sparsity > reached) await pruneTo(sparsity, context);
    },
    async onTrainEnd({ step }, context) {
      if (reached >= share || step === 0) return;
      context.warn(
        `The run stopped at a sparsity of ${percent(reached)}, so it was pruned to ${percent(share)} with no steps left to recover in. Let it run for at least ${100 * END}% of its planned steps.`,
      );
      await pruneTo(share, context);
    },
    saveState: () => reached,
    loadState(saved) {
      reached = saved as number;
    },
  };
  return plugin;
}

export const pruneDefinition = pluginDefinition({ settings: SETTINGS, enabledBy: ['share'], create: prune });

/** Weights that are pruned already are the smallest, so they stay pruned. Of equal weights, the first go. */
function maskOf(weights: Float32Array, sparsity: number): Uint8Array {
  const sizes = new Float32Array(weights.length);
  for (let i = 0; i < sizes.length; i++) sizes[i] = Math.abs(weights[i]);
  const count = Math.min(sizes.length - 1, Math.ceil(sparsity * sizes.length));
  const sorted = sizes.toSorted();
  const limit = sorted[count];
  let ties = count - sorted.indexOf(limit);
  const mask = new Uint8Array(sizes.length);
  for (let i = 0; i < sizes.length; i++) mask[i] = Number(sizes[i] > limit || (sizes[i] === limit && ties-- <= 0));
  return mask;
}
