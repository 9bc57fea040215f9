// Decides which samples a run trains on, validates on and tests on. Byte-identical images stay on one side of a split,
// or validation would reward memorization.

import { crc32 } from 'node:zlib';
import { refuseOption } from '../core/errors.js';
import { allRows } from '../core/math.js';
import { Purpose, permutation, streamKey } from '../core/random.js';
import { sizeOf } from '../core/shape.js';
import type { Split } from '../core/values.js';
import type { Choice, Samples, Selection, Source, SourceData } from './dataset.js';
import { listOf, quote, refuse } from './errors.js';
import { MAX_CLASSES } from './limits.js';
import type { DataOptions } from './settings.js';

const DEFAULT_VALID_SHARE = 0.1;
/** Of the holdout that is wanted. Fewer unlearnt samples than this cannot stand for it. */
const LEAST_UNLEARNT = 0.25;

/** A test split that is not needed for validation is scored once, at the end. */
export function selectSamples(data: SourceData, options: DataOptions, note: (text: string) => void): Selection {
  const { samples, published } = data;
  const { validData, validSplit, limitValid, seed } = options;
  const own = (['valid', 'test'] as const).filter((source) => samples[source].labels.length > 0);
  const standsIn = own[0] === 'test' || data.validatesOnTest === true;
  const samplerOf = (source: Source) => (published.includes(source) ? AS_PUBLISHED : STRATIFIED);
  const allOf = (source: Source): Int32Array => allRows(samples[source].labels.length);

  const mayHold = validData === undefined && limitValid !== 0;
  const mustHold = mayHold && (own.length === 0 || (standsIn && options.choosesByValidation === true));
  const share = validSplit ?? (mustHold ? DEFAULT_VALID_SHARE : undefined);
  const { rows, ids } = withoutCopies(data, own, share !== undefined, note);
  let splits: Selection['splits'] = { train: { source: 'train', rows } };
  const test = own.length > 0 ? { source: own[own.length - 1] } : undefined;
  if (validData !== undefined) splits = { ...splits, valid: { source: 'validData' }, test };
  else if (share === undefined) splits = { ...splits, valid: own[0] && { source: own[0] }, test: own[1] && test };
  else {
    const pool = { rows: rows ?? allOf('train'), labels: samples.train.labels, ids };
    const count = Math.max(1, Math.round(pool.rows.length * share));
    const unlearnt = withoutLearnt(pool, count, options.learntRows, note);
    const held = count < unlearnt.rows.length ? samplerOf('train').holdOut(unlearnt, count, seed) : unlearnt.rows;
    if (held.length === pool.rows.length) {
      const problem = `Holding out ${share} of ${pool.rows.length} samples leaves none to train on`;
      refuseOption(`${problem}. Lower \`validSplit\`, or add data.`);
    }
    const isHeld = idsAmong([held]);
    const rest = pool.rows.filter((row) => !isHeld(row));
    splits = { train: { source: 'train', rows: rest }, valid: { source: 'train', rows: held }, test };
    const reason = own.length === 0 ? 'There is no test split' : 'The run chooses by a score';
    const part =
      unlearnt === pool
        ? `a tenth is held out for validation, chosen by seed ${seed}`
        : 'samples that the model has not learnt are held out for validation';
    if (validSplit === undefined) note(`${reason}, so ${part}`);
  }

  for (const [split, choice] of Object.entries(splits) as [Split, Choice | undefined][]) {
    const limit = limitOf(split, options) ?? Infinity;
    if (!choice || limit >= (choice.rows ?? samples[choice.source].labels).length) continue;
    const pool = { rows: choice.rows ?? allOf(choice.source), labels: samples[choice.source].labels };
    choice.limited = samplerOf(choice.source).limit(pool, limit, seed);
  }
  return { splits, validatesOnTest: share === undefined && validData === undefined ? standsIn : undefined };
}

export function limitOf(split: Split, { limitTrain, limitValid, quick }: DataOptions): number | undefined {
  return { train: limitTrain, valid: limitValid, test: (quick && limitValid) || undefined }[split];
}

/** The pool itself if nothing was learnt, or nearly all. */
function withoutLearnt(pool: Pool, count: number, learnt: Int32Array | undefined, note: (text: string) => void): Pool {
  if (!learnt) return pool;
  const idOf = (row: number): number => pool.ids?.[row] ?? row;
  const isLearnt = idsAmong([learnt.map(idOf)]);
  const rows = pool.rows.filter((row) => !isLearnt(idOf(row)));
  if (rows.length >= LEAST_UNLEARNT * count) return { ...pool, rows };
  note(
    'The model has already learnt the held-out samples, which flatters the validation score. Give `validData` new samples',
  );
  return pool;
}

