// The job description that process 0 sends to the others, and the checks that their own job matches it.
import { isDeepStrictEqual } from 'node:util';
import type { Job } from '../backends/backend.js';
import { MnistTrainError } from '../core/errors.js';
import type { Dataset } from '../data/dataset.js';
import type { ResolvedOptions } from '../recipe/options.js';

/** These options may differ between machines. For paths, the contents are compared instead. */
const LOCAL_OPTIONS = ['out', 'gpus', 'data', 'validData', 'model'];

/** The job without its samples, which each process loads itself. */
export interface JobSpec extends Pick<Job, 'model' | 'recipe' | 'format'> {
  /** Values that were passed in memory are null. */
  options: Record<string, unknown>;
  data: Pick<Dataset, 'hash' | 'normalization' | 'classes' | 'spec'>;
}

export function jobSpecOf(given: ResolvedOptions, { model, recipe, format, dataset }: Job): JobSpec {
  const { hash, normalization, classes, spec } = dataset;
  const options = Object.entries(given).map(([key, value]) => [
    key,
    Object(value) === value && !Array.isArray(value) ? null : value,
  ]);
  return { options: Object.fromEntries(options), model, recipe, format, data: { hash, normalization, classes, spec } };
}

export function checkSameOptions(own: ResolvedOptions, { options: first }: JobSpec): void {
  const options: Record<string, unknown> = { ...own };
  const key = Object.keys({ ...options, ...first }).find(
    (key) => !LOCAL_OPTIONS.includes(key) && !isDeepStrictEqual(options[key], first[key]),
  );
  if (key === undefined) return;
  const [here, there] = [options[key], first[key]].map((value) => JSON.stringify(value) ?? 'not given');
  throw new MnistTrainError(
    'INVALID_OPTION',
    `\`${key}\` is ${here} in this process, but ${there} in process 0. Give every process the same options.`,
  );
}

export function checkSameJob({ model, dataset }: Job, jobSpec: JobSpec): void {
  if (dataset.hash !== jobSpec.data.hash) {
    throw new MnistTrainError(
      'INVALID_DATA',
      `Its data, ${dataset.name}, has different samples from process 0's. Copy the same data to every machine.`,
    );
  }
  const part = (['topology', 'weights'] as const).find((part) => !isDeepStrictEqual(model[part], jobSpec.model[part]));
  if (part) {
    const what = part === 'topology' ? 'layers' : 'starting weights';
    throw new MnistTrainError(
      'INVALID_MODEL',
      `Its model, ${model.name}, has different ${what} from process 0's. Copy the same model to every machine.`,
    );
  }
}
