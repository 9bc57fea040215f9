// Consecutive samples of a batch, with what plugins have set for them, and their loss as the host computes it.

import { shareOf } from '../core/math.js';
import { sizeOf } from '../core/shape.js';
import { labelWeight } from '../recipe/class-weights.js';
import { argmax, type BatchStats, crossEntropy, smoothedTargets } from '../recipe/loss.js';
import type { Batch, Job } from './backend.js';
import { hookChunks, type Range } from './chunks.js';

/** `first` counts from the start of the batch. */
export interface BatchPart extends Range {
  rows: Int32Array;
  /** What seeds each sample's augmentation and dropout. */
  keys: Int32Array;
  labels: Uint8Array;
  weights?: Float32Array;
  /** [samples, classes]. Absent if they are the smoothed labels, and no hook needs them. */
  targets?: Float32Array;
}

export function partOf({ dataset, recipe }: Job, batch: Batch, { first, size }: Range): BatchPart {
  const { order, keys = order, sampleWeights, targets, hooks } = batch;
  const [from, to] = [batch.first + first, batch.first + first + size];
  const rows = order.subarray(from, to);
  const classes = dataset.classes.length;
  const part: BatchPart = { first, size, rows, keys: keys.subarray(from, to), labels: new Uint8Array(size) };
  for (let i = 0; i < size; i++) part.labels[i] = dataset.splits.train.labels[rows[i]];
  if (sampleWeights) part.weights = new Float32Array(size).map((_, i) => sampleWeights[rows[i]]);
  if (targets) {
    part.targets = new Float32Array(size * classes);
    for (let i = 0; i < size; i++)
      part.targets.set(targets.subarray(rows[i] * classes, (rows[i] + 1) * classes), i * classes);
  } else if (hooks) part.targets = new Float32Array(smoothedTargets(part.labels, classes, recipe.labelSmoothing));
  return part;
}

/**
 * A rank's even share of the batch, and its inputs after `transformBatch`. A hook must get the same chunks however the
 * batch is shared, so a chunk that two ranks share is prepared and transformed by both.
 */
export function transformedShare(
  job: Job,
  batch: Batch,
  prepare: (part: BatchPart) => Float32Array,
): { part: BatchPart; inputs: Float32Array } {
  const share = shareOf(batch.size, batch.rank, batch.workers);
  const part = partOf(job, batch, share);
  if (!batch.hooks?.transforms || share.size === 0) return { part, inputs: prepare(part) };
  const chunks = hookChunks(batch.size, share);
  const size = chunks.reduce((sum, chunk) => sum + chunk.size, 0);
  const whole = partOf(job, batch, { first: chunks[0].first, size });
  const inputs = prepare(whole);
  batch.hooks.transform(batch, whole, inputs);
  const skipped = share.first - whole.first;
  const own = (values: Float32Array, width: number) => values.subarray(skipped * width, (skipped + share.size) * width);
  part.targets = own(whole.targets as Float32Array, job.dataset.classes.length);
  return { part, inputs: own(inputs, sizeOf(job.dataset)) };
}

export interface HostLoss extends BatchStats {
  /** Each sample's loss times its weight. */
  weighted: Float64Array;
  /** Of the batch's mean loss, with respect to the logits. */
  gradient: Float32Array;
}

/** A plugin's loss, or else the cross-entropy. It also records the samples' losses in the batch. */
export function hostLoss({ dataset, recipe }: Job, batch: Batch, part: BatchPart, logits: Float32Array): HostLoss {
  const { size, labels, rows } = part;
  const { classWeights, labelSmoothing } = recipe;
  const classes = dataset.classes.length;
  const targets = part.targets ?? smoothedTargets(labels, classes, labelSmoothing);
  const [weighted, gradient] = [new Float64Array(size), new Float32Array(size * classes)];
  const slopes = new Float64Array(classes);
  let [lossSum, correct] = [0, 0];
  for (let i = 0, at = 0; i < size; i++, at += classes) {
    const [own, target] = [logits.subarray(at, at + classes), targets.subarray(at, at + classes)];
    let weight = part.weights?.[i] ?? 1;
    const plain = batch.hooks?.loss(batch, rows[i], own, target, slopes);
    let loss = plain ?? crossEntropy(own, target, slopes);
    if (batch.losses) batch.losses[batch.first + part.first + i] = loss;
    if (classWeights && plain !== undefined) weight *= labelWeight(classWeights, labels[i]);
    else if (classWeights) {
      const terms = Array.from(target, (value, c) => value * classWeights[labels[i] * classes + c]);
      loss = crossEntropy(own, terms, slopes);
    }
    for (let c = 0; c < classes; c++) gradient[at + c] = slopes[c] * (weight / batch.weight);
    weighted[i] = weight * loss;
    lossSum += weighted[i];
    correct += Number(argmax(own, 0, classes) === labels[i]);
  }
  return { samples: size, lossSum, correct, weighted, gradient };
}
