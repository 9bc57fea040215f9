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
/** As a fraction of the wanted holdout size. With fewer unseen samples than this, the holdout uses seen samples too. */
const MIN_UNSEEN_FRACTION = 0.25;

/** A test split that is not needed for validation is scored once, at the end. */
export function selectSamples(data: SourceData, options: DataOptions, note: (text: string) => void): Selection {
  const { samples, published } = data;
  const { validData, validSplit, limitValid, seed } = options;
  const own = (['valid', 'test'] as const).filter((source) => samples[source].labels.length > 0);
  const validatesOnTestSplit = own[0] === 'test' || data.validatesOnTest === true;
  const samplerOf = (source: Source) => (published.includes(source) ? AS_PUBLISHED : STRATIFIED);
  const allOf = (source: Source): Int32Array => allRows(samples[source].labels.length);

  const mayHoldOut = validData === undefined && limitValid !== 0;
  const mustHoldOut =
    mayHoldOut && (own.length === 0 || (validatesOnTestSplit && options.choosesByValidation === true));
  const share = validSplit ?? (mustHoldOut ? DEFAULT_VALID_SHARE : undefined);
  const { rows, ids } = withoutCopies(data, own, share !== undefined, note);
  let splits: Selection['splits'] = { train: { source: 'train', rows } };
  const test = own.length > 0 ? { source: own[own.length - 1] } : undefined;
  if (validData !== undefined) splits = { ...splits, valid: { source: 'validData' }, test };
  else if (share === undefined) splits = { ...splits, valid: own[0] && { source: own[0] }, test: own[1] && test };
  else {
    const pool = { rows: rows ?? allOf('train'), labels: samples.train.labels, ids };
    const count = Math.max(1, Math.round(pool.rows.length * share));
    const unseen = withoutSeen(pool, count, options.learntRows, note);
    const heldOut = count < unseen.rows.length ? samplerOf('train').holdOut(unseen, count, seed) : unseen.rows;
    if (heldOut.length === pool.rows.length) {
      const problem = `Holding out ${share} of ${pool.rows.length} samples leaves none to train on`;
      refuseOption(`${problem}. Lower \`validSplit\`, or add data.`);
    }
    const isHeldOut = idsAmong([heldOut]);
    const rest = pool.rows.filter((row) => !isHeldOut(row));
    splits = { train: { source: 'train', rows: rest }, valid: { source: 'train', rows: heldOut }, test };
    const reason = own.length === 0 ? 'There is no test split' : 'The run makes decisions from validation scores';
    const part =
      unseen === pool
        ? `a tenth is held out for validation, chosen by seed ${seed}`
        : 'samples that the model was not trained on are held out for validation';
    if (validSplit === undefined) note(`${reason}, so ${part}`);
  }

  for (const [split, choice] of Object.entries(splits) as [Split, Choice | undefined][]) {
    const limit = limitOf(split, options) ?? Infinity;
    if (!choice || limit >= (choice.rows ?? samples[choice.source].labels).length) continue;
    const pool = { rows: choice.rows ?? allOf(choice.source), labels: samples[choice.source].labels };
    choice.limited = samplerOf(choice.source).limit(pool, limit, seed);
  }
  return { splits, validatesOnTest: share === undefined && validData === undefined ? validatesOnTestSplit : undefined };
}

export function limitOf(split: Split, { limitTrain, limitValid, quick }: DataOptions): number | undefined {
  return { train: limitTrain, valid: limitValid, test: (quick && limitValid) || undefined }[split];
}

/** Removes the samples that the starting model was trained on. Returns `pool` itself if there are none, or too few others. */
function withoutSeen(pool: Pool, count: number, seenRows: Int32Array | undefined, note: (text: string) => void): Pool {
  if (!seenRows) return pool;
  const idOf = (row: number): number => pool.ids?.[row] ?? row;
  const isSeen = idsAmong([seenRows.map(idOf)]);
  const rows = pool.rows.filter((row) => !isSeen(idOf(row)));
  if (rows.length >= MIN_UNSEEN_FRACTION * count) return { ...pool, rows };
  note(
    'The model was already trained on the held-out samples, which inflates the validation score. Give `validData` new samples',
  );
  return pool;
}

