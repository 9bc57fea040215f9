// A folder of images for each class, perhaps under train/, val/ and test/.
import { imageShape } from '../../../core/shape.js';
import type { Split } from '../../../core/values.js';
import { conversionNote, RGB } from '../../colour.js';
import type { ImageSize } from '../../dataset.js';
import type { Input } from '../../inputs/input.js';
import { compareNames, LabelCollector } from '../../labels.js';
import { MAX_SIDE } from '../../limits.js';
import { SPLITS, splitInName } from '../../part-names.js';
import { allocateImages, sizeText } from '../../pixel-collector.js';
import { listOf, refuse } from '../../refuse.js';
import type { ReadRequest, SplitContents, SplitReaders } from '../format.js';
import { decodeImage, sizeOfImage } from './read-image.js';

const DECODED_AT_ONCE = 16;

interface ImageFile {
  input: Input;
  /** Those that still need a meaning: a split, a class, or a folder inside a class. */
  folders: string[];
}

export function readersOf(path: string, inputs: Input[], note: (text: string) => void): SplitReaders {
  const all = inputs.map((input) => ({
    input,
    folders: input.names.slice(0, -1).map((name) => name.normalize('NFC')),
  }));
  const files = unwrap(all.filter(({ folders }) => folders.length > 0));
  // A class may be called train. A split has folders of its own.
  const hasSplits = files.some(({ folders }) => folders.length > 1 && splitInName(folders[0]));

  const readers: SplitReaders = {};
  const used = new Set<Input>();
  for (const split of SPLITS) {
    const inSplit = hasSplits ? filesOfSplit(path, files, split) : split === 'train' ? unlessSplits(files) : [];
    for (const { input } of inSplit) used.add(input);
    if (inSplit.length > 0) readers[split] = (request) => readImages(path, inSplit, request);
  }
  if (used.size === 0)
    refuse(path, 'No image is in a folder of its class. Make a folder for each class, and give the one above.');
  const skipped = inputs.filter((input) => !used.has(input)).map(({ names }) => names.join('/'));
  if (skipped.length > 0) note(`Skipped, as they are in no class's folder: ${listOf(skipped, 3)}`);
  return readers;
}

function filesOfSplit(path: string, files: ImageFile[], split: Split): ImageFile[] {
  const inSplit = files.filter(({ folders }) => folders.length > 1 && splitInName(folders[0]) === split);
  const tops = [...new Set(inSplit.map(({ folders }) => folders[0]))];
  if (tops.length > 1)
    refuse(path, `Any of ${listOf(tops)} could be the ${split} split. Give \`data\` and \`validData\` one each.`);
  return unlessSplits(unwrap(inSplit));
}

/** Images that lie straight in train/ and test/ have no labels. */
function unlessSplits(files: ImageFile[]): ImageFile[] {
  const tops = new Set(files.map(({ folders }) => folders[0]));
  return [...tops].every(splitInName) ? [] : files;
}

/** Drops outer folders that hold everything, as an unpacked archive leaves them. */
function unwrap(files: ImageFile[]): ImageFile[] {
  const isWrapped =
    files.length > 0 && files.every(({ folders }) => folders.length > 1 && folders[0] === files[0].folders[0]);
  return isWrapped ? unwrap(files.map(({ input, folders }) => ({ input, folders: folders.slice(1) }))) : files;
}

async function readImages(path: string, unordered: ImageFile[], request: ReadRequest): Promise<SplitContents> {
  const files = inNumberOrder(unordered);
  const labels = new LabelCollector(path, 'image', files.length);
  for (const [row, { folders }] of files.entries()) labels.add(folders[0], row + 1, folders[0]);

  const size = request.size ?? (await usualSize(files, request.note));
  const images = allocateImages(path, files.length, imageShape({ ...size, channels: request.channels }));
  const haveColour = await inBatches(files, async ({ input }, row) => {
    const { pixels, hasColour } = await decodeImage(input, images);
    images.pixels.set(pixels, row * pixels.length);
    return hasColour;
  });
  if (haveColour.includes(true) !== (images.channels === RGB)) request.note(conversionNote(request));
  return { where: path, images, labels: labels.finish() };
}

/**
 * Orders all classes' files together by the number in their names. Files that are numbered by row thus regain
 * the order of the table they came from, and files that each class numbers for itself take turns.
 */
function inNumberOrder(files: ImageFile[]): ImageFile[] {
  const numbersOf = ({ input }: ImageFile): string[] => input.names[input.names.length - 1].match(/\d+/g) ?? [];
  // The number that counts is the one that varies most within a class: 17 in both 3_17.png and 17_3.png.
  const variety = (place: number): number =>
    new Set(files.map((file) => `${file.folders[0]}/${numbersOf(file)[place]}`)).size;
  const varieties = [0, 1, 2].map(variety);
  const place = varieties.indexOf(Math.max(...varieties));

  const turns = new Map<string, number>();
  const keyed = files.map((file) => {
    const turn = turns.get(file.folders[0]) ?? 0;
    turns.set(file.folders[0], turn + 1);
    return { file, number: Number(numbersOf(file)[place] ?? turn) };
  });
  keyed.sort((a, b) => a.number - b.number || compareNames(a.file.folders[0], b.file.folders[0]));
  return keyed.map(({ file }) => file);
}

/** The most common size, scaled down to the limit if need be. */
async function usualSize(files: ImageFile[], note: (text: string) => void): Promise<ImageSize> {
  const votes = new Map<string, ImageSize & { count: number }>();
  for (const { height, width } of await inBatches(files, ({ input }) => sizeOfImage(input))) {
    const key = sizeText({ height, width });
    votes.set(key, { height, width, count: (votes.get(key)?.count ?? 0) + 1 });
  }
  const [usual] = [...votes.values()].sort((a, b) => b.count - a.count);
  const scale = Math.min(1, MAX_SIDE / Math.max(usual.height, usual.width));
  const [height, width] = [usual.height, usual.width].map((side) => Math.max(1, Math.round(side * scale)));
  if (votes.size > 1 || scale < 1)
    note(`Images are resized to ${sizeText({ height, width })}; \`imageSize\` sets another size`);
  return { height, width };
}

async function inBatches<Result>(
  files: ImageFile[],
  work: (file: ImageFile, row: number) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let first = 0; first < files.length; first += DECODED_AT_ONCE) {
    const batch = files.slice(first, first + DECODED_AT_ONCE);
    results.push(...(await Promise.all(batch.map((file, index) => work(file, first + index)))));
  }
  return results;
}
