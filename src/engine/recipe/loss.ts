import type { Predictions, Scores } from '../core/values.js';

/** Sums over some samples, of which there may be none. */
export interface Tally {
  samples: number;
  lossSum: number;
  correct: number;
}

export const EMPTY_TALLY: Readonly<Tally> = { samples: 0, lossSum: 0, correct: 0 };

export function sumTallies(tallies: readonly Tally[]): Tally {
  const sum = { ...EMPTY_TALLY };
  for (const { samples, lossSum, correct } of tallies) {
    sum.samples += samples;
    sum.lossSum += lossSum;
    sum.correct += correct;
  }
  return sum;
}

export function scoresOf({ samples, lossSum, correct }: Tally): Scores {
  return { loss: lossSum / samples, accuracy: correct / samples };
}

/** The softmax of `logits` [images, classes], and with `labels`, the unsmoothed loss and the count of right answers. */
export function scoreLogits(
  logits: Float32Array,
  classCount: number,
  labels?: Uint8Array,
): Tally & { predictions: Predictions } {
  const samples = logits.length / classCount;
  const classes = new Uint8Array(samples);
  const probabilities = new Float32Array(logits.length);
  let lossSum = 0;
  let correct = 0;
  for (let image = 0; image < samples; image++) {
    const row = image * classCount;
    const best = likeliestClass(logits, row, classCount);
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

/** Cross-entropy with label smoothing, and `weight` times its gradient. */
export function smoothedLoss(
  logits: Float32Array,
  labels: Uint8Array,
  smoothing: number,
  weight: number,
): Tally & { slope: Float32Array } {
  const classes = logits.length / labels.length;
  const { lossSum: unsmoothed, correct, predictions } = scoreLogits(logits, classes, labels);
  let lossSum = unsmoothed;
  const slope = predictions.probabilities.map((probability, i) => {
    const hit = Number(i % classes === labels[Math.floor(i / classes)]);
    const target = smoothing / classes + (1 - smoothing) * hit;
    // The loss is linear in its target: log-sum-exp minus the target's dot product with the logits.
    lossSum += (hit - target) * logits[i];
    return (probability - target) * weight;
  });
  return { samples: labels.length, lossSum, correct, slope };
}

/** Of the image whose logits start at `row`. The first of equals wins. */
export function likeliestClass(logits: Float32Array, row: number, classCount: number): number {
  let best = 0;
  for (let c = 1; c < classCount; c++) if (logits[row + c] > logits[row + best]) best = c;
  return best;
}
