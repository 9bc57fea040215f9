import { type Given, setting } from '../core/settings.js';
import { isObject } from '../core/values.js';
import { type DataSource, isLoaded, type LoadedDataset } from './dataset.js';
import { MAX_SIDE } from './limits.js';

/** Options that resolve ambiguities in the data files. */
export const READING_SETTINGS = {
  labelColumn: setting.text({
    help: "A table's label column, if it cannot be inferred",
    allowed: "a column's name or number, first or last",
  }),
  imageSize: setting.numbers(
    {
      help: 'HEIGHT,WIDTH of flattened non-square images, or the size to resize image files to',
      allowed: `HEIGHT,WIDTH, each a whole number from 1 to ${MAX_SIDE}`,
    },
    (sides) => sides.length === 2 && sides.every((side) => Number.isInteger(side) && side >= 1 && side <= MAX_SIDE),
  ),
  subset: setting.text({
    help: "Which of a folder's datasets to read, such as EMNIST's letters",
    allowed: "a dataset's name",
  }),
};

export const DATA_SETTINGS = {
  data: source('Your own data: IDX, CSV, .npz, Parquet or a folder of images per class', 'MNIST'),
  validData: source('Data to validate on', 'the test split, or else a tenth held out'),
  validSplit: setting.real({
    help: 'Validate on this fraction of the training set, and score the test split once',
    above: 0,
    below: 1,
  }),
  color: setting.toggle({
    help: 'Train on RGB images instead of greyscale',
    otherwise: 'on if the data has colour, unless the model fixes the channels',
  }),
  ...READING_SETTINGS,
};

export type ReadingChoices = Given<typeof READING_SETTINGS>;

/** All the options that determine a run's samples. */
export interface DataOptions extends Given<typeof DATA_SETTINGS> {
  seed: number;
  limitTrain?: number;
  limitValid?: number;
  normalize?: readonly number[];
  /** If set, `limitValid` also applies to the test split. */
  quick?: boolean;
  /** Whether validation scores drive any decision, in which case the test split must not be used for validation. */
  choosesByValidation?: boolean;
  /** The training rows that the starting model was already trained on. A holdout avoids them. */
  learntRows?: Int32Array;
  /** Whether the dataset lists its picture files. A run does not, because its dataset is sent to every worker. */
  withFiles?: boolean;
}

function source(help: string, otherwise: string) {
  const isSource = (value: unknown): value is DataSource | LoadedDataset =>
    typeof value === 'string' ? value !== '' : isLoaded(value) || (isObject(value) && 'pixels' in value);
  return setting.custom({ help, otherwise, allowed: 'a path, or { pixels, labels, height, width }' }, isSource);
}
