// Two ways to take part of a split: for a limit, and for the validation samples that are held out of training.
import { Purpose, permutation, streamKey } from '../core/random.js';
import { MAX_CLASSES } from './limits.js';

/** Some rows of one split, in ascending order. `labels` and `ids` are by row. */
export interface Pool {
  rows: Int32Array;
  labels: Uint8Array;
  /** Copies of an image have the same. */
  ids?: Int32Array;
}

/** Both give rows in ascending order. `count` is less than the pool's size. */
export interface Sampler {
  limit(pool: Pool, count: number, seed: number): Int32Array;
  holdOut(pool: Pool, count: number, seed: number): Int32Array;
}

/** For well-known sets, which are shuffled already, and whose first samples others use too. */
export const AS_PUBLISHED: Sampler = {
  limit: ({ rows }, count) => rows.subarray(0, count),
  holdOut({ rows }, count, seed) {
    const lots = permutation(streamKey(seed, Purpose.holdOut, 0), rows.length);
    return rows.filter((_, place) => lots[place] < count);
  },
};

/** Each class keeps its share, however the files are sorted. */
export const STRATIFIED: Sampler = {
  limit(pool, count, seed) {
    const sizes = classSizes(pool);
    // A class that a limit left out could never be learnt.
    const firsts = sizes.map((size): number => (size > 0 ? 1 : 0));
    const kept = sumOf(firsts) <= count ? firsts : firsts.map(() => 0);
    const rest = sizes.map((size, label) => size - kept[label]);
    const room = apportion(rest, count - sumOf(kept)).map((quota, label) => quota + kept[label]);
    return shuffled(pool, streamKey(seed, Purpose.limit, 0))
      .filter((row) => room[pool.labels[row]]-- > 0)
      .sort();
  },

  /** It takes all copies of an image or none, and so may take more or fewer than `count`. */
  holdOut(pool, count, seed) {
    const { rows, labels, ids } = pool;
    const idOf = (row: number): number => ids?.[row] ?? row;
    const copies = new Int32Array(labels.length);
    for (const row of rows) copies[idOf(row)]++;
    const left = classSizes(pool);
    const room = apportion(left, count);
    const candidates = shuffled(pool, streamKey(seed, Purpose.holdOut, 0)).filter((row) => idOf(row) === row);
    const isHeld = new Uint8Array(labels.length);
    const leavesItsClass = (row: number): boolean => copies[row] < left[labels[row]];
    for (const row of candidates) {
      if (copies[row] >= 2 * room[labels[row]] || !leavesItsClass(row)) continue;
      isHeld[row] = 1;
      room[labels[row]] -= copies[row];
      left[labels[row]] -= copies[row];
    }
    if (!isHeld.includes(1)) isHeld[candidates.find(leavesItsClass) ?? candidates[0]] = 1;
    return rows.filter((row) => isHeld[idOf(row)] === 1);
  },
};

function classSizes({ rows, labels }: Pool): number[] {
  const sizes = new Array<number>(MAX_CLASSES).fill(0);
  for (const row of rows) sizes[labels[row]]++;
  return sizes;
}

/** Whole shares of `total`, in proportion to the sizes. The largest remainders are rounded up. */
function apportion(sizes: readonly number[], total: number): number[] {
  const all = sumOf(sizes);
  const shares = sizes.map((size) => Math.floor((size * total) / all));
  const remainderOf = (index: number): number => (sizes[index] * total) % all;
  const byRemainder = [...sizes.keys()].sort((a, b) => remainderOf(b) - remainderOf(a));
  for (const index of byRemainder.slice(0, total - sumOf(shares))) shares[index]++;
  return shares;
}

function shuffled({ rows }: Pool, key: number): Int32Array {
  return permutation(key, rows.length).map((place) => rows[place]);
}

function sumOf(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0);
}
