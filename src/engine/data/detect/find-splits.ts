// Creates a reader for each split of a dataset, given a path or arrays.

import { basename } from 'node:path';
import { textOf } from '../../files/text.js';
import type { DataSource } from '../dataset.js';
import { LAYOUT_FILE, refuse } from '../errors.js';
import { classArrayReaders } from '../formats/class-arrays.js';
import type { ReadRequest, SplitReaders } from '../formats/format.js';
import { FORMATS } from '../formats/index.js';
import type { Input } from '../inputs/input.js';
import { isFolder, listInputs, listSiblings } from '../inputs/list-inputs.js';
import type { FoundPart } from '../read-split.js';
import { chooseParts } from './choose-parts.js';
import { isRelated, roleInName, splitInName, splitOf, stemOf } from './file-names.js';
import { KINDS, NAMED_AS_DATA, NAMED_AS_TEXT, type Sorted, sortInputs } from './sort-inputs.js';
import { dividedByColumn } from './split-column.js';

const pictureLabels = () => import('./picture-labels.js');

export async function findSplits(
  source: DataSource,
  subset: string | undefined,
  request: ReadRequest,
): Promise<SplitReaders> {
  if (typeof source !== 'string') return (await import('../formats/in-memory.js')).readersOf(source);
  const readers = source.endsWith(LAYOUT_FILE)
    ? (await import('./layout-file.js')).layoutReaders(source)
    : await inferredReaders(source, subset, request);
  return dividedByColumn(readers, request);
}

async function inferredReaders(
  source: string,
  subset: string | undefined,
  request: ReadRequest,
): Promise<SplitReaders> {
  const { note } = request;
  const { inputs, isLoneFile } = await listInputs(source);
  const listed =
    isLoneFile &&
    namesPictures(await inputs[0].head()) &&
    (await (await pictureLabels()).tableReaders(inputs[0], request));
  if (listed) return listed;
  const sorted = await sortInputs(inputs, isLoneFile);
  const { parts, strays } = sorted;
  const pictures = await pictureReaders(source, sorted, request);
  if (pictures) return pictures;

  if (!parts.some(({ holds }) => holds === 'images')) {
    // A file in an unsupported format is probably the data that the user means. Prefer one that is not documentation.
    const foreign = strays.filter(({ problem }) => problem);
    const meant = foreign.find(({ input }) => !/\.(json|html?|xml|pdf|svg)$/i.test(input.where)) ?? foreign[0];
    if (meant?.problem) refuse(meant.input.where, meant.problem);
    if (parts.length === 0) refuse(source, `It holds no data that can be read. Give ${KINDS}.`);
  }
  if (!isFolder(source) && parts.length === 1) parts.push(...(await labelsBeside(source)));
  const classes = classArrayReaders(source, parts, note);
  if (classes && subset !== undefined) note('`subset` is ignored, because each array is one class of a single dataset');
  return classes ?? chooseParts(source, parts, subset, request);
}

/** Whether a file is a table of picture files rather than of pixels. */
function namesPictures(head: Buffer): boolean {
  const hasPixels = FORMATS.some(({ recognises }) => recognises(head));
  return !hasPixels && /\.(png|jpe?g|gif|webp|tiff?|avif)\b/i.test(textOf(head) ?? '');
}

/** Undefined unless the pictures are the data. They may only illustrate a folder of arrays. */
async function pictureReaders(
  path: string,
  { parts, pictures, strays }: Sorted,
  request: ReadRequest,
): Promise<SplitReaders | undefined> {
  const imageParts = parts.filter(({ holds }) => holds === 'images');
  if (pictures.length === 0 || imageParts.some(({ input }) => splitOf(input) === 'train')) return undefined;
  const folders = new Set(pictures.map(({ names }) => names.slice(0, -1).join('/')));
  if (imageParts.length > 0 && folders.size === 1) return undefined;
  const others = [...strays, ...parts].map(({ input }) => input);
  const isTable = ({ names }: Input): boolean =>
    NAMED_AS_TEXT.test(names.join('/')) && !/submi|readme|licen[cs]e/i.test(names[names.length - 1]);
  const tables = imageParts.length === 0 ? others.filter(isTable) : [];
  return (await pictureLabels()).pictureReaders(path, pictures, { tables, others }, request);
}

/** Finds the label file next to an image file, such as train-labels-idx1-ubyte for train-images-idx3-ubyte. */
async function labelsBeside(path: string): Promise<FoundPart[]> {
  const own = basename(path);
  const isMate = (name: string): boolean => {
    if (name === own || splitInName(name) !== splitInName(own)) return false;
    if (roleInName({ names: [name] }) === 'labels' && (NAMED_AS_DATA.test(name) || NAMED_AS_TEXT.test(name))) {
      return isRelated([own], [name]) && (stemOf(name) !== '' || stemOf(own) === '');
    }
    return NAMED_AS_DATA.test(name) && !NAMED_AS_TEXT.test(own) && stemOf(name) === stemOf(own);
  };
  const { parts } = await sortInputs(await listSiblings(path, isMate), false);
  return parts.filter(({ holds, input }) => holds === 'labels' && splitOf(input) === splitInName(own));
}
