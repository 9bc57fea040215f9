import { refuseOption } from '../core/errors.js';
import { checkGiven, type Given, setting } from '../core/settings.js';
import { imageShape, type Shape, sizeOf } from '../core/shape.js';
import type { Scores, Split } from '../core/values.js';
import type { Dataset } from '../data/dataset.js';
import { loadDataset, loadForModel } from '../data/load-dataset.js';
import { idsAmong, imageIds } from '../data/selection.js';
import { DATA_SETTINGS, READING_SETTINGS } from '../data/settings.js';
import type { SavedModel } from '../model/trained-model.js';
import { calibrated, calibrationError } from '../recipe/calibration.js';
import { scoreLogits } from '../recipe/loss.js';
import { PLACE_SETTINGS, resolveOptions } from '../recipe/options.js';
import { type StoredRun, storedOptions } from '../runs/run-record.js';
import { storedDataset } from '../runs/stored-data.js';
import { logitsOf } from './logits.js';
import { CHECKPOINT, type ModelOrRun, OPEN_SETTINGS, type OpenOptions, openModel } from './open-model.js';
import { PREDICT_SETTINGS } from './predict.js';

export interface EvaluateOptions extends OpenOptions, Given<typeof EVALUATE_SETTINGS & typeof BY_SAMPLE> {}

const BY_SAMPLE = { bySample: setting.toggle({ help: "Also give each sample's label, prediction and loss" }) };

/** As in scikit-learn, a rate with a denominator of zero is 0. */
type Rates = Record<'precision' | 'recall' | 'f1', number>;

export interface SampleScore {
  /** The zero-based row in the original split, so a held-out sample has its row in the training split. */
  index: number;
  /** Set if the samples are picture files. */
  file?: string;
  label: string;
  prediction: string;
  /** The probability of the prediction. */
  confidence: number;
  loss: number;
}

export interface Evaluation extends Scores {
  data: string;
  /** Null if the `data` option was given. */
  split: Split | null;
  /** Set if the `valid` split is the data's test split. */
  validatesOnTest?: boolean;
  samples: number;
  /** The mean accuracy of the classes that have samples. */
  balancedAccuracy: number;
  /** The mean gap between confidence and accuracy, over 15 equal bins of confidence. */
  calibrationError: number;
  classes: string[];
  /** In the order of `classes`. The accuracy is null for a class without samples. */
  byClass: ({ class: string; samples: number; correct: number; accuracy: number | null } & Rates)[];
  /** With the option `bySample`: each sample, in order. */
  bySample?: SampleScore[];
  /** `confusion[label][prediction]` counts samples. */
  confusion: number[][];
  /** Notes on how the data was read, unless it is the run's own. */
  notes?: string[];
}

export const EVALUATE_SETTINGS = {
  split: setting.choice({
    help: "Which split of the run's own data to score",
    of: ['train', 'valid', 'test'],
    otherwise: 'test if it has one, else valid',
  }),
  fullDataset: setting.toggle({ help: "Use the whole split, ignoring the run's sample limits" }),
  data: {
    ...DATA_SETTINGS.data,
    help: 'Other labelled data: its test split, else its validation split, else all of it',
    otherwise: undefined,
  },
  crop: PREDICT_SETTINGS.crop,
  labelColumn: READING_SETTINGS.labelColumn,
  subset: READING_SETTINGS.subset,
  checkpoint: CHECKPOINT,
  backend: PLACE_SETTINGS.backend,
};

export async function evaluateModel(source: ModelOrRun, options: EvaluateOptions): Promise<Evaluation> {
  return (await evaluateWithImages(source, options)).evaluation;
}

