// Trained weights expect a particular pixel scale and class order, which a model file seldom records. This module finds
// them.
import type { Normalization } from '../core/values.js';
import { type Dataset, inClassOrder } from '../data/dataset.js';
import { channelMoments, givenNormalization } from '../data/normalization.js';
import type { Model } from '../model/model.js';
import type { ResolvedOptions } from '../recipe/options.js';
import { ScaleTrials } from './scale-trials.js';

interface Scale {
  /** The normalization that produces the pixel values which the original model takes. */
  normalization: Normalization;
  text: string;
}

const UNIT: Scale = { normalization: { mean: 0, std: 1 }, text: 'from 0 to 1' };
const BYTES: Scale = { normalization: { mean: 0, std: 1 / 255 }, text: 'from 0 to 255' };
const SIGNED: Scale = { normalization: { mean: 0.5, std: 0.5 }, text: 'from -1 to 1' };
/** A model that divides its input by more than this takes pixels from 0 to 255. */
const BYTE_DIVISOR = 8;
/** An accuracy counts as evidence only if it closes this fraction of the gap between guessing and 100%. */
const CONVINCING = 0.3;
/** Scales whose accuracies differ by no more than this are tied. */
const TIE = 0.02;
/**
 * Weights that classify no better than guessing may be untrained. They keep the first scale, unless another scale's trial
 * loss is below this fraction of both the first scale's loss and the loss of guessing.
 */
const CLEARLY_LOWER = 0.95;

/** The dataset with the normalization and class order that a user's model needs, and with notes on how they were found. */
export async function fittedTo(model: Model, given: Dataset, options: ResolvedOptions): Promise<Dataset> {
  const { scaling, classes, isTrained, notes: modelNotes = [] } = model.expects ?? {};
  const notes = [...modelNotes];
  if (scaling) notes.push('The model scales its own input, which is now part of the normalization');
  const applied = ({ normalization }: Scale) => (scaling ? followedBy(normalization, scaling) : normalization);
  const { scales, reason: said } = possibleScales(model, given, options);
  const keepsHead = isTrained === true && !options.newHead;
  const orders = [keepsHead && classes ? classes : given.classes];
  const textOrder = given.classes.toSorted();
  if (keepsHead && !classes && String(textOrder) !== String(given.classes)) orders.push(textOrder);
  const {
    scale,
    order,
    reason = said,
  } = scales.length > 1 || orders.length > 1
    ? await bestOf(new ScaleTrials(model, given, options), { scales, orders, keepsHead, applied })
    : { scale: scales[0], order: orders[0], reason: undefined };

  const dataset = inClassOrder(given, order);
  if (reason) notes.push(`The model gets pixels ${scale.text}, ${reason}; \`normalize\` sets another scale`);
  if (dataset !== given) {
    const shown = `${order.slice(0, 5).join(', ')}${order.length > 5 ? ', ...' : ''}`;
    notes.push(
      `The classes are in the order of the model's outputs${classes ? '' : ', which is text order, as in Keras'}: ${shown}`,
    );
  }
  return { ...dataset, normalization: applied(scale), notes: [...dataset.notes, ...notes] };
}

interface Candidates {
  scales: Scale[];
  orders: string[][];
  /** Whether the model's own outputs can be scored. */
  keepsHead: boolean;
  applied(scale: Scale): Normalization;
}

/** The result has a `reason` if there were several scales to choose from. */
async function bestOf(
  trials: ScaleTrials,
  { scales, orders, keepsHead, applied }: Candidates,
): Promise<{ scale: Scale; order: string[]; reason?: string }> {
  const scored: { scale: Scale; order: string[]; accuracy: number }[] = [];
  for (const scale of keepsHead ? scales : []) {
    const accuracyIn = await trials.classify(applied(scale));
    for (const order of orders) scored.push({ scale, order, accuracy: accuracyIn(order) });
  }
  const [best] = scored.sort((a, b) => b.accuracy - a.accuracy);
  const isConvincing = keepsHead && best.accuracy > trials.guessing + CONVINCING * (1 - trials.guessing);
  const order = isConvincing ? best.order : orders[0];
  if (scales.length === 1) return { scale: scales[0], order };
  const tied = isConvincing
    ? scored.filter((it) => it.order === order && it.accuracy >= best.accuracy - TIE).map(({ scale }) => scale)
    : scales;
  if (tied.length === 1) {
    return {
      scale: tied[0],
      order,
      reason: `which suits its weights best: ${Math.round(100 * best.accuracy)}% of a batch is classified correctly`,
    };
  }

  const losses: number[] = [];
  for (const scale of tied) losses.push(await trials.lossAfterTraining(applied(scale), order));
  const lowest = Math.min(...losses);
  if (keepsHead && !isConvincing) losses[0] = CLEARLY_LOWER * Math.min(losses[0], Math.log(order.length));
  const winner = losses.indexOf(Math.min(...losses));
  const reason =
    losses[winner] === lowest
      ? 'which did best in a short trial'
      : 'as no other scale did clearly better in a short trial';
  return { scale: tied[winner], order, reason };
}

/** If only one scale is possible, `reason` explains why, unless it is the default or the user's choice. */
function possibleScales(
  model: Model,
  dataset: Dataset,
  options: ResolvedOptions,
): { scales: Scale[]; reason?: string } {
  const { normalization: saved, scaling, isTrained } = model.expects ?? {};
  const own: Scale = {
    normalization: dataset.normalization,
    text: "normalized by the data's mean and standard deviation",
  };
  const suggested = (scale: Scale) => ({ scales: [scale], reason: 'as its first layer suggests' });
  if (options.normalize) return { scales: [own] };
  if (saved) return { scales: [{ normalization: saved, text: 'normalized' }], reason: 'as when it was saved' };
  if (scaling?.every(({ std }) => std > BYTE_DIVISOR)) return suggested(BYTES);
  if (!isTrained) return scaling ? suggested(UNIT) : { scales: [own] };
  return { scales: scaling ? [UNIT, BYTES] : [own, UNIT, BYTES, SIGNED] };
}

function followedBy(first: Normalization, second: Normalization[]): Normalization {
  const both = channelMoments(first, second.length).map(({ mean, std }, channel) => ({
    mean: mean + second[channel].mean * std,
    std: second[channel].std * std,
  }));
  return givenNormalization([...both.map(({ mean }) => mean), ...both.map(({ std }) => std)], both.length);
}
