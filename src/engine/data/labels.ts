import { BadRows, inAll, quote, refuse } from './errors.js';
import { MAX_CLASSES } from './limits.js';

/** An exponent needs its sign here, so that a hexadecimal name such as 4e00 stays a name. */
const NUMBER = /^[+-]?\d+([.,]\d*)?(e[+-]\d+)?$/i;
const MISSING = /^(na|n\/a|#n\/a|nan|-?inf(inity)?|null|none|\?|-|#.+[!?])$/i;
const EMPTY = 'Its label is empty. Fill it in, or remove the sample.';
const NOT_ONE_HOT = 'It is not one-hot. Give each image one class: a number, or one 1 among zeros.';

export interface Labels {
  /** Each sample's index into `names`. In shared memory. */
  indices: Uint8Array;
  /** The labels as the data spells them, in order. */
  names: string[];
  /** Readable names for the same classes, if known. */
  titles?: string[];
  /** The name, if any, that the format uses for a sample without a label. */
  unlabelled?: string;
}

/** A label's canonical spelling: 7, 07, 7.0 and 7,0 are the same class. */
export function labelKey(name: string): string {
  const value = numberOf(name.replace(/[０-９]/g, (fullWidth) => fullWidth.normalize('NFKC')));
  return Number.isSafeInteger(value) ? String(value) : name.normalize('NFC');
}

/** Sorts numbers by value, then text in natural order. It ignores the locale, so every machine gives the same order. */
export function compareNames(a: string, b: string): number {
  const [first, second] = [a, b].map(numberOf);
  if (Number.isNaN(first) !== Number.isNaN(second)) return Number.isNaN(first) ? 1 : -1;
  const [left, right] = [a, b].map((name) => `${name.replace(/\d+/g, (digits) => digits.padStart(20, '0'))}\0${name}`);
  return first - second || Number(left > right) - Number(left < right);
}

function numberOf(name: string): number {
  return NUMBER.test(name) ? Number(name.replace(',', '.')) : Number.NaN;
}

interface FoundClass {
  index: number;
  name: string;
  /** The first row with this label. */
  row: number;
  samples: number;
  /** Whether the name comes from a folder or file name, and so cannot be a typo in one cell. */
  isDeclared: boolean;
}

export class LabelCollector {
  readonly #indices: Uint8Array;
  readonly #classes = new Map<string, FoundClass>();
  readonly #bad: BadRows;
  #filled = 0;

  /** `rowName` is the word for one sample in error messages. */
  constructor(
    private readonly where: string,
    private readonly rowName: string,
    count: number,
  ) {
    this.#indices = new Uint8Array(new SharedArrayBuffer(count));
    this.#bad = new BadRows(where, rowName);
  }

  /** The class is called `name`, or else by the label's canonical spelling. `label` is undefined for a bad one-hot row. */
  add(label: string | undefined, row: number, name?: string): void {
    if (!label) {
      const problem = label === '' ? EMPTY : NOT_ONE_HOT;
      this.#bad.add(row, problem, () => problem);
      return;
    }
    const key = labelKey(label);
    let known = this.#classes.get(key);
    if (!known) {
      if (this.#classes.size === MAX_CLASSES) {
        this.#refuse(row, `There are more than the limit of ${MAX_CLASSES} classes. Check that these are the labels.`);
      }
      known = { index: this.#classes.size, name: name ?? key, row, samples: 0, isDeclared: name !== undefined };
      this.#classes.set(key, known);
    }
    known.samples++;
    this.#indices[this.#filled++] = known.index;
  }

  finish(): Labels {
    this.#bad.check();
    const classes = [...this.#classes.values()].sort((a, b) => compareNames(a.name, b.name));
    this.#checkForTypos(classes);
    const places = classes.map((_, index) => classes.findIndex((entry) => entry.index === index));
    return { indices: renumber(this.#indices, places), names: classes.map(({ name }) => name) };
  }

  /** Among text labels, "na" may be a syllable. Among numbers it is a missing value, and a single word is a typo. */
  #checkForTypos(classes: FoundClass[]): void {
    const words = classes.filter(({ name, isDeclared }) => !isDeclared && !NUMBER.test(name));
    if (words.length === 0 || words.length === classes.length) return;
    const isLone = words.length === 1 && words[0].samples === 1 && this.#filled > 2 * classes.length;
    if (!isLone && !words.every(({ name }) => MISSING.test(name))) return;
    const [{ row, name }] = words;
    const count = words.reduce((sum, { samples }) => sum + samples, 0);
    const problem = `Its label is ${quote(name)}, but the other labels are numbers. Fix the label, or remove the sample.`;
    this.#refuse(row, problem + inAll(count, this.rowName));
  }

  #refuse(row: number, problem: string): never {
    refuse(`${this.where}, ${this.rowName} ${row}`, problem);
  }
}

/** Maps each index through `places`, in place. */
export function renumber(indices: Uint8Array, places: readonly number[]): Uint8Array {
  for (let i = 0; i < indices.length; i++) indices[i] = places[indices[i]];
  return indices;
}

/** Strips the leading words that all names share: label_cat and label_dog give cat and dog. */
export function withoutCommonStart(names: string[]): string[] {
  const start = /^[^_-]*[_-]/.exec(names[0])?.[0];
  if (!start || !names.every((name) => name.startsWith(start) && name !== start)) return names;
  return withoutCommonStart(names.map((name) => name.slice(start.length)));
}