export async function evaluateWithImages(
  source: ModelOrRun,
  options: EvaluateOptions,
): Promise<{ evaluation: Evaluation; images: Shape & { pixels: Uint8Array } }> {
  checkGiven({ ...EVALUATE_SETTINGS, ...BY_SAMPLE, ...OPEN_SETTINGS }, options);
  const { model, run } = await openModel(source, options);
  const { dataset, split } = await samplesToScore(model, run, options);
  const { pixels, labels } = dataset.splits[split ?? 'valid'];
  if (labels.length === 0) refuseOption(`The run has no ${split} samples. Choose another \`split\`, or give \`data\`.`);

  const { classes } = model;
  const logits = await logitsOf(model, pixels, options.backend);
  const { samples, lossSum, correct } = scoreLogits(logits, classes.length, labels);
  const predictions = calibrated(logits, classes.length, model.temperature);
  const confusion = classes.map(() => classes.map(() => 0));
  for (let i = 0; i < samples; i++) confusion[labels[i]][predictions.classes[i]]++;
  const byClass = confusion.map((row, label) => {
    const total = row.reduce((sum, count) => sum + count, 0);
    const [hits, predicted] = [row[label], confusion.reduce((sum, other) => sum + other[label], 0)];
    const rates = {
      precision: hits / (predicted || 1),
      recall: hits / (total || 1),
      f1: (2 * hits) / (total + predicted || 1),
    };
    return { class: classes[label], samples: total, correct: hits, accuracy: total ? hits / total : null, ...rates };
  });
  const notes = run && split ? [] : dataset.notes;
  const recalls = byClass.flatMap(({ accuracy }) => accuracy ?? []);
  const scores = {
    loss: lossSum / samples,
    accuracy: correct / samples,
    balancedAccuracy: recalls.reduce((sum, recall) => sum + recall) / recalls.length,
    calibrationError: calibrationError(predictions, labels),
  };
  const files = dataset.files?.[split ?? 'valid'];
  const scoreOf = (label: number, i: number): SampleScore => {
    const best = predictions.classes[i];
    const own = logits.subarray(i * classes.length, (i + 1) * classes.length);
    return {
      index: dataset.rows?.[split ?? 'valid']?.[i] ?? i,
      ...(files && { file: files[i] }),
      ...{ label: classes[label], prediction: classes[best] },
      confidence: predictions.probabilities[i * classes.length + best],
      loss: scoreLogits(own, classes.length, Uint8Array.of(label)).lossSum,
    };
  };
  const bySample = options.bySample && { bySample: Array.from(labels, scoreOf) };
  const scored = {
    data: dataset.name,
    split,
    ...(split === 'valid' && dataset.validatesOnTest && { validatesOnTest: true }),
  };
  const evaluation = { ...scored, samples, ...scores, classes, byClass, confusion, notes, ...bySample };
  return { evaluation, images: { ...imageShape(model), pixels } };
}

async function samplesToScore(
  model: SavedModel,
  run: StoredRun | undefined,
  { data, split, fullDataset, crop, labelColumn, subset, onWarning }: EvaluateOptions,
): Promise<{ dataset: Dataset; split: Split | null }> {
  const shape = imageShape(model);
  if (data !== undefined) {
    if (split)
      refuseOption("`split` chooses among the run's own samples. Leave it out, or give `data` that split's files.");
    const dataset = await loadForModel(data, { ...model, ...shape }, { crop, labelColumn, subset });
    const seen = run && onWarning && (await trainedOn(run, dataset));
    if (seen)
      onWarning(`The model was trained on ${seen}, so the score is inflated. Score other data, or leave out \`data\`.`);
    return { dataset, split: null };
  }
  const options = run ? storedOptions(run) : resolveOptions({ fullDataset: true });
  if (fullDataset) options.limitTrain = undefined;
  // A run without validation may have trained on the samples that would otherwise be held out.
  const mayLift = options.limitValid !== 0 || options.data === undefined;
  if (mayLift && (fullDataset || options.limitValid === 0)) options.limitValid = undefined;
  const dataset = await (run
    ? storedDataset(run, { ...options, withFiles: true })
    : loadDataset(options, { channels: shape.channels }));
  const taskOf = ({ height, width, classes }: SavedModel | Dataset): string => String([height, width, classes]);
  if (!run && taskOf(model) !== taskOf(dataset)) {
    refuseOption("The model does not have MNIST's image size and classes. Pass the evaluation data as `data`.");
  }
  if (split === 'test' && dataset.validatesOnTest) return { dataset, split: 'valid' };
  return { dataset, split: split ?? (dataset.splits.test.labels.length > 0 ? 'test' : 'valid') };
}

/** Describes the samples of `dataset` that the run trained on. Undefined if there are none, or if its data is gone. */
async function trainedOn(run: StoredRun, dataset: Dataset): Promise<string | undefined> {
  if (dataset.hash === run.record.data.hash) return 'these samples';
  const own = await (async () => storedDataset(run, storedOptions(run)))().catch(() => undefined);
  if (!own) return undefined;
  const [trained, scored] = imageIds([own.splits.train, dataset.splits.valid], sizeOf(dataset));
  const count = scored.filter(idsAmong([trained])).length;
  if (count === scored.length) return 'these samples';
  return count > 0 ? `${count} of these ${scored.length} samples` : undefined;
}
