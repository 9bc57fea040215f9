// From a path or arrays to the readers of a dataset's splits.
import { basename } from 'node:path';
import { chooseParts } from './choose-parts.js';
import { classArrayReaders } from './class-arrays.js';
import type { DataSource } from './dataset.js';
import type { ReadRequest, SplitReaders } from './formats/format.js';
import { type Input, shortName } from './inputs/input.js';
import { isFolder, listInputs, listSiblings } from './inputs/list-inputs.js';
import { isRelated, roleInName, splitInName, splitOf, stemOf } from './part-names.js';
import type { FoundPart } from './read-split.js';
import { listOf, refuse } from './refuse.js';
import { KINDS, NAMED_AS_DATA, NAMED_AS_TEXT, type Sorted, sortInputs } from './sort-inputs.js';

type Note = (text: string) => void;

export async function findSplits(
  source: DataSource,
  subset: string | undefined,
  request: ReadRequest,
): Promise<SplitReaders> {
  const { note } = request;
  if (typeof source !== 'string') return (await import('./formats/in-memory.js')).readersOf(source);
  const { inputs, isLoneFile } = await listInputs(source);
  const sorted = await sortInputs(inputs, isLoneFile);
  const { parts, strays } = sorted;
  const pictures = await pictureReaders(source, sorted, note);
  if (pictures) return pictures;

  if (!parts.some(({ holds }) => holds === 'images')) {
    // A file in a format that is not read may well be the data that the user means, unless it only describes that.
    const foreign = strays.filter(({ problem }) => problem);
    const meant = foreign.find(({ input }) => !/\.(json|html?|xml|pdf|svg)$/i.test(input.where)) ?? foreign[0];
    if (meant?.problem) refuse(meant.input.where, meant.problem);
    if (parts.length === 0) refuse(source, `It holds no data that can be read. Give ${KINDS}.`);
  }
  if (!isFolder(source) && parts.length === 1) parts.push(...(await labelsBeside(source)));
  const classes = classArrayReaders(source, parts, note);
  if (classes && subset !== undefined) note('`subset` is not used, as the arrays are the classes of one dataset');
  return classes ?? chooseParts(source, parts, subset, request);
}

/** Pictures may illustrate a folder of arrays, and a table may lie among the folders of images. */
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
    const listed = await (await import('./formats/images/listed-pictures.js')).readersOf(
      path,
      pictures,
      others.filter(isTable),
      note,
    );
    if (listed) return listed;
  }
  if (folders.length <= (imageParts.length > 0 ? 1 : 0)) return undefined;
  if (others.length > 0) note(`Skipped, as they are no images: ${listOf(others.map(shortName), 3)}`);
  return (await import('./formats/images/class-folders.js')).readersOf(path, pictures, note);
}

/** The labels of a file of images, as train-labels-idx1-ubyte is to train-images-idx3-ubyte. */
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
