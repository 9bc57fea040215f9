// From resolved options to a job: the dataset, the starting model and the recipe.

import type { Job } from '../backends/backend.js';
import { BACKENDS } from '../backends/choose-backend.js';
import type { Dataset } from '../data/dataset.js';
import { type DatasetCache, loadDataset } from '../data/load-dataset.js';
import { isBuiltIn } from '../model/built-in.js';
import type { Model } from '../model/model.js';
import type { EngineOptions, ResolvedOptions } from '../recipe/options.js';
import { recipeOf } from '../recipe/recipe.js';
import { rulesOf } from '../runs/migrate.js';
import { startingModel } from './starting-model.js';

/** What a job takes from the sweep that it is part of. */
export interface JobContext {
  datasetCache?: DatasetCache;
  /** The run format of a stored sweep. */
  format?: number;
  /** Whether validation scores are used to choose among runs, or to steer this run. */
  choosesByValidation?: boolean;
}

/** Loads the data and the model. An option that is missing from `given` may be chosen to fit the data. */
export async function loadJob(
  options: ResolvedOptions,
  { datasetCache, format, choosesByValidation }: JobContext = {},
  given: EngineOptions = options,
): Promise<Job> {
  (await BACKENDS[options.backend === 'auto' ? 'cuda' : options.backend]()).warmUp?.();
  const rules = rulesOf(format);
  const dataOptions = { ...rules.readingDefaults(options), ...options, choosesByValidation };
  const datasetIn = async (channels?: number): Promise<Dataset> => {
    const loading = { channels, datasetCache, rules: rules.data };
    const dataset = await loadDataset(dataOptions, loading);
    const holdsOut = dataset.spec?.selection.splits.valid?.source === 'train';
    if (!holdsOut || typeof options.model !== 'string' || isBuiltIn(options.model)) return dataset;
    const { learntRows } = await import('../runs/stored-data.js');
    const learnt = await learntRows(options.model, dataset.hash, options, datasetCache);
    return learnt ? loadDataset({ ...dataOptions, learntRows: learnt }, loading) : dataset;
  };
  const { model, dataset } = await startingModel(options, datasetIn, rules.adaptsModel);
  const { chosen, notes } = rules.fit(given, options, dataset);
  const noted = { ...dataset, notes: [...dataset.notes, ...notes] };
  return { ...jobOf({ ...options, ...chosen }, noted, model, format), chosen };
}

export function jobOf(options: ResolvedOptions, dataset: Dataset, model: Model, format?: number): Job {
  return { model, dataset, recipe: recipeOf(options, dataset, model, rulesOf(format).weightTable), format };
}
