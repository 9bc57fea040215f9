// Reads the files of one split, and gives its images their labels. EMNIST's IDX and CSV files store each image transposed,
// and only their names distinguish them from MNIST's.

import { createHash } from 'node:crypto';
import type { Images } from '../images/image.js';
import { isShard, roleInName, shardsOf } from './detect/file-names.js';
import { refuse } from './errors.js';
import {
  type Contents,
  type Ids,
  type Part,
  type ReadRequest,
  requestFor,
  type SplitContents,
} from './formats/format.js';
import { type Input, shortName } from './inputs/input.js';
import { countOf, joinInOrder } from './join-contents.js';
import { compareNames, type Labels } from './labels.js';

export interface FoundPart extends Part {
  input: Input;
  format: string;
}

export async function readSplit(parts: FoundPart[], request: ReadRequest): Promise<SplitContents> {
  const imageParts = parts.filter(({ holds }) => holds === 'images');
  const labelParts = request.isToPredict ? [] : parts.filter(({ holds }) => holds === 'labels');
  const noteOn = (part: FoundPart) => requestFor(part.input, request).note;
  const read = (part: FoundPart, more: Partial<ReadRequest>): Promise<Contents> =>
    part.read({ ...requestFor(part.input, request), ...more });

  const chosen = await piecesAmong(imageParts, request);
  const pieces: SplitContents[] = [];
  for (const part of chosen) {
    const size = request.size ?? pieces[0]?.images;
    const piece = await read(part, { size, hasLabelsApart: labelParts.length > 0 });
    pieces.push({ where: part.input.where, ...piece } as SplitContents);
  }
  const contents = pieces.length > 1 ? joinInOrder(pieces) : pieces[0];

  if (!contents.labels && labelParts.length > 0) {
    const part = await onlyOne(labelParts);
    const count = countOf(contents);
    const { labels, ids, splitCells } = await read(part, { count });
    if (!labels) refuse(part.input.where, 'It holds no labels. Check that it is the right file.');
    if (labels.indices.length !== count) {
      const other = `${part.input.where} has ${labels.indices.length} labels`;
      refuse(contents.where, `It has ${count} images, but ${other}. Use files that belong together.`);
    }
    if (ids && contents.ids) matchByIds(labels, ids, contents.ids, part.input, request);
    contents.labels = labels;
    // Matching by id reorders only the labels.
    if (!(ids && contents.ids)) contents.splitCells ??= splitCells;
  }
  const [{ format, input }] = chosen;
  if (['idx', 'csv'].includes(format))
    adjustForEmnist(input.names[input.names.length - 1], contents, noteOn(chosen[0]));
  return contents;
}

/** The files that together hold a split's images, in order. Several that are not shards must be copies of one. */
async function piecesAmong(parts: FoundPart[], request: ReadRequest): Promise<FoundPart[]> {
  const [{ input: first }] = parts;
  if (first.role) return parts;
  const total = shardsOf(first);
  const names = new Set(parts.map(({ input }) => input.names[input.names.length - 1].replace(/\.gz$/, '')));
  const areShards =
    names.size === parts.length && parts.every(({ input }) => isShard(input) && shardsOf(input) === total);
  if (!areShards || parts.length > (total ?? Infinity)) return [await onlyOne(parts)];
  const { note } = requestFor(first, request);
  if (total !== undefined && parts.length < total) note(`only ${parts.length} of the split's ${total} shards are read`);
  if (total === undefined && parts.length > 1) note(`it is read as one of ${parts.length} shards`);
  return parts.toSorted((a, b) => compareNames(shortName(a.input), shortName(b.input)));
}

/** Puts the labels in the images' order, in place. */
function matchByIds({ indices }: Labels, own: Ids, wanted: Ids, input: Input, request: ReadRequest): void {
  const { note, doubt } = requestFor(input, request);
  if (own.values.every((id, row) => id === wanted.values[row])) return;
  const labelOf = new Map(own.values.map((id, row) => [id, indices[row]]));
  const isMatch = labelOf.size === indices.length && wanted.values.every((id) => labelOf.has(id));
  if (isMatch) indices.set(wanted.values.map((id) => labelOf.get(id) as number));
  else if (String(sortedRows(own)) !== String(sortedRows(wanted))) {
    const problem =
      "Its ids differ from the images' ids and are in a different order, so the labels cannot be matched to the images";
    doubt(input.where, `${problem}. Give both files the same ids, or remove the ids from one.`);
  }
  note(
    isMatch
      ? 'the labels are matched to the images by id'
      : "its ids differ from the images' ids, so rows are paired in order",
  );
}

function sortedRows({ values }: Ids): number[] {
  return [...values.keys()].sort((a, b) => compareNames(values[a], values[b]));
}

/** Identical files, such as a download and its unpacked copy, count as one. */
async function onlyOne(all: FoundPart[]): Promise<FoundPart> {
  const [{ holds: role }] = all;
  const named = all.filter(({ input }) => roleInName(input) === role);
  const candidates = named.length > 0 ? named : all;
  if (candidates.length > 1) {
    const checksums = await Promise.all(candidates.map(({ input }) => checksumOf(input)));
    const other = candidates[checksums.findIndex((checksum) => checksum !== checksums[0])];
    if (other) {
      const remedy = 'Remove one, or name them by split, as in x_train, y_train, x_test and y_test.';
      const problem = `It differs from ${other.input.where}, and either could be the ${role}. ${remedy}`;
      refuse(candidates[0].input.where, problem);
    }
  }
  return candidates[0];
}

async function checksumOf(input: Input): Promise<string> {
  await input.size(); // Refuses what unpacks past the limit.
  const hash = createHash('sha256');
  for await (const chunk of input.chunks()) hash.update(chunk);
  return hash.digest('hex');
}

const DIGITS = '0123456789';
const CAPITALS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ';
/** The lowercase letters here are those that do not look like their capitals. */
const MERGED = `${DIGITS}${CAPITALS}abdefghnqrt`;

/** The character of each label. Letters count from 1. */
const ALPHABETS: Record<string, string> = {
  balanced: MERGED,
  bymerge: MERGED,
  byclass: DIGITS + CAPITALS + CAPITALS.toLowerCase(),
  letters: ` ${CAPITALS}`,
  digits: DIGITS,
  mnist: DIGITS,
};

/** Turns the images upright, in place, and names the classes, if `fileName` is one of EMNIST's. */
function adjustForEmnist(fileName: string, { images, labels }: SplitContents, note: (text: string) => void): void {
  const subset = fileName.toLowerCase().match(/^emnist[-_]([a-z]+)[-_](train|test|t10k)/)?.[1] ?? '';
  if (!Object.hasOwn(ALPHABETS, subset) || images.height !== images.width || images.channels > 1) return;
  transpose(images);
  note("EMNIST's transposed images are turned upright");
  const titles = labels?.names.map((name) => ALPHABETS[subset][Number(name)]?.trim());
  if (labels && titles?.every(Boolean)) labels.titles = titles;
}

function transpose({ pixels, width: side }: Images): void {
  for (let start = 0; start < pixels.length; start += side * side) {
    for (let y = 1; y < side; y++) {
      for (let x = 0; x < y; x++) {
        const below = pixels[start + y * side + x];
        pixels[start + y * side + x] = pixels[start + x * side + y];
        pixels[start + x * side + y] = below;
      }
    }
  }
}
