import { checkGiven, type Given } from '../core/settings.js';
import type { LoadedDataset } from '../data/dataset.js';
import { loadDataset } from '../data/load-dataset.js';
import { DATA_SETTINGS } from '../data/settings.js';
import { RECIPE_SETTINGS, SIZE_SETTINGS } from '../recipe/options.js';

const { limitTrain, limitValid } = SIZE_SETTINGS;
const { seed, normalize } = RECIPE_SETTINGS;
const SETTINGS = { ...DATA_SETTINGS, limitTrain, limitValid, seed, normalize };

export interface DatasetOptions extends Given<typeof SETTINGS> {}

export async function loadOwnDataset(given: DatasetOptions | string): Promise<LoadedDataset> {
  const options = checkGiven(SETTINGS, typeof given === 'string' ? { data: given } : given);
  const {
    intensity: _intensity,
    rows: _rows,
    spec: _spec,
    ...dataset
  } = await loadDataset({ seed: seed.default, ...options });
  return dataset;
}
