import { refuseOption } from '../core/errors.js';
import { checkGiven, type Given, setting } from '../core/settings.js';
import { imageShape } from '../core/shape.js';
import type { Scores, Split } from '../core/values.js';
import type { Dataset } from '../data/dataset.js';
import { loadDataset, loadForModel } from '../data/load-dataset.js';
import { DATA_SETTINGS, READING_SETTINGS } from '../data/settings.js';
import type { SavedModel } from '../model/saved-model.js';
import { scoreLogits } from '../recipe/loss.js';
import { PLACE_SETTINGS, resolveOptions } from '../recipe/options.js';
import { checkSameData, type StoredRun, storedOptions } from '../runs/run-record.js';
import { logitsOf } from './logits.js';
import { CHECKPOINT, type ModelOrRun, OPEN_SETTINGS, type OpenOptions, openModel } from './open-model.js';
import { PREDICT_SETTINGS } from './predict.js';

export interface EvaluateOptions extends OpenOptions, Given<typeof EVALUATE_SETTINGS> {}

export interface Evaluation extends Scores {
  data: string;
  /** Null for the `data` that was given. */
  split: Split | null;
  samples: number;
  classes: string[];
  /** In the order of `classes`. The accuracy is null for a class without samples. */
  byClass: { class: string; samples: number; correct: number; accuracy: number | null }[];
  /** `confusion[label][prediction]` counts samples. */
  confusion: number[][];
  /** How data that is not the run's own was read. */
  notes?: string[];
}

export const EVALUATE_SETTINGS = {
  split: setting.choice({
    help: "Of the run's own data",
    of: ['train', 'valid', 'test'],
    otherwise: 'test if it has one, else valid',
  }),
  fullDataset: setting.toggle({ help: "Use the whole split, whatever the run's limits" }),
  data: { ...DATA_SETTINGS.data, help: 'Other labelled data: its test split, or all of it', otherwise: undefined },
  crop: PREDICT_SETTINGS.crop,
  labelColumn: READING_SETTINGS.labelColumn,
  subset: READING_SETTINGS.subset,
  checkpoint: CHECKPOINT,
  backend: PLACE_SETTINGS.backend,
};

export async function evaluateModel(source: ModelOrRun, options: EvaluateOptions): Promise<Evaluation> {
  checkGiven({ ...EVALUATE_SETTINGS, ...OPEN_SETTINGS }, options);
  const { model, run } = await openModel(source, options);
  const { dataset, split } = await samplesToScore(model, run, options);
  const { pixels, labels } = dataset.splits[split ?? 'valid'];
  if (labels.length === 0) refuseOption(`The run has no ${split} samples. Choose another \`split\`, or give \`data\`.`);

  const { classes } = model;
  const logits = await logitsOf(model, pixels, options.backend);
  const { samples, lossSum, correct, predictions } = scoreLogits(logits, classes.length, labels);
  const confusion = classes.map(() => classes.map(() => 0));
  for (let i = 0; i < samples; i++) confusion[labels[i]][predictions.classes[i]]++;
  const byClass = confusion.map((row, label) => {
    const total = row.reduce((sum, count) => sum + count, 0);
    return { class: classes[label], samples: total, correct: row[label], accuracy: total ? row[label] / total : null };
  });
  const notes = run && split ? [] : dataset.notes;
  const scores = { loss: lossSum / samples, accuracy: correct / samples };
  return { data: dataset.name, split, samples, ...scores, classes, byClass, confusion, notes };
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
    if (dataset.hash === run?.record.data.hash) {
      onWarning?.(
        'The model was trained on these samples, so the score is too good. Score other data, or leave out `data`.',
      );
    }
    return { dataset, split: null };
  }
  const options = run ? storedOptions(run) : resolveOptions({ fullDataset: true });
  if (fullDataset) options.limitTrain = undefined;
  // A run that did without validation may have trained on the samples that would otherwise be held out.
  const mayLift = options.limitValid !== 0 || options.data === undefined;
  if (mayLift && (fullDataset || options.limitValid === 0)) options.limitValid = undefined;
  const dataset = await loadDataset(options, shape.channels);
  if (run) checkSameData(run, dataset);
  else if (
    String([model.height, model.width, model.classes]) !== String([dataset.height, dataset.width, dataset.classes])
  ) {
    refuseOption('The model is not one for MNIST. Pass the data to score it on as `data`.');
  }
  return { dataset, split: split ?? (dataset.splits.test.labels.length > 0 ? 'test' : 'valid') };
}
