// From a path or arrays to the readers of a dataset's splits.
import { basename } from 'node:path';
import { chooseParts, type FoundPart } from './choose-parts.js';
import type { DataSource } from './dataset.js';
import type { Format, SplitReaders } from './formats/format.js';
import { CSV, FORMATS, impostorProblem, isImage } from './formats/index.js';
import type { Input } from './inputs/input.js';
import { textOf } from './inputs/lines.js';
import { isFolder, listInputs, listSiblings } from './inputs/list-inputs.js';
import { splitInName, splitOf, stemOf } from './part-names.js';
import { FETCH_AGAIN, listOf, refuse } from './refuse.js';

const KINDS = 'IDX files, a CSV, NumPy arrays or a folder of images for each class';
// A name never decides how a file is read. It only keeps a broken file from passing for a stray one.
const NAMED_AS_DATA = /(ubyte|idx\d?|\.np[yz]|\.[ct]sv)(\.gz)?$|(images|labels)\.gz$/i;
const NAMED_AS_IMAGE = /\.(png|jpe?g|gif|webp|tiff?|bmp|heic|p[bgp]m)$/i;

export async function findSplits(
  source: DataSource,
  subset: string | undefined,
  note: (text: string) => void,
): Promise<SplitReaders> {
  if (typeof source !== 'string') return (await import('./formats/in-memory.js')).readersOf(source);
  const { inputs, isLoneFile } = await listInputs(source);
  if (inputs.some(({ names }) => /^xl\/workbook\.(xml|bin)$/.test(names.join('/')))) {
    refuse(source, 'It is an Excel workbook. Save its sheet as CSV.');
  }
  const { parts, images, strays } = await sortInputs(inputs, isLoneFile);

  // Pictures may illustrate a folder of arrays, and a table may lie among the folders of images.
  const classFolders = new Set(images.map(({ names }) => names.slice(0, -1).join('/')));
  const hasTrainingPart = parts.some(({ input }) => splitOf(input) === 'train');
  if (classFolders.size > (parts.length > 0 ? 1 : 0) && !hasTrainingPart) {
    const skipped = [...strays, ...parts.map(({ input }) => input)].map(({ names }) => names.join('/'));
    if (skipped.length > 0) note(`Skipped, as they are no images: ${listOf(skipped, 3)}`);
    return (await import('./formats/images/class-folders.js')).readersOf(source, images, note);
  }
  if (parts.length === 0) refuse(source, `It holds no data that can be read. Give ${KINDS}.`);
  if (!isFolder(source) && parts.length === 1 && parts[0].format !== CSV.name)
    parts.push(...(await labelsBeside(source)));
  return chooseParts(source, parts, subset, note);
}

async function sortInputs(inputs: Input[], isLoneFile: boolean) {
  const [parts, images, strays]: [FoundPart[], Input[], Input[]] = [[], [], []];
  for (const input of inputs) {
    const head = await input.head();
    const name = input.member ?? input.names[input.names.length - 1];
    const problem = impostorProblem(head);
    const isText = !problem && textOf(head) !== undefined;
    const format = FORMATS.find(({ recognises }) => recognises(head)) ?? (isLoneFile && isText ? CSV : undefined);
    if (isImage(head)) images.push(input);
    else if (format) parts.push(...(await partsOf(input, format)));
    else if (isLoneFile || (NAMED_AS_DATA.test(name) && !(isText && /\.[ct]sv/i.test(name)))) {
      refuse(input.where, problem ?? `It is damaged, or in no known format. ${FETCH_AGAIN} Data can be ${KINDS}.`);
    } else if (NAMED_AS_IMAGE.test(name) && input.names.length > 1) images.push(input);
    else strays.push(input);
  }
  return { parts, images, strays };
}

async function partsOf(input: Input, { name, load }: Format): Promise<FoundPart[]> {
  const part = await (await load()).partOf(input);
  return part ? [{ ...part, input, format: name }] : [];
}

/** The labels of a file of images, as train-labels-idx1-ubyte is to train-images-idx3-ubyte. */
async function labelsBeside(path: string): Promise<FoundPart[]> {
  const own = basename(path);
  const isMate = (name: string): boolean =>
    name !== own && NAMED_AS_DATA.test(name) && stemOf(name) === stemOf(own) && splitInName(name) === splitInName(own);
  const { parts } = await sortInputs(await listSiblings(path, isMate), false);
  return parts.filter(({ holds, input }) => holds === 'labels' && splitOf(input) === splitInName(own));
}
