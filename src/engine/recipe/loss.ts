import type { Tally } from '../backends/backend.js';
import type { Predictions } from '../core/values.js';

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

/** Of the image whose logits start at `row`. The first of equals wins. */
export function likeliestClass(logits: Float32Array, row: number, classCount: number): number {
  let best = 0;
  for (let c = 1; c < classCount; c++) if (logits[row + c] > logits[row + best]) best = c;
  return best;
}
