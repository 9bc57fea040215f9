import type { Job } from '../backends/backend.js';
import type { RunOutcome } from '../events/contract.js';
import { classCounts } from '../recipe/class-weights.js';

/**
 * A model that closes this fraction of the gap from the baseline to 100% has learnt something, however few samples
 * there are.
 */
const CLEAR_LEAD = 0.1;
const FEW_SAMPLES = 10;

/** A warning for a model that scores no better than always predicting the largest class, allowing for chance. */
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
    remedy =
      'Class weights give up overall accuracy in favour of rare classes. Run evaluate to see the balanced accuracy.';
  if (labels.length < FEW_SAMPLES)
    remedy = `The score is unreliable with so few samples (${labels.length}). Add more data.`;
  return (
    `The run ended no better than always answering the largest class, "${classes[counts.indexOf(most)]}", which scores ` +
    `${(100 * baseline).toFixed(1)}%. ${remedy}`
  );
}
