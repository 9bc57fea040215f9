import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { MnistTrainError, refuseOption } from '../core/errors.js';
import { type Given, setting } from '../core/settings.js';
import type { SavedModel } from '../model/trained-model.js';
import { bestOf } from '../runs/checkpoint-writer.js';
import { modelFolder, readModel, readModelOrExport } from '../runs/model-files.js';
import { readCheckpoints } from '../runs/read-checkpoints.js';
import { isRunFolder, RUN_FILES } from '../runs/run-files.js';
import { readRun, relocateModel, type StoredRun } from '../runs/run-record.js';
import { modelDescription } from '../runs/schemas.js';

/** A run folder, its model/ folder or tfjs export, or the `model` that `train()` returns. */
export type ModelOrRun = string | SavedModel;

export const CHECKPOINT = setting.choice({
  help: "Use this checkpoint, not the run's final model",
  of: ['best', 'last'],
});
export const OPEN_SETTINGS = {
  checkpoint: CHECKPOINT,
  onWarning: setting.custom(
    { help: 'Called with a warning if a checkpoint is damaged or the run has no final model', allowed: 'a function' },
    (value): value is (message: string) => void => typeof value === 'function',
  ),
};

export interface OpenOptions extends Given<typeof OPEN_SETTINGS> {}

export async function openModel(
  source: ModelOrRun,
  { checkpoint, onWarning }: OpenOptions,
): Promise<{ model: SavedModel; run?: StoredRun }> {
  if (typeof source !== 'string') {
    if (!modelDescription.safeParse(source).success || !source.tensors) {
      refuseOption('Give the path of a run folder, or the model that train() returns.');
    }
    if (checkpoint) refuseOption('`checkpoint` needs a run folder, not a model.');
    return { model: source };
  }
  const folder = source === '' || isRunFolder(source) ? undefined : modelFolder(source);
  if (folder !== undefined) {
    if (checkpoint) refuseOption('`checkpoint` needs a run folder, not a model.');
    return { model: await readModelOrExport(folder) };
  }
  const run = readRun(source);
  return { run, model: relocateModel(run, await modelOf(run, { checkpoint, onWarning })) };
}

async function modelOf({ dir, record }: StoredRun, { checkpoint, onWarning }: OpenOptions): Promise<SavedModel> {
  const finalModel = () =>
    readModel(join(dir, RUN_FILES.model), "Restore it from a copy, or use `checkpoint: 'last'`.");
  if (!checkpoint && record.outcome.modelSaved) return finalModel();

  const { intact, damaged } = await readCheckpoints(dir, record.id);
  for (const { warning } of damaged) onWarning?.(warning);
  const chosen = checkpoint === 'best' ? bestOf(intact) : intact.at(-1);
  if (chosen) {
    if (!checkpoint) onWarning?.(`The run has no final model, so its checkpoint after step ${chosen.step} is used.`);
    return chosen.model;
  }
  if (!checkpoint && existsSync(join(dir, RUN_FILES.model))) return finalModel();
  const lack = checkpoint
    ? `no ${checkpoint === 'best' ? 'validated ' : ''}checkpoint. Leave out \`checkpoint\` to use its final model.`
    : 'neither a model nor a checkpoint. Let it train further, or resume it.';
  throw new MnistTrainError('INVALID_RUN', `The run in ${dir} has ${lack}`);
}
