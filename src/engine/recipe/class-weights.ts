// How much each class counts in the training loss.
import { refuseOption } from '../core/errors.js';
import type { Dataset } from '../data/dataset.js';
import type { ResolvedOptions } from './options.js';

/** The ratio of the largest to the smallest class's sample count at which the run warns. */
const IMBALANCE = 10;

/**
 * Expands one weight for each class to a table [label, class]: the weight of each class's term in the loss of a sample
 * with that label.
 */
export type WeightTable = (weights: readonly number[]) => number[];

/**
 * Weights a sample's whole loss by its label, as Keras does. Weighting each smoothing term by its own class would push
 * every sample towards the rare classes.
 */
export const byLabel: WeightTable = (weights) => weights.flatMap((weight) => weights.map(() => weight));

export function classWeightsOf({ classWeights: given }: ResolvedOptions, dataset: Dataset): number[] | undefined {
  const { classes } = dataset;
  if (given === undefined) return undefined;
  if (given === 'balanced') {
    const counts = countsOf(dataset);
    const even = dataset.splits.train.labels.length / counts.filter(Boolean).length;
    return counts.map((count) => (count === 0 ? 0 : even / count));
  }
  if (given.length !== classes.length) {
    const order = `${classes.slice(0, 3).join(', ')}${classes.length > 3 ? ', ...' : ''}`;
    refuseOption(
      `\`classWeights\` has ${given.length} numbers, but the data has ${classes.length} classes. Give one for each, in their order (${order}).`,
    );
  }
  // Only the ratios matter, and scaling to at most 1 keeps sums within float32's range.
  const largest = Math.max(...given);
  return given.map((weight) => weight / largest);
}

export function labelWeight(table: readonly number[], label: number): number {
  return table[label * (Math.sqrt(table.length) + 1)];
}

export function imbalanceWarning(dataset: Dataset): string | undefined {
  const present = countsOf(dataset).flatMap((count, label) =>
    count > 0 ? { count, name: dataset.classes[label] } : [],
  );
  present.sort((a, b) => a.count - b.count);
  const [rare, common] = [present[0], present[present.length - 1]];
  if (common.count < IMBALANCE * rare.count) return undefined;
  return (
    `The classes are imbalanced: "${rare.name}" has ${rare.count} of the training samples, and "${common.name}" ${common.count}. ` +
    "Accuracy can hide that a rare class is never predicted. `classWeights: 'balanced'` or the balance plugin (--balance) makes every class count equally."
  );
}

export function classCounts(labels: Uint8Array, classes: number): number[] {
  const counts = new Array<number>(classes).fill(0);
  for (const label of labels) counts[label]++;
  return counts;
}

function countsOf({ classes, splits }: Dataset): number[] {
  return classCounts(splits.train.labels, classes.length);
}
