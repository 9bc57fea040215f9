// A sweep ranks its trials together, so those that are still to run must get the data and the model of the earlier ones.

import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Job } from '../backends/backend.js';
import { MnistTrainError } from '../core/errors.js';
import { bytesOf } from '../files/safetensors.js';
import type { Topology } from '../model/model.js';
import { modelSaver, type SavedModel } from '../model/trained-model.js';
import { readModel } from '../runs/model-files.js';
import { RUN_FILES } from '../runs/run-files.js';
import type { StoredRun } from '../runs/run-record.js';

/** `job` is what the stored trial's settings give now. */
export async function checkSameInputs(trial: StoredRun, job: Job): Promise<void> {
  const changed = !hasSameData(trial, job) ? 'data' : !(await hasSameModel(trial, job)) ? 'model' : undefined;
  if (!changed) return;
  const problem = `The ${changed} has changed since ${trial.dir} was trained, so the sweep's trials would not be comparable.`;
  const remedy = `Put the original ${changed} back, or start a new sweep in another \`out\` folder.`;
  throw new MnistTrainError('INVALID_RUN', `${problem} ${remedy}`);
}

function hasSameData({ record: { data, classes, options } }: StoredRun, { dataset }: Job): boolean {
  if (data.hash !== dataset.hash || !isDeepStrictEqual(classes, dataset.classes)) return false;
  if (options.data !== null) return true;
  // A loaded dataset has the hash of its source, however it was split or limited.
  const { train, valid } = dataset.splits;
  return isDeepStrictEqual(
    [data.samples.train, data.samples.valid, data.normalization.mean],
    [train.labels.length, valid.labels.length, dataset.normalization.mean],
  );
}

/** A built-in model stores no initial model, and cannot change. */
async function hasSameModel({ dir }: StoredRun, { model, dataset }: Job): Promise<boolean> {
  const stored = await readModel(join(dir, RUN_FILES.initialModel), '').catch(() => undefined);
  if (!stored) return true;
  const now = modelSaver(model, dataset)(model.weights);
  const weightsOf = ({ tensors }: SavedModel) =>
    Buffer.concat(Object.values(tensors).map(({ values }) => bytesOf(values)));
  const [before, after] = [stored, now].map(weightsOf);
  // Untrained weights may be drawn anew in each process.
  const hasSameWeights = model.expects?.isTrained ? before.equals(after) : before.length === after.length;
  return hasSameWeights && isDeepStrictEqual(layersOf(stored.topology), layersOf(now.topology));
}

/** Without the numbers in layers' names, which depend on what else tfjs has built in the process. */
function layersOf({ config }: Topology): unknown {
  return JSON.parse(JSON.stringify(config), (_, value) =>
    typeof value === 'string' ? value.replace(/\d+$/, '') : value,
  );
}
