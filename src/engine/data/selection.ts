// Decides which samples a run trains on, validates on and scores at its end.
import { allRows } from '../core/arithmetic.js';
import { refuseOption } from '../core/errors.js';
import { sizeOf } from '../core/shape.js';
import type { Split } from '../core/values.js';
import { idsAmong, imageIds } from './copies.js';
import type { Choice, Selection, Source, SourceData } from './dataset.js';
import { listOf, quote, refuse } from './refuse.js';
import { AS_PUBLISHED, type Pool, STRATIFIED } from './sampling.js';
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
