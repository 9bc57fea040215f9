// Compatibility with earlier releases. Stored JSON is migrated as it is read, and a stored run or sweep keeps its
// format's rules for selecting samples and for training.

import { isObject } from '../core/values.js';
import type { LabelledSamples } from '../data/labelled-samples.js';
import { labelKey, renumber } from '../data/labels.js';
import { DATA_RULES, type DataRules } from '../data/rules.js';
import { selectSamples } from '../data/selection.js';
import { byLabel, type WeightTable } from '../recipe/class-weights.js';
import { fitToData } from '../recipe/fit-to-data.js';
import type { EngineOptions } from '../recipe/options.js';
import { RUN_FORMAT } from './run-files.js';

interface RunRules {
  data: DataRules;
  weightTable: WeightTable;
  fit: typeof fitToData;
  /** Whether a user's model gets the changes of model/adapt.ts. */
  adaptsModel: boolean;
  /** Defaults that decide how the data is read. */
  readingDefaults(options: EngineOptions): EngineOptions;
}

const CURRENT: RunRules = {
  data: DATA_RULES,
  weightTable: byLabel,
  fit: fitToData,
  adaptsModel: true,
  readingDefaults: () => ({}),
};

/** Format 1 used neither a table's split column nor tables beside class folders, and accepted any folder as a class. */
const FIRST_ANSWERS = {
  'split by column': false,
  'label tables': { names: [], besideFolders: true },
  'doubt folders named as splits': false,
};

/** `classes` are the stored run's class names. */
export function rulesOf(format = RUN_FORMAT, classes: readonly string[] = []): RunRules {
  if (format > 1) return CURRENT;
  return {
    data: {
      doubt: () => undefined,
      answers: { ...FIRST_ANSWERS, validData: FIRST_ANSWERS },
      scalesSplitsApart: true,
      labelled: (samples) => withFirstLetterLabels(samples, classes),
      // Format 1: limits took the first samples, duplicates were not detected, and the test split served for validation
      // even when a plugin or sweep chose by the score.
      select: (data, options, note) =>
        selectSamples(
          { ...data, published: ['train', 'valid', 'test', 'validData'] },
          { ...options, quick: false, choosesByValidation: false, learntRows: undefined },
          note,
        ),
    },
    // Each term of the smoothed loss had the weight of its own class.
    weightTable: (weights) => weights.flatMap(() => weights),
    fit: () => ({ chosen: {}, notes: [] }),
    adaptsModel: false,
    readingDefaults: ({ data }) => (typeof data === 'string' ? { color: false } : {}),
  };
}

/** Text labels in a one-axis NumPy array were read as their first letter, repeated to the array's width. */
function withFirstLetterLabels(samples: LabelledSamples, classes: readonly string[]): LabelledSamples {
  const { names, indices } = samples.labels;
  const width = Math.max(0, ...classes.map((name) => [...name].length));
  const misread = names.map((name) => labelKey([...name][0].repeat(width)));
  const areClasses = (list: string[]): boolean => list.every((name) => classes.includes(name));
  if (areClasses(names) || !areClasses(misread)) return samples;
  const own = classes.filter((name) => misread.includes(name));
  const places = misread.map((name) => own.indexOf(name));
  return { ...samples, labels: { indices: renumber(indices, places), names: own } };
}

/** Runs from before colour support store neither `color` nor `channels`. */
export function migrateRunRecord(record: unknown): unknown {
  if (!isObject(record)) return record;
  return {
    ...record,
    options: withMissing(record.options, { color: false }),
    data: withMissing(record.data, { channels: 1 }),
    outcome: withMissing(record.outcome, { pluginSeconds: [] }),
  };
}

/** A model's `intensity` was called `shades`, and its `polarity` was called `ground`. */
export function migrateModel<Description>(description: Description): Description {
  const model = renamed(withMissing(description, { channels: 1 }), 'shades', 'intensity');
  return isObject(model) && model.intensity
    ? { ...model, intensity: renamed(model.intensity, 'ground', 'polarity') }
    : model;
}

/** Plugin states were once plain JSON, with no typed arrays or infinite numbers. */
export function migrateCheckpoint(state: unknown): unknown {
  if (!isObject(state)) return state;
  return {
    pluginArrays: [],
    pluginNumbers: [],
    ...state,
    model: migrateModel(state.model),
    cursor: renamed(state.cursor, 'tally', 'stats'),
  };
}

function renamed<Stored>(stored: Stored, from: string, to: string): Stored {
  if (!isObject(stored) || !(from in stored)) return stored;
  const { [from]: value, ...rest } = stored;
  return { ...rest, [to]: value } as Stored;
}

/** Anything that is not an object is left for the schema to refuse. */
function withMissing<Stored>(stored: Stored, defaults: object): Stored {
  return isObject(stored) && !Array.isArray(stored) ? { ...defaults, ...stored } : stored;
}
