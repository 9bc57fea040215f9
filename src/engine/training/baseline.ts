import type { Job } from '../backends/backend.js';
import type { RunOutcome } from '../events/contract.js';
import { classCounts } from '../recipe/class-weights.js';

/** A model this far on the way from the baseline to perfect has learnt something, however few samples show it. */
const CLEAR_LEAD = 0.1;
const FEW_SAMPLES = 10;

/** For a model that scores no better than a constant answer, within what chance explains. */
export function baselineWarning(
  { dataset: { classes, splits }, recipe }: Job,
  outcome: RunOutcome,
): string | undefined {
  const split = outcome.test ? 'test' : 'valid';
  const { labels } = splits[split];
  const accuracy = outcome[split]?.accuracy;
  if (accuracy === undefined || (outcome.status !== 'completed' && outcome.status !== 'stopped')) return undefined;
  const counts = classCounts(labels, classes.length);
  const most = Math.max(...counts);
  const baseline = most / labels.length;
  const standardError = Math.sqrt((baseline * (1 - baseline)) / labels.length);
  if (accuracy === 1 || accuracy > baseline + Math.min(2 * standardError, CLEAR_LEAD * (1 - baseline)))
    return undefined;
  let remedy = 'Check the labels, train for longer, or try another `learningRate`.';
  if (recipe.classWeights)
    remedy = 'Class weights trade accuracy for rare classes: evaluate gives the balanced accuracy.';
  if (labels.length < FEW_SAMPLES)
    remedy = `That says little with so few samples to score (${labels.length}): add data.`;
  return (
    `The run ended no better than always answering the largest class, "${classes[counts.indexOf(most)]}", which scores ` +
    `${(100 * baseline).toFixed(1)}%. ${remedy}`
  );
}
