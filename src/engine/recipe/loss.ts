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

/** Cross-entropy with label smoothing and class weights, and `weight` times its gradient. */
export function smoothedLoss(
  logits: Float32Array,
  labels: Uint8Array,
  { labelSmoothing, classWeights }: { labelSmoothing: number; classWeights?: number[] },
  weight: number,
): BatchStats & { slope: Float32Array } {
  const classes = logits.length / labels.length;
  const slope = new Float32Array(logits.length);
  const stats = { samples: labels.length, lossSum: 0, correct: 0 };
  labels.forEach((label, sample) => {
    const row = [...logits.subarray(sample * classes, (sample + 1) * classes)];
    const best = argmax(logits, sample * classes, classes);
    const logSum = row[best] + Math.log(row.reduce((sum, logit) => sum + Math.exp(logit - row[best]), 0));
    const targets = row.map(
      (_, c) =>
        (classWeights?.[label * classes + c] ?? 1) *
        (labelSmoothing / classes + (c === label ? 1 - labelSmoothing : 0)),
    );
    const mass = targets.reduce((sum, target) => sum + target);
    targets.forEach((target, c) => {
      stats.lossSum += target * (logSum - row[c]);
      slope[sample * classes + c] = (mass * Math.exp(row[c] - logSum) - target) * weight;
    });
    stats.correct += Number(best === label);
  });
  return { ...stats, slope };
}

/** The argmax of the image whose logits start at `row`. Ties go to the first. */
export function argmax(logits: Float32Array, row: number, classCount: number): number {
  let best = 0;
  for (let c = 1; c < classCount; c++) if (logits[row + c] > logits[row + best]) best = c;
  return best;
}
