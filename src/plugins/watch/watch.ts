import { type Context, checkSettings, type Given, type Plugin, setting } from '../../index.js';
import { filterSheet, hardestSheet, type Miss, withHardest } from './pictures.js';

export const WATCH_SETTINGS = {
  everySteps: setting.integer({
    help: 'Look every N steps, and at the end of each epoch',
    min: 1,
    default: 2000,
    flag: 'watchEvery',
  }),
};
export const WATCH_FLAGS = {
  watch: setting.toggle({
    help: "Log each layer's weights and gradients, the first filters and the hardest validation images",
  }),
};

type State = {
  /** The weights at the last look. */
  step: number;
  weights: Record<string, Float32Array>;
  /** Of the validation under way. */
  hardest: Miss[];
};

/** Logs what goes on inside the model. It changes no result. */
export function watch(options: Given<typeof WATCH_SETTINGS> = {}): Plugin {
  const { everySteps } = checkSettings('watch', WATCH_SETTINGS, options);
  let state: State | undefined;

  const look = async (context: Context): Promise<void> => {
    const [{ step, tensors }, gradients] = await Promise.all([context.weights(), context.gradients()]);
    const last = state as State;
    const trained = Object.keys(gradients.tensors);
    const [now, before] = [byLayer(valuesOf(tensors), trained), byLayer(last.weights, trained)];
    for (const [label, gradient] of byLayer(valuesOf(gradients.tensors), trained)) {
      const values = now.get(label) as Float32Array;
      const norm = normOf(values);
      context.log(`weight_norm/${label}`, norm);
      context.log(`gradient_norm/${label}`, normOf(gradient), { goal: 'min' });
      if (norm > 0)
        context.log(
          `update_ratio/${label}`,
          distance(values, before.get(label) as Float32Array) / norm / (step - last.step),
        );
      context.logHistogram(`weights/${label}`, values);
      context.logHistogram(`gradients/${label}`, gradient);
    }
    const kernel = Object.values(tensors).find(({ shape }) => shape.length === 4);
    if (kernel) context.logImage('filters', filterSheet(kernel));
    state = { ...last, step, weights: valuesOf(tensors) };
  };

  return {
    name: 'watch',
    pauseEvery: { steps: everySteps },
    async onRunStart({ resumedAt }, { weights }) {
      if (resumedAt && state) return;
      const { step, tensors } = await weights();
      state = { step, weights: valuesOf(tensors), hardest: [] };
    },
    onPause: (_event, context) => look(context),
    onEvalBatch(batch, { samples }) {
      if (state && batch.split === 'valid')
        state.hardest = withHardest(batch.first === 0 ? [] : state.hardest, batch, samples('valid').labels);
    },
    async onSplitEnd({ split, step, progress }, context) {
      if (!state || progress.items === 0 || context.signal.aborted) return;
      if (split === 'train' && step > state.step) await look(context);
      if (split === 'valid') context.logImage('hardest', hardestSheet(state.hardest, context));
    },
    saveState: () => state ?? null,
    loadState(saved) {
      state = (saved ?? undefined) as State | undefined;
    },
  };
}

function valuesOf(tensors: Record<string, { values: Float32Array }>): State['weights'] {
  return Object.fromEntries(Object.entries(tensors).map(([name, { values }]) => [name, values]));
}

/** The tensors `names`, joined into one vector for each layer. */
function byLayer(values: State['weights'], names: string[]): Map<string, Float32Array> {
  const layers = new Map<string, Float32Array>();
  for (const name of names) {
    const layer = name.replace(/\/[^/]*$/, '').replaceAll('/', '_');
    const earlier = layers.get(layer) ?? new Float32Array();
    const joined = new Float32Array(earlier.length + values[name].length);
    joined.set(earlier);
    joined.set(values[name], earlier.length);
    layers.set(layer, joined);
  }
  return layers;
}

function normOf(values: Float32Array): number {
  return distance(values, new Float32Array(values.length));
}

function distance(one: Float32Array, other: Float32Array): number {
  let squares = 0;
  for (let i = 0; i < one.length; i++) squares += (one[i] - other[i]) * (one[i] - other[i]);
  return Math.sqrt(squares);
}
