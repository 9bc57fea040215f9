import { isUsageError } from '../core/errors.js';
import { pack, type Quantization, unpack } from '../files/quantization.js';
import { type EvaluateOptions, evaluateWithImages } from '../inference/evaluate.js';
import { logitsOf } from '../inference/logits.js';
import type { ModelOrRun } from '../inference/open-model.js';
import type { SavedModel } from '../model/trained-model.js';
import { argmax } from '../recipe/loss.js';

export interface AccuracyChange {
  data: string;
  samples: number;
  before: number;
  after: number;
}

/** Scores the samples that `evaluate` would. If the run's own are not to be had, it warns and returns undefined. */
export async function accuracyChange(
  source: ModelOrRun,
  model: SavedModel,
  quantization: Quantization,
  { data, checkpoint, onWarning }: EvaluateOptions,
): Promise<AccuracyChange | undefined> {
  const options = { data, checkpoint, bySample: true, ...(data === undefined && { fullDataset: true }) };
  const scored = await evaluateWithImages(source, options).catch((error: unknown) => {
    if (data !== undefined || !isUsageError(error)) throw error;
    const remedy = error.message.includes('`data`') ? '' : ' To measure it, give `data` some labelled samples.';
    onWarning?.(`The accuracy is not measured. ${error.message}${remedy}`);
  });
  if (!scored) return undefined;
  const { data: name, samples, accuracy: before, classes, bySample = [] } = scored.evaluation;
  const tensors = Object.entries(model.tensors).map(([name, tensor]) => [
    name,
    { ...tensor, values: unpack(pack(tensor, quantization)) },
  ]);
  const logits = await logitsOf({ ...model, tensors: Object.fromEntries(tensors) }, scored.images.pixels);
  const right = bySample.filter(
    ({ label }, i) => classes[argmax(logits, i * classes.length, classes.length)] === label,
  );
  return { data: name, samples, before, after: right.length / samples };
}
