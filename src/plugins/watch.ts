import {
  type Context,
  checkSettings,
  type EvalBatchEvent,
  type Given,
  type Image,
  type Plugin,
  setting,
  type Tensor,
} from '../index.js';
import { pluginDefinition } from './definition.js';

const SETTINGS = {
  everySteps: setting.integer({
    help: 'Log these statistics every N steps, and at the end of each epoch',
    min: 1,
    default: 2000,
    flag: 'watchEvery',
  }),
};

export const watchDefinition = pluginDefinition({
  settings: {
    watch: setting.toggle({
      help: "Log each layer's weights and gradients, the first filters and the hardest validation images",
    }),
    ...SETTINGS,
  },
  enabledBy: ['watch'],
  create: ({ everySteps }) => watch({ everySteps }),
});

type State = {
  /** The step and the weights at which statistics were last logged. */
  step: number;
  weights: Record<string, Float32Array>;
  /** The highest-loss samples of the current validation pass. */
  hardest: Miss[];
};

/** Logs weight and gradient statistics, filters and the hardest validation images. Does not affect training. */
export function watch(options: Given<typeof SETTINGS> = {}): Plugin {
  const { everySteps } = checkSettings('watch', SETTINGS, options);
  let state: State | undefined;

  const logStatistics = async (context: Context): Promise<void> => {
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
    onPause: (_event, context) => logStatistics(context),
    onEvalBatch(batch, { samples }) {
      if (state && batch.split === 'valid')
        state.hardest = withHardest(batch.first === 0 ? [] : state.hardest, batch, samples('valid').labels);
    },
    async onSplitEnd({ split, step, progress }, context) {
      if (!state || progress.items === 0 || context.signal.aborted) return;
      if (split === 'train' && step > state.step) await logStatistics(context);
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

/** Concatenates the tensors in `names` into one vector per layer. */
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

const HARDEST = 8;
/** A probability may have rounded to 0. */
const MIN_PROBABILITY = 1e-45;
const GRID_LINE_GREY = 64;

export type Miss = { index: number; loss: number; predicted: number };

/** Merges a batch into the list of highest-loss samples, sorted by descending loss. */
function withHardest(known: Miss[], { first, predictions }: EvalBatchEvent, labels: Uint8Array): Miss[] {
  const { classes, probabilities } = predictions;
  const count = probabilities.length / classes.length;
  const misses = Array.from(classes, (predicted, i) => {
    const loss = -Math.log(Math.max(MIN_PROBABILITY, probabilities[i * count + labels[first + i]]));
    return { index: first + i, loss, predicted };
  });
  const floor = known[HARDEST - 1]?.loss ?? -1;
  return [...known, ...misses.filter(({ loss }) => loss > floor)].sort((a, b) => b.loss - a.loss).slice(0, HARDEST);
}

/** Tiles the images. The caption has one line per image, in reading order. */
function hardestSheet(misses: Miss[], { samples, run: { classes } }: Context): Image {
  const { pixels, labels, height, width, channels } = samples('valid');
  const size = height * width * channels;
  const tiles = misses.map(({ index }) => pixels.subarray(index * size, (index + 1) * size));
  const lines = misses.map(
    ({ index, loss, predicted }) =>
      `Image ${index}: label ${classes[labels[index]]}, predicted ${classes[predicted]}, loss ${loss.toFixed(2)}`,
  );
  return { ...sheetOf(tiles, { height, width, channels }), caption: lines.join('\n') };
}

/** Draws a kernel [height, width, inputs, filters]: in colour for 3 inputs, else the first input only. Mid-grey is 0. */
function filterSheet({ shape: [height, width, inputs, filters], values }: Tensor): Image {
  const channels = inputs === 3 ? 3 : 1;
  const tiles = Array.from({ length: filters }, (_, filter) => {
    const weights = new Float32Array(height * width * channels).map(
      (_, i) => values[(Math.floor(i / channels) * inputs + (i % channels)) * filters + filter],
    );
    const maxMagnitude = weights.reduce((most, weight) => Math.max(most, Math.abs(weight)), Number.MIN_VALUE);
    return Uint8Array.from(weights, (weight) => 128 + Math.round(127 * (weight / maxMagnitude)));
  });
  return sheetOf(tiles, { height, width, channels });
}

/** Lays out tiles in a grid about twice as wide as high, with a 1-pixel line between them. */
function sheetOf(tiles: Uint8Array[], tile: { height: number; width: number; channels: number }): Image {
  const { channels } = tile;
  const columns = Math.min(tiles.length, Math.ceil(Math.sqrt(2 * tiles.length)));
  const width = columns * (tile.width + 1) + 1;
  const height = Math.ceil(tiles.length / columns) * (tile.height + 1) + 1;
  const pixels = new Uint8Array(height * width * channels).fill(GRID_LINE_GREY);
  const line = tile.width * channels;
  tiles.forEach((bytes, place) => {
    const left = 1 + (place % columns) * (tile.width + 1);
    const top = 1 + Math.floor(place / columns) * (tile.height + 1);
    for (let y = 0; y < tile.height; y++)
      pixels.set(bytes.subarray(y * line, (y + 1) * line), ((top + y) * width + left) * channels);
  });
  return { pixels, height, width, channels };
}
