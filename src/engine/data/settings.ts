import { real } from '../settings.js';

export interface DataOptions {
  /** The share of the training set to hold out for validation. The test split is then scored once, at the end. */
  validSplit?: number;
}

export const DATA_SETTINGS = {
  validSplit: real(
    'Validate on this share of the training set, and score the test split once',
    'above 0 and below 1',
    (share) => share > 0 && share < 1,
  ),
};
