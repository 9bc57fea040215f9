// One folder of images per class, optionally under train/, val/ and test/.
import type { Split } from '../../../core/values.js';
import { SPLITS, splitInName } from '../../detect/file-names.js';
import { listOf, refuse } from '../../errors.js';
import { type Input, shortName } from '../../inputs/input.js';
import { compareNames, LabelCollector } from '../../labels.js';
import type { ReadRequest, SplitContents, SplitReaders } from '../format.js';
import { pictureFile, readPictures } from './read-pictures.js';

interface ImageFile {
  input: Input;
  /** The folders on its path that are not interpreted yet. Each is a split, a class, or a folder inside a class. */
  folders: string[];
}

export function readersOf(path: string, inputs: Input[], note: (text: string) => void): SplitReaders {
  const all = inputs.map((input) => ({
    input,
    folders: input.names.slice(0, -1).map((name) => name.normalize('NFC')),
  }));
  const files = unwrap(all.filter(({ folders }) => folders.length > 0));
  // A class may be called "train", so a folder is a split only if it has subfolders.
  const isInSplit = ({ folders }: ImageFile): boolean => folders.length > 1 && splitInName(folders[0]) !== undefined;
  const splitFiles = files.filter(isInSplit);
  const others = files.filter((file) => !isInSplit(file));
  const hasTraining = splitFiles.some(({ folders }) => splitInName(folders[0]) === 'train');
  const training = hasTraining ? filesOfSplit(path, splitFiles, 'train') : classesAmong(unwrap(others), note);
  if (!hasTraining && training.length > 0 && splitFiles.length > 0) {
    note(`The class folders beside ${splitFiles[0].folders[0]}/ are the training split`);
  }

  const readers: SplitReaders = {};
  const used = new Set<Input>();
  for (const split of SPLITS) {
    const inSplit = split === 'train' ? training : filesOfSplit(path, splitFiles, split);
    for (const { input } of inSplit) used.add(input);
    if (inSplit.length > 0) readers[split] = async (request) => readImages(path, inSplit, request);
  }
  if (used.size === 0)
    refuse(path, 'The images are not in class folders. Make a folder for each class, and give their parent folder.');
  const skipped = inputs.filter((input) => !used.has(input)).map(shortName);
  if (skipped.length > 0) note(`Skipped images that are not in a class folder: ${listOf(skipped, 3)}`);
  return readers;
}

function filesOfSplit(path: string, files: ImageFile[], split: Split): ImageFile[] {
  const inSplit = files.filter(({ folders }) => splitInName(folders[0]) === split);
  const tops = topsOf(inSplit);
  if (tops.length > 1)
    refuse(path, `Any of ${listOf(tops)} could be the ${split} split. Give \`data\` and \`validData\` one each.`);
  return unlessSplits(unwrap(inSplit));
}

/** Images directly in train/ and test/ are unlabelled. Folders such as test1/ and test2/ count as classes. */
function unlessSplits(files: ImageFile[]): ImageFile[] {
  const splits = topsOf(files).map(splitInName);
  return splits.every(Boolean) && new Set(splits).size === splits.length ? [] : files;
}

/** Next to classes such as 0 to 9, test/ holds unlabelled images. Next to words, "test" may be another class. */
function classesAmong(all: ImageFile[], note: (text: string) => void): ImageFile[] {
  const files = unlessSplits(all);
  const tops = topsOf(files);
  const doubtful = tops.filter((name) => splitInName(name) && splitInName(name) !== 'train');
  const classes = tops.filter((name) => !doubtful.includes(name));
  if (doubtful.length === 0 || classes.length === 0) return files;
  if (classes.every((name) => /^(\d+|.)$/u.test(name)))
    return files.filter(({ folders }) => classes.includes(folders[0]));
  note(`${listOf(doubtful)} is treated as a class. If it holds images of all classes, move it out of the data folder`);
  return files;
}

function topsOf(files: ImageFile[]): string[] {
  return [...new Set(files.map(({ folders }) => folders[0]))];
}

/** Drops outer folders that contain everything, as unpacking an archive often creates. */
function unwrap(files: ImageFile[]): ImageFile[] {
  const isWrapped =
    files.length > 0 && files.every(({ folders }) => folders.length > 1 && folders[0] === files[0].folders[0]);
  return isWrapped ? unwrap(files.map(({ input, folders }) => ({ input, folders: folders.slice(1) }))) : files;
}

function readImages(path: string, unordered: ImageFile[], request: ReadRequest): Promise<SplitContents> {
  // Two different names with invalid UTF-8 could decode to the same string, which would merge two classes.
  const garbled = unordered.find(({ folders }) => folders[0].includes('\uFFFD'));
  if (garbled) {
    const remedy = 'Unpack the archive, or rename the folder, so that its name is stored as UTF-8.';
    refuse(path, `The name of the class folder ${garbled.folders[0]} is not UTF-8 text. ${remedy}`);
  }
  const files = inNumberOrder(unordered);
  const labels = new LabelCollector(path, 'image', files.length);
  for (const [row, { folders }] of files.entries()) labels.add(folders[0], row + 1, folders[0]);
  return readPictures(
    path,
    files.map(({ input }) => pictureFile(input)),
    labels.finish(),
    request,
  );
}

/**
 * Sorts the files of all classes together by the number in their names. Files that are numbered by table row regain the
 * table's order, and files that are numbered within each class are interleaved.
 */
function inNumberOrder(files: ImageFile[]): ImageFile[] {
  const numbers = files.map(({ input }) => input.names[input.names.length - 1].match(/\d+/g) ?? []);
  // Sort by the number that varies most within a class: 17 in both 3_17.png and 17_3.png.
  const variety = (place: number): number =>
    new Set(files.map((file, row) => `${file.folders[0]}/${numbers[row][place]}`)).size;
  const varieties = [0, 1, 2].map(variety);
  const place = varieties.indexOf(Math.max(...varieties));

  const turns = new Map<string, number>();
  const keyed = files.map((file, row) => {
    const turn = turns.get(file.folders[0]) ?? 0;
    turns.set(file.folders[0], turn + 1);
    return { file, number: Number(numbers[row][place] ?? turn) };
  });
  keyed.sort((a, b) => a.number - b.number || compareNames(a.file.folders[0], b.file.folders[0]));
  return keyed.map(({ file }) => file);
}