/** The training rows that are no copies of the data's `own` held-out images, if some are; and each row's image id. */
function withoutCopies(
  data: SourceData,
  own: readonly Source[],
  holdsOut: boolean,
  note: (text: string) => void,
): { rows?: Int32Array; ids?: Int32Array } {
  const { samples, published } = data;
  const isInDoubt = (source: Source): boolean =>
    samples[source].labels.length > 0 && !(published.includes('train') && published.includes(source));
  const [held, named] = [data.areCopiesSettled ? [] : own.filter(isInDoubt), isInDoubt('validData')];
  if (held.length === 0 && !named && !(holdsOut && isInDoubt('train'))) return {};
  const sets = [samples.train, samples.validData, ...held.map((source) => samples[source])];
  const [ids, namedIds, ...heldIds] = imageIds(sets, sizeOf(data));

  const isHeld = idsAmong(heldIds);
  const { labels } = samples.train;
  const learnable = new Set(labels.filter((_, row) => !isHeld(ids[row])));
  // A class of nothing but copies, as a class of blanks is, could not be learnt without them.
  const rows = allRows(ids.length).filter((row) => !isHeld(ids[row]) || !learnable.has(labels[row]));
  const copies = ids.length - rows.length;
  const heldName = held.map((source) => (source === 'test' ? 'test' : 'validation')).join(' or ');
  if (learnable.size === 0) {
    const heldCount = heldIds.reduce((sum, { length }) => sum + length, 0);
    const problem = `All ${ids.length} training images are copies of its ${heldCount} ${heldName} images, so no score would mean anything`;
    refuse(data.name, `${problem}. Give \`data\` the training file alone, or split the images anew.`);
  }
  if (copies > 0) note(`Training images that are copies of ${heldName} images are left out: ${copies}`);
  const spared = [...new Set(labels)]
    .filter((label) => !learnable.has(label))
    .map((label) => quote(data.classes[label]));
  if (spared.length > 0) {
    note(
      `These classes keep their copies of ${heldName} images, having no others, which flatters the score: ${listOf(spared)}`,
    );
  }
  const isTrained = idsAmong([rows.map((row) => ids[row])]);
  const seen = named ? namedIds.filter(isTrained).length : 0;
  if (seen > 0)
    note(`${seen} of the ${namedIds.length} validation images are also training images, which flatters the score`);
  return { rows: copies > 0 ? rows : undefined, ids };
}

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

/** For each sample of each set, a number that exactly its copies share. The numbers are below the total count of samples. */
export function imageIds(sets: readonly Samples[], imageBytes: number): Int32Array[] {
  const starts = sets.map((_, set) => sets.slice(0, set).reduce((sum, { labels }) => sum + labels.length, 0));
  const total = sets.reduce((sum, { labels }) => sum + labels.length, 0);
  const imageOf = (id: number): Uint8Array => {
    const set = starts.findLastIndex((start) => start <= id);
    return sets[set].pixels.subarray((id - starts[set]) * imageBytes, (id - starts[set] + 1) * imageBytes);
  };
  // Open addressing, since a Map of ten million entries would take more memory than their images.
  const table = new Int32Array(2 * total + 1).fill(-1);
  const checksums = new Uint32Array(total);
  const ids = new Int32Array(total);
  for (let id = 0; id < total; id++) {
    const image = imageOf(id);
    checksums[id] = crc32(image);
    const differs = (other: number): boolean =>
      checksums[other] !== checksums[id] || Buffer.compare(imageOf(other), image) !== 0;
    let slot = checksums[id] % table.length;
    while (table[slot] >= 0 && differs(table[slot])) slot = (slot + 1) % table.length;
    if (table[slot] < 0) table[slot] = id;
    ids[id] = table[slot];
  }
  return sets.map(({ labels }, set) => ids.subarray(starts[set], starts[set] + labels.length));
}

/** Returns a test of whether an id is in any of these lists. */
export function idsAmong(lists: readonly Int32Array[]): (id: number) => boolean {
  const most = lists.reduce((top, ids) => ids.reduce((high, id) => Math.max(high, id), top), 0);
  const present = new Uint8Array(most + 1);
  for (const ids of lists) for (const id of ids) present[id] = 1;
  return (id) => present[id] === 1;
}
