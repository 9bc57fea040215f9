import type { Predictions, Scores } from '../core/values.js';

/** Sums over zero or more samples. */
export interface BatchStats {
  samples: number;
  lossSum: number;
  correct: number;
}

export const EMPTY_STATS: Readonly<BatchStats> = { samples: 0, lossSum: 0, correct: 0 };

export function sumStats(batchStats: readonly BatchStats[]): BatchStats {
  const sum = { ...EMPTY_STATS };
  for (const { samples, lossSum, correct } of batchStats) {
    sum.samples += samples;
    sum.lossSum += lossSum;
    sum.correct += correct;
  }
  return sum;
}

export function scoresOf({ samples, lossSum, correct }: BatchStats): Scores {
  return { loss: lossSum / samples, accuracy: correct / samples };
}

/**
 * The softmax of `logits` [images, classes]. With `labels`, also the unsmoothed loss and the number of correct
 * predictions.
 */
export function scoreLogits(
  logits: Float32Array,
  classCount: number,
  labels?: Uint8Array,
): BatchStats & { predictions: Predictions } {
  const samples = logits.length / classCount;
  const classes = new Uint8Array(samples);
  const probabilities = new Float32Array(logits.length);
  let lossSum = 0;
  let correct = 0;
  for (let image = 0; image < samples; image++) {
    const row = image * classCount;
    const best = argmax(logits, row, classCount);
    let sum = 0;
    for (let c = 0; c < classCount; c++) {
      const weight = Math.exp(logits[row + c] - logits[row + best]);
      probabilities[row + c] = weight;
      sum += weight;
    }
    for (let c = 0; c < classCount; c++) probabilities[row + c] /= sum;
    classes[image] = best;
    if (!labels) continue;
    lossSum += Math.log(sum) + logits[row + best] - logits[row + labels[image]];
    correct += Number(best === labels[image]);
  }
  return { samples, lossSum, correct, predictions: { classes, probabilities } };
}

/** [samples, classes] */
export function smoothedTargets(labels: Uint8Array, classes: number, smoothing: number): Float64Array {
  const targets = new Float64Array(labels.length * classes).fill(smoothing / classes);
  for (let i = 0; i < labels.length; i++) targets[i * classes + labels[i]] += 1 - smoothing;
  return targets;
}

/** One sample's loss. `gradient` receives its gradient with respect to the logits. The targets may have any sum. */
export function crossEntropy(logits: Float32Array, targets: ArrayLike<number>, gradient?: Float64Array): number {
  const largest = logits[argmax(logits, 0, logits.length)];
  let [sum, mass, loss] = [0, 0, 0];
  for (let c = 0; c < logits.length; c++) {
    sum += Math.exp(logits[c] - largest);
    mass += targets[c];
  }
  const logSum = largest + Math.log(sum);
  for (let c = 0; c < logits.length; c++) {
    loss += targets[c] * (logSum - logits[c]);
    if (gradient) gradient[c] = mass * Math.exp(logits[c] - logSum) - targets[c];
  }
  return loss;
}

/** Allows for probabilities that were rounded to a few digits. */
const SUM_TOLERANCE = 1e-3;

/** Says what keeps `targets` [samples, classes] from being probabilities. `rows` names the samples. */
export function targetsProblem(targets: ArrayLike<number>, classes: number, rows?: Int32Array): string | undefined {
  for (let sample = 0, at = 0; at < targets.length; sample++) {
    let sum = 0;
    for (let c = 0; c < classes; c++, at++) {
      const value = targets[at];
      if (!(Number.isFinite(value) && value >= 0))
        return `a target of row ${rows?.[sample] ?? sample} is ${String(value)}. Targets are probabilities, from 0 to 1.`;
      sum += value;
    }
    if (Math.abs(sum - 1) > SUM_TOLERANCE)
      return `the targets of row ${rows?.[sample] ?? sample} sum to ${Number(sum.toPrecision(4))}, not 1. Divide each row by its sum.`;
  }
  return undefined;
}

/** The argmax of the image whose logits start at `row`. Ties go to the first. */
export function argmax(logits: Float32Array, row: number, classCount: number): number {
  let best = 0;
  for (let c = 1; c < classCount; c++) if (logits[row + c] > logits[row + best]) best = c;
  return best;
}
