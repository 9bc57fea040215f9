// Trained weights expect their pixels on one scale, and a model's file seldom says which.
import type { Normalization } from '../core/values.js';
import { type Dataset, sliceSamples } from '../data/dataset.js';
import { channelMoments, givenNormalization } from '../data/normalization.js';
import type { Model } from '../model/model.js';
import { namedTensors } from '../model/trained-model.js';
import { scoreLogits } from '../recipe/loss.js';
import type { ResolvedOptions } from '../recipe/options.js';
import { logitsOf } from './logits.js';

interface Scale {
  normalization: Normalization;
  text: string;
}

const UNIT: Scale = { normalization: { mean: 0, std: 1 }, text: 'from 0 to 1' };
const BYTES: Scale = { normalization: { mean: 0, std: 1 / 255 }, text: 'from 0 to 255' };
const SIGNED: Scale = { normalization: { mean: 0.5, std: 0.5 }, text: 'from -1 to 1' };
/** A model that divides its input by more than this takes bytes. */
const BYTE_DIVISOR = 8;
const TRIED_SAMPLES = 200;
/** A scale is proved only by a score that is this far on the way from guessing to perfect. */
const CONVINCING = 0.3;

type Options = Pick<ResolvedOptions, 'normalize' | 'backend' | 'newHead'>;

/** The dataset with the normalization that a user's model needs, and with notes on how that was found. */
export async function scaledFor(model: Model, dataset: Dataset, options: Options): Promise<Dataset> {
  const { scaling, notes = [] } = model.expects ?? {};
  const { normalization, note } = options.normalize
    ? { ...dataset, note: [] }
    : await expectedScale(model, dataset, options);
  const ownNote = scaling ? ['The model scales its own input, which is now part of the normalization'] : [];
  return {
    ...dataset,
    normalization: scaling ? followedBy(normalization, scaling) : normalization,
    notes: [...dataset.notes, ...notes, ...ownNote.concat(note)],
  };
}

async function expectedScale(
  model: Model,
  dataset: Dataset,
  options: Options,
): Promise<{ normalization: Normalization; note: string[] }> {
  const { normalization: saved, scaling, isTrained } = model.expects ?? {};
  const own: Scale = { normalization: dataset.normalization, text: "normalized by the data's mean and deviation" };
  const given = ({ normalization, text }: Scale, reason: string) => ({
    normalization,
    note: [`The model gets pixels ${text}, ${reason}; \`normalize\` sets another scale`],
  });
  if (saved) return given({ normalization: saved, text: 'normalized' }, 'as when it was saved');
  if (scaling?.every(({ std }) => std > BYTE_DIVISOR)) return given(BYTES, 'as its first layer suggests');
  if (!isTrained) return scaling ? given(UNIT, 'as its first layer suggests') : { ...own, note: [] };

  const scales = scaling ? [UNIT, BYTES] : [own, UNIT, BYTES, SIGNED];
  if (options.newHead) return given(scales[0], 'as a guess, since its own classes cannot be tried');
  const best = await bestScale(model, dataset, scales, options);
  if (best)
    return given(best.scale, `which suits its weights best: ${Math.round(100 * best.accuracy)}% of a batch are right`);
  return given(scales[0], 'as a guess: its weights classify this data on none of the usual scales');
}

/** By the loss, which also tells scales apart that give the same classes. */
async function bestScale(model: Model, dataset: Dataset, scales: Scale[], { backend }: Options) {
  const { classes, splits } = dataset;
  const count = Math.min(TRIED_SAMPLES, splits.train.labels.length);
  const batch = Array.from({ length: count }, (_, index) =>
    sliceSamples(splits.train, Math.floor((index * splits.train.labels.length) / count), 1),
  );
  const pixels = Buffer.concat(batch.map((sample) => sample.pixels));
  const labels = Uint8Array.from(batch, (sample) => sample.labels[0]);
  const guessing = Math.max(...classes.map((_, label) => labels.filter((it) => it === label).length)) / count;

  const { name, topology, layerModule, input, expects } = model;
  const trained = {
    name,
    topology,
    layerModule,
    ...input,
    classes,
    tensors: namedTensors(model.tensors, model.weights),
  };
  const tried: { scale: Scale; accuracy: number; lossSum: number }[] = [];
  for (const scale of scales) {
    const normalization = expects?.scaling ? followedBy(scale.normalization, expects.scaling) : scale.normalization;
    const logits = await logitsOf({ ...trained, normalization }, pixels, 'layers' in model.plan ? 'wasm' : backend);
    const { correct, lossSum } = scoreLogits(logits, classes.length, labels);
    tried.push({ scale, accuracy: correct / count, lossSum });
  }
  const convincing = tried.filter(({ accuracy }) => accuracy > guessing + CONVINCING * (1 - guessing));
  return convincing.sort((a, b) => a.lossSum - b.lossSum).at(0);
}

function followedBy(first: Normalization, second: Normalization[]): Normalization {
  const both = channelMoments(first, second.length).map(({ mean, std }, channel) => ({
    mean: mean + second[channel].mean * std,
    std: second[channel].std * std,
  }));
  return givenNormalization([...both.map(({ mean }) => mean), ...both.map(({ std }) => std)], both.length);
}
