import { custom, numbers, real, text } from '../core/settings.js';
import type { DataSource } from './dataset.js';
import { MAX_SIDE } from './limits.js';

/** Answers to what the files themselves may leave open. */
export interface ReadingChoices {
  /** A CSV's label column: its name, its number counted from 1, `first` or `last`. */
  labelColumn?: string;
  /** Height and width: of flat rows that are not square, or to resize a folder's images to. */
  imageSize?: readonly number[];
  /** Which of several datasets in one folder to read, such as EMNIST's `letters`. */
  subset?: string;
}

export interface DataOptions extends ReadingChoices {
  /** What to train on in place of MNIST. */
  data?: DataSource;
  /** What to validate on. The test split of `data`, if it has one, is then scored once, at the end. */
  validData?: DataSource;
  /** The share of the training set to hold out for validation. The test split is then scored once, at the end. */
  validSplit?: number;
}

function source(help: string) {
  return custom<DataSource>(help, 'a path, or { pixels, labels, height, width }', (value) =>
    typeof value === 'string' ? value !== '' : typeof value === 'object' && value !== null && 'pixels' in value,
  );
}

export const READING_SETTINGS = {
  labelColumn: text("A CSV's label column, where that is unclear", "a column's name or number, first or last"),
  imageSize: numbers(
    'HEIGHT,WIDTH of rows that are not square, or to resize image files to',
    `HEIGHT,WIDTH, each a whole number from 1 to ${MAX_SIDE}`,
    (sides) => sides.length === 2 && sides.every((side) => Number.isInteger(side) && side >= 1 && side <= MAX_SIDE),
  ),
  subset: text("Which of a folder's datasets to read, such as EMNIST's letters", "a dataset's name"),
};

export const DATA_SETTINGS = {
  data: source('Your own data: IDX, CSV, .npz or a folder of images for each class (MNIST)'),
  validData: source('Data to validate on (the test split, or else a tenth held out)'),
  validSplit: real(
    'Validate on this share of the training set, and score the test split once',
    'above 0 and below 1',
    (share) => share > 0 && share < 1,
  ),
  ...READING_SETTINGS,
};
