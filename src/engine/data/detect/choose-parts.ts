// Picks one dataset among the files that were found, and pairs its images with their labels, split by split.
import type { Split } from '../../core/values.js';
import { listOf, quote, refuse, stateIn } from '../errors.js';
import type { Part, ReadRequest, SplitReaders } from '../formats/format.js';
import { shortName } from '../inputs/input.js';
import { type FoundPart, readSplit } from '../read-split.js';
import { datasetOf, isRelated, isShard, SPLITS, splitInName, splitOf, wordsOf } from './file-names.js';

export function chooseParts(
  path: string,
  found: FoundPart[],
  subset: string | undefined,
  { note, infer }: Pick<ReadRequest, 'note' | 'infer'>,
): SplitReaders {
  const files = infer('files', () => filesBySplit(path, found, subset, note));
  const readers = Object.entries(files).map(([split, paths]) => {
    const parts = paths.flatMap((wanted) => found.filter(({ input }) => shortName(input) === wanted));
    return [split, (request: ReadRequest) => readSplit(parts, request)];
  });
  return Object.fromEntries(readers);
}

function filesBySplit(path: string, found: FoundPart[], subset: string | undefined, note: ReadRequest['note']) {
  const dataset = withRelatives(chooseDataset(path, found, subset), found, note);
  const files: Partial<Record<Split, string[]>> = {};
  const used = new Set<FoundPart>();
  for (const split of SPLITS) {
    const parts = (['images', 'labels'] as const).flatMap((role) => inSplit(dataset, split, role));
    for (const part of parts) used.add(part);
    // A text file that is named like labels may only list the class names, so it needs no images.
    const orphan = parts.find(({ input, format }) => splitOf(input) && format !== 'csv');
    if (parts.some(({ holds }) => holds === 'images'))
      files[split] = [...new Set(parts.map(({ input }) => shortName(input)))];
    else if (orphan) refuse(orphan.input.where, 'These labels have no images beside them. Add the missing file.');
  }
  const others = (subset === undefined ? found : dataset).filter((part) => part.holds === 'images' && !used.has(part));
  if (others.length > 0) note(`Not read: ${listOf(others.map(({ input }) => shortName(input)))}`);
  return files;
}

/** Files without a split in their name are training data, unless other files are named as the training split. */
function inSplit(parts: FoundPart[], split: Split, role: Part['holds']): FoundPart[] {
  const inRole = parts.filter(({ holds }) => holds === role);
  const named = inRole.filter(({ input }) => splitOf(input) === split);
  if (named.length > 0 || split !== 'train') return named;
  const unnamed = parts.filter(({ input }) => !splitOf(input));
  const hasTraining = parts.some(({ input, holds }) => holds === 'images' && splitOf(input) === 'train');
  const areSuperseded = hasTraining && unnamed.some(({ holds }) => holds === 'images');
  return areSuperseded ? [] : unnamed.filter(({ holds }) => holds === role);
}

function chooseDataset(path: string, found: FoundPart[], subset?: string): FoundPart[] {
  const idsOf = (parts: FoundPart[]): string[] => [...new Set(parts.map(idOf))];
  const images = found.filter(({ holds }) => holds === 'images');
  if (images.length === 0) refuse(path, 'It holds labels but no images. Give the folder that has both.');
  const all = idsOf(images);
  let ids = idsOf(leading(found));
  const files = found.filter(({ holds, format }) => holds === 'images' || format !== 'csv');
  if (subset !== undefined && files.some(({ input }) => input.names.join() !== files[0].input.names.join())) {
    const words = wordsOf(subset).filter((word) => !splitInName(word));
    const matches = (id: string): boolean => words.every((word) => wordsOf(id).includes(word));
    // "mnist" names the folder mnist before it names fashion-mnist.
    const exact = all.filter((id) => `/${id}/`.includes(`/${subset.toLowerCase()}/`));
    ids = exact.length > 0 ? exact : all.filter(matches);
    const shards = images.filter(({ input }) => isShard(input) && shortName(input).includes(subset));
    if (ids.length === 0 && shards.length > 0) return shards;
    if (ids.length === 0)
      refuse(path, `It holds no dataset called ${quote(subset)}. Give \`subset\` one of ${listOf(all, 20)}.`);
  }
  if (ids.length > 1)
    refuse(
      path,
      `It holds several datasets. Choose one with \`subset\`: ${listOf(ids, 20)}. If the files belong together, ${stateIn("each split's files")}.`,
    );
  return found.filter((part) => idOf(part) === ids[0]);
}

/** Adds the remaining splits and label files of a dataset whose files are not named consistently. */
function withRelatives(own: FoundPart[], found: FoundPart[], note: (text: string) => void): FoundPart[] {
  const dataset = [...own];
  const taken = new Set(leading(found).map(idOf));
  const unclaimed = found.filter((part) => !taken.has(idOf(part)));
  const [first] = own.filter(({ holds }) => holds === 'images');
  for (const split of SPLITS) {
    if (split !== 'train' && inSplit(dataset, split, 'images').length === 0) {
      const alike = inSplit(unclaimed, split, 'images').filter(({ format }) => format === first.format);
      const relatives = relativesOf(first, alike);
      if (relatives.length > 0) note(`${shortName(relatives[0].input)} is used as the ${split} split`);
      dataset.push(...relatives);
    }
    const [images] = inSplit(dataset, split, 'images');
    if (images && inSplit(dataset, split, 'labels').length === 0) {
      dataset.push(...relativesOf(images, inSplit(unclaimed, split, 'labels')));
    }
  }
  return dataset;
}

/** The parts that are named as companions of the given file. Empty if the choice is ambiguous. */
function relativesOf({ input: own }: FoundPart, parts: FoundPart[]): FoundPart[] {
  const related = parts.filter(({ input }) => isRelated(own.names, input.names));
  const namesakes = related.filter(({ input }) => String(datasetOf(input)) === String(datasetOf(own)));
  const best = namesakes.length > 0 ? namesakes : related;
  return new Set(best.map(idOf)).size === 1 ? best : [];
}

/** The image files that identify a dataset: the training images, else those without a split name, else all. */
function leading(found: FoundPart[]): FoundPart[] {
  const images = found.filter(({ holds }) => holds === 'images');
  const bySplit = (['train', undefined] as const).map((split) =>
    images.filter(({ input }) => splitOf(input) === split),
  );
  return bySplit.find(({ length }) => length > 0) ?? images;
}

function idOf({ input, format }: FoundPart): string {
  return [...datasetOf(input), format].join('/');
}
