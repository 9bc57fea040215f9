// `mlp` and `resnet` were paths before they were built in, and a program that names its own saved model so must still get it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ifPossible } from '../core/errors.js';
import { type ModelSource, SAVED_MODEL_FILES } from '../model/source.js';
import { readRun } from '../runs/run-record.js';

/** The saved model that `source` names, unless that is just an earlier run of the built-in one. */
export function shadowingModel(source: ModelSource): { model: string; warning: string } | undefined {
  if (source !== 'mlp' && source !== 'resnet') return undefined;
  const isSaved = SAVED_MODEL_FILES.some((file) => existsSync(join(source, file)));
  if (!isSaved || ifPossible(() => readRun(source).record.options.model) === source) return undefined;
  const model = `./${source}`;
  return { model, warning: `${model} holds a saved model, which is used. Rename it to get the built-in ${source}.` };
}
