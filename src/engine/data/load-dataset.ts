import type { ResolvedOptions } from '../options.js';
import { type Dataset, sliceSamples } from './dataset.js';
import { holdOut } from './hold-out.js';
import { loadMnist } from './mnist.js';

/** The data exactly as a run with these options sees it: split, limited and with its normalization. */
export async function loadDataset(options: ResolvedOptions): Promise<Dataset> {
  const dataset = await loadMnist();
  const { validSplit, seed, limitTrain, limitValid, normalize } = options;
  const { train, valid, test } =
    validSplit === undefined
      ? dataset.splits
      : { ...holdOut(dataset.splits.train, validSplit, seed), test: dataset.splits.valid };
  return {
    ...dataset,
    normalization: normalize ? { mean: normalize[0], std: normalize[1] } : dataset.normalization,
    splits: { train: sliceSamples(train, 0, limitTrain), valid: sliceSamples(valid, 0, limitValid), test },
  };
}