/** The training rows that do not duplicate the data's `own` held-out images (absent if none do), and each row's image id. */
function withoutCopies(
  data: SourceData,
  own: readonly Source[],
  holdsOut: boolean,
  note: (text: string) => void,
): { rows?: Int32Array; ids?: Int32Array } {
  const { samples, published } = data;
  const mayHaveCopies = (source: Source): boolean =>
    samples[source].labels.length > 0 && !(published.includes('train') && published.includes(source));
  const [heldOutSplits, named] = [data.areCopiesSettled ? [] : own.filter(mayHaveCopies), mayHaveCopies('validData')];
  if (heldOutSplits.length === 0 && !named && !(holdsOut && mayHaveCopies('train'))) return {};
  const sets = [samples.train, samples.validData, ...heldOutSplits.map((source) => samples[source])];
  const [ids, namedIds, ...heldIds] = imageIds(sets, sizeOf(data));

  const isHeldOut = idsAmong(heldIds);
  const { labels } = samples.train;
  const learnable = new Set(labels.filter((_, row) => !isHeldOut(ids[row])));
  // A class that has only duplicates, such as a class of blank images, keeps them. Otherwise it could not be learned.
  const rows = allRows(ids.length).filter((row) => !isHeldOut(ids[row]) || !learnable.has(labels[row]));
  const copies = ids.length - rows.length;
  const heldName = heldOutSplits.map((source) => (source === 'test' ? 'test' : 'validation')).join(' or ');
  if (learnable.size === 0) {
    const heldCount = heldIds.reduce((sum, { length }) => sum + length, 0);
    const problem = `All ${ids.length} training images are copies of its ${heldCount} ${heldName} images, so scores would be meaningless`;
    refuse(data.name, `${problem}. Give \`data\` the training file alone, or split the images again without overlap.`);
  }
  if (copies > 0) note(`Training images that are copies of ${heldName} images are left out: ${copies}`);
  const spared = [...new Set(labels)]
    .filter((label) => !learnable.has(label))
    .map((label) => quote(data.classes[label]));
  if (spared.length > 0) {
    note(
      `These classes have only copies of ${heldName} images and keep them for training, which inflates the score: ${listOf(spared)}`,
    );
  }
  const isTrained = idsAmong([rows.map((row) => ids[row])]);
  const seen = named ? namedIds.filter(isTrained).length : 0;
  if (seen > 0)
    note(`${seen} of the ${namedIds.length} validation images are also training images, which inflates the score`);
  return { rows: copies > 0 ? rows : undefined, ids };
}

/** Some rows of one split, in ascending order. `labels` and `ids` are indexed by row. */
export interface Pool {
  rows: Int32Array;
  labels: Uint8Array;
  /** Identical images have the same id. */
  ids?: Int32Array;
}

/** Both methods return rows in ascending order. `count` is less than the pool's size. */
export interface Sampler {
  limit(pool: Pool, count: number, seed: number): Int32Array;
  holdOut(pool: Pool, count: number, seed: number): Int32Array;
}

/** For well-known datasets, which are already shuffled. A limit takes the first samples, as other tools do. */
const AS_PUBLISHED: Sampler = {
  limit: ({ rows }, count) => rows.subarray(0, count),
  holdOut({ rows }, count, seed) {
    const ranks = permutation(streamKey(seed, Purpose.holdOut, 0), rows.length);
    return rows.filter((_, place) => ranks[place] < count);
  },
};

/** Keeps the class proportions, however the files are sorted. */
export const STRATIFIED: Sampler = {
  limit(pool, count, seed) {
    const sizes = classSizes(pool);
    // Keep at least one sample of each class, or that class could never be learned.
    const firsts = sizes.map((size): number => (size > 0 ? 1 : 0));
    const kept = sumOf(firsts) <= count ? firsts : firsts.map(() => 0);
    const rest = sizes.map((size, label) => size - kept[label]);
    const quotas = apportion(rest, count - sumOf(kept)).map((quota, label) => quota + kept[label]);
    return shuffled(pool, streamKey(seed, Purpose.limit, 0))
      .filter((row) => quotas[pool.labels[row]]-- > 0)
      .sort();
  },

  /** Takes all duplicates of an image or none, so the result may have more or fewer than `count` rows. */
  holdOut(pool, count, seed) {
    const { rows, labels, ids } = pool;
    const idOf = (row: number): number => ids?.[row] ?? row;
    const copies = new Int32Array(labels.length);
    for (const row of rows) copies[idOf(row)]++;
    const left = classSizes(pool);
    const quotas = apportion(left, count);
    const candidates = shuffled(pool, streamKey(seed, Purpose.holdOut, 0)).filter((row) => idOf(row) === row);
    const isHeldOut = new Uint8Array(labels.length);
    const leavesItsClass = (row: number): boolean => copies[row] < left[labels[row]];
    for (const row of candidates) {
      if (copies[row] >= 2 * quotas[labels[row]] || !leavesItsClass(row)) continue;
      isHeldOut[row] = 1;
      quotas[labels[row]] -= copies[row];
      left[labels[row]] -= copies[row];
    }
    if (!isHeldOut.includes(1)) isHeldOut[candidates.find(leavesItsClass) ?? candidates[0]] = 1;
    return rows.filter((row) => isHeldOut[idOf(row)] === 1);
  },
};

function classSizes({ rows, labels }: Pool): number[] {
  const sizes = new Array<number>(MAX_CLASSES).fill(0);
  for (const row of rows) sizes[labels[row]]++;
  return sizes;
}

/** Divides `total` into integers in proportion to `sizes`, by the largest remainder method. */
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

/** An id for each sample of each set. Only identical images share an id. Ids are below the total number of samples. */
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
