// Without column names, the label is the first or the last column. The opposite end is then a corner pixel, whose values
// resemble those of the neighbouring pixel. A label's do not. In unclear cases the user must choose.
import { refuse } from '../errors.js';
import { numberIn } from '../formats/csv/cells.js';

/** A column that has the same value in this fraction of its rows is a background pixel. */
const BACKGROUND_SHARE = 0.85;

/** With fewer rows than this, unique values could still be labels. */
const MIN_EVIDENCE = 11;

interface Profile {
  distinct: number;
  /** The most common value, and the fraction of rows that have it. */
  usual: string;
  usualShare: number;
  isText: boolean;
  hasFractions: boolean;
}

/** Whether a column has unique values in enough rows to rule out labels. */
export function isSurelyIndex(sample: string[][], column: number): boolean {
  return sample.length >= MIN_EVIDENCE && isIndex(sample, column);
}

export function isIndex(sample: string[][], column: number): boolean {
  const { distinct, hasFractions } = profile(sample, column);
  return distinct === sample.length && !hasFractions;
}

/** Throws if the header puts the labels at one end of `columns` but the rows clearly have them at the other. */
export function checkNamedEnd(where: string, sample: string[][], columns: number[], label: number): void {
  const ends = endsOf(sample, columns);
  const [named, other] = ends[0].column === label ? ends : ends.toReversed();
  if (sample.length < MIN_EVIDENCE || named.column !== label || other.isPixel) return;
  if (!named.isPixel || named.usualShare < BACKGROUND_SHARE || other.usualShare >= BACKGROUND_SHARE) return;
  const doubt = `the header says column ${label + 1}, but that column looks like pixels, and column ${other.column + 1} looks like labels`;
  refuse(where, `The label column is ambiguous: ${doubt}. Fix the header, or give \`labelColumn\`.`);
}

/** Whether both end columns of `pixels` look like pixels, and the adjacent column `beside` does not. */
export function isFieldBeside(sample: string[][], pixels: number[], beside: number): boolean {
  const withField = beside < pixels[0] ? [beside, ...pixels] : [beside, ...pixels.toReversed()];
  const [field] = endsOf(sample, withField);
  return endsOf(sample, pixels).every(({ isPixel }) => isPixel) && !field.isPixel;
}

/** The first or the last of `columns`, whichever holds the labels. */
export function labelEnd(where: string, sample: string[][], columns: number[]): number {
  const [first, last] = endsOf(sample, columns);
  if (first.isText !== last.isText) return first.isText ? first.column : last.column;
  if (first.isPixel !== last.isPixel) return first.isPixel ? last.column : first.column;
  const doubt =
    first.distinct === 1 && last.distinct === 1
      ? 'Neither varies, so there is only one class'
      : 'Either could hold the labels';
  refuse(
    where,
    `The label column is ambiguous: it is the first or the last. ${doubt}. Give \`labelColumn: 'first'\` or last.`,
  );
}

function endsOf(sample: string[][], columns: number[]) {
  return [columns, columns.toReversed()].map(([column, beside = column]) => {
    const own = profile(sample, column);
    const isPixel = !own.isText && (own.hasFractions || areAlike(own, profile(sample, beside)));
    return { ...own, column, isPixel };
  });
}

function areAlike(a: Profile, b: Profile): boolean {
  const [isFlat, isOtherFlat] = [a, b].map(({ usualShare }) => usualShare >= BACKGROUND_SHARE);
  if (isFlat && isOtherFlat) return a.usual === b.usual;
  const variety = Math.min(a.distinct, b.distinct) / Math.max(a.distinct, b.distinct);
  return variety >= 0.5 && Math.abs(a.usualShare - b.usualShare) <= 0.2;
}

function profile(sample: string[][], column: number): Profile {
  const counts = new Map<string, number>();
  const values = sample.map((cells) => {
    const value = numberIn(cells[column]);
    const key = Number.isNaN(value) ? cells[column] : String(value);
    counts.set(key, (counts.get(key) ?? 0) + 1);
    return value;
  });
  const [usual, times] = [...counts].sort((a, b) => b[1] - a[1])[0] ?? ['', 0];
  return {
    distinct: counts.size,
    usual,
    usualShare: times / sample.length,
    isText: values.filter(Number.isNaN).length > sample.length / 2,
    hasFractions: values.some((value) => value % 1 > 0),
  };
}
