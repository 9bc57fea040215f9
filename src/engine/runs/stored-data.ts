import { dirname } from 'node:path';
import { ifPossible, MnistTrainError } from '../core/errors.js';
import { allRows } from '../core/math.js';
import type { Dataset } from '../data/dataset.js';
import type { DatasetCache } from '../data/load-dataset.js';
import { loadDataset } from '../data/load-dataset.js';
import type { DataOptions } from '../data/settings.js';
import { rulesOf } from './migrate.js';
import { readRun, type StoredRun, storedOptions } from './run-record.js';

/**
 * Exactly the samples that a stored run used, in the form that its model takes. `options` may give a new path for the
 * data, or lift a limit.
 */
export async function storedDataset(
  { dir, record }: StoredRun,
  options: DataOptions,
  datasetCache?: DatasetCache,
): Promise<Dataset> {
  const { format, spec, classes, data } = record;
  const rules = rulesOf(format, classes).data;
  const dataset = await loadDataset(options, { channels: data.channels, spec, rules, datasetCache });
  const sameClasses = JSON.stringify(dataset.classes) === JSON.stringify(classes);
  if (dataset.hash === data.hash && sameClasses) {
    return { ...dataset, normalization: data.normalization, notes: data.notes ?? dataset.notes };
  }
  const message =
    `The data has changed since the run in ${dir} began: ${dataset.name} now has different ` +
    `${sameClasses ? 'samples' : 'classes'}. Give \`data\` the original data, or train a new run on this data.`;
  throw new MnistTrainError('INVALID_RUN', message);
}

/**
 * If the model at `path` comes from a run on this same data, returns the rows of the training split that it was trained
 * on.
 */
export async function learntRows(
  path: string,
  hash: string,
  { data }: DataOptions,
  datasetCache?: DatasetCache,
): Promise<Int32Array | undefined> {
  // The path may be the run's folder, its model/ or that folder's model.json.
  const [run] = [path, dirname(path), dirname(dirname(path))].flatMap((dir) => ifPossible(() => readRun(dir)) ?? []);
  if (run?.record.data.hash !== hash) return undefined;
  const { rows, splits } = await storedDataset(run, storedOptions(run, { data }), datasetCache);
  return rows?.train ?? allRows(splits.train.labels.length);
}
