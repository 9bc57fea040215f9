// Creates a reader for each split of a dataset, given a path or arrays. Each file is classified as part of a dataset, a
// picture, or neither.

import { basename } from 'node:path';
import { foreignProblem, isImage } from '../../files/signatures.js';
import { textOf } from '../../files/text.js';
import type { DataSource } from '../dataset.js';
import { listOf, refuse } from '../errors.js';
import { classArrayReaders } from '../formats/class-arrays.js';
import type { Format, ReadRequest, SplitReaders } from '../formats/format.js';
import { CSV, FORMATS, LABEL_FILE } from '../formats/index.js';
import { type Input, shortName } from '../inputs/input.js';
import { isFolder, listInputs, listSiblings } from '../inputs/list-inputs.js';
import type { FoundPart } from '../read-split.js';
import { chooseParts } from './choose-parts.js';
import { isRelated, roleInName, splitInName, splitOf, stemOf } from './file-names.js';

type Note = (text: string) => void;

export async function findSplits(
  source: DataSource,
  subset: string | undefined,
  request: ReadRequest,
): Promise<SplitReaders> {
  const { note } = request;
  if (typeof source !== 'string') return (await import('../formats/in-memory.js')).readersOf(source);
  const { inputs, isLoneFile } = await listInputs(source);
  const sorted = await sortInputs(inputs, isLoneFile);
  const { parts, strays } = sorted;
  const pictures = await pictureReaders(source, sorted, note);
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

/** Undefined unless the pictures are the data. They may only illustrate a folder of arrays. */
async function pictureReaders(
  path: string,
  { parts, pictures, strays }: Sorted,
  note: Note,
): Promise<SplitReaders | undefined> {
  const imageParts = parts.filter(({ holds }) => holds === 'images');
  if (pictures.length === 0 || imageParts.some(({ input }) => splitOf(input) === 'train')) return undefined;
  const others = [...strays, ...parts].map(({ input }) => input);
  const folders = [...new Set(pictures.map(({ names }) => names.slice(0, -1).join('/')))];

  const classFolders = new Set(folders.map((folder) => basename(folder)).filter((name) => name && !splitInName(name)));
  if (imageParts.length === 0 && classFolders.size < 2) {
    const isTable = ({ names }: Input): boolean =>
      NAMED_AS_TEXT.test(names.join('/')) && !/submi|readme|licen[cs]e/i.test(names[names.length - 1]);
    const listed = await (await import('../formats/images/listed-pictures.js')).readersOf(
      path,
      pictures,
      others.filter(isTable),
      note,
    );
    if (listed) return listed;
  }
  if (folders.length <= (imageParts.length > 0 ? 1 : 0)) return undefined;
  if (others.length > 0) note(`Skipped files that are not images: ${listOf(others.map(shortName), 3)}`);
  return (await import('../formats/images/class-folders.js')).readersOf(path, pictures, note);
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

export const KINDS = 'IDX files, a CSV, NumPy arrays, Parquet or a folder of images per class';
// A name never decides how a file is read. It only stops a broken data file from being skipped as unrelated.
export const NAMED_AS_DATA = /(ubyte|idx\d?(-int)?|\.np[yz]|\.[ct]sv|\.parquet)(\.gz)?$|(images|labels)\.gz$/i;
export const NAMED_AS_TEXT = /\.([ct]sv|txt)(\.gz)?$/i;
const NAMED_AS_IMAGE = /\.(png|jpe?g|gif|webp|tiff?|bmp|heic|p[bgp]m)$/i;
const UNKNOWN = `Its format is not recognized. Data can be ${KINDS}. Convert the file, or download it again if it should already be one of those.`;

export interface Sorted {
  parts: FoundPart[];
  pictures: Input[];
  /** The remaining files. Those in a recognized but unsupported format have a `problem`. */
  strays: { input: Input; problem?: string }[];
}

export async function sortInputs(inputs: Input[], isLoneFile: boolean): Promise<Sorted> {
  const { parts, pictures, strays }: Sorted = { parts: [], pictures: [], strays: [] };
  for (const input of inputs) {
    const head = input.start && isImage(input.start) ? input.start : await input.head();
    if (isImage(head)) {
      pictures.push(input);
      continue;
    }
    const name = input.member ?? input.names[input.names.length - 1];
    const problem = foreignProblem(head);
    const isText = !problem && textOf(head) !== undefined;
    const format = formatOf(input, head, isText, isLoneFile);
    const part = format && (await (await format.load()).partOf(input));
    if (part) parts.push({ ...part, input, format: format.name });
    else if (format) continue;
    else if (isLoneFile || (NAMED_AS_DATA.test(name) && !(isText && NAMED_AS_TEXT.test(name)))) {
      refuse(input.where, problem ?? UNKNOWN);
    } else if (NAMED_AS_IMAGE.test(name) && input.names.length > 1) pictures.push(input);
    else strays.push({ input, problem });
  }
  return { parts, pictures, strays };
}

function formatOf(input: Input, head: Buffer, isText: boolean, isLoneFile: boolean): Format | undefined {
  const format = FORMATS.find(({ recognises }) => recognises(head));
  if (format && format !== CSV) return format;
  if (!isText) return undefined;
  if (isLoneFile) return CSV;
  return roleInName(input) === 'labels' && LABEL_FILE.recognises(head) ? LABEL_FILE : format;
}
