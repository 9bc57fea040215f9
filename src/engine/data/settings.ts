import { type Given, setting } from '../core/settings.js';
import { isObject } from '../core/values.js';
import { type DataSource, isLoaded, type LoadedDataset } from './dataset.js';
import { MAX_SIDE } from './limits.js';

/** Answers to what the files themselves may leave open. */
export const READING_SETTINGS = {
  labelColumn: setting.text({
    help: "A table's label column, where that is unclear",
    allowed: "a column's name or number, first or last",
  }),
  imageSize: setting.numbers(
    {
      help: 'HEIGHT,WIDTH of rows that are not square, or to resize image files to',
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
  data: source('Your own data: IDX, CSV, .npz, Parquet or a folder of images for each class', 'MNIST'),
  validData: source('Data to validate on', 'the test split, or else a tenth held out'),
  validSplit: setting.real({
    help: 'Validate on this share of the training set, and score the test split once',
    above: 0,
    below: 1,
  }),
  color: setting.toggle({
    help: 'Keep red, green and blue, rather than turn colour grey',
    otherwise: 'where the data has colour, or as the model takes it',
  }),
  ...READING_SETTINGS,
};

export type ReadingChoices = Given<typeof READING_SETTINGS>;

/** All of a run's options that decide its samples. */
export interface DataOptions extends Given<typeof DATA_SETTINGS> {
  seed: number;
  limitTrain?: number;
  limitValid?: number;
  normalize?: readonly number[];
  /** With it, `limitValid` also holds for the test split. */
  quick?: boolean;
  /** Whether validation scores decide anything, so that the test split must not stand in for validation. */
  choosesByValidation?: boolean;
  /** Rows of the training split that the starting model has learnt already. A holdout avoids them. */
  learntRows?: Int32Array;
}

function source(help: string, otherwise: string) {
  const isSource = (value: unknown): value is DataSource | LoadedDataset =>
    typeof value === 'string' ? value !== '' : isLoaded(value) || (isObject(value) && 'pixels' in value);
  return setting.custom({ help, otherwise, allowed: 'a path, or { pixels, labels, height, width }' }, isSource);
}
