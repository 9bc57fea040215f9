// One folder of images per class, optionally under train/, val/ and test/.
import type { Split } from '../../../core/values.js';
import { SPLITS, splitInName, stemOf } from '../../detect/file-names.js';
import { listOf, refuse, stateIn } from '../../errors.js';
import { type Input, shortName } from '../../inputs/input.js';
import { compareNames, LabelCollector } from '../../labels.js';
import type { ReadRequest, SplitContents, SplitReaders } from '../format.js';
import { pictureFile, readPictures } from './read-pictures.js';

interface ImageFile {
  input: Input;
  /** The folders on its path that are not interpreted yet. Each is a split, a class, or a folder inside a class. */
  folders: string[];
}

/** The paths of each split's class folders. */
type ClassFolders = Partial<Record<Split, string[]>>;

export function readersOf(path: string, inputs: Input[], request: ReadRequest): SplitReaders {
  const layout = request.infer('class folders', () => findClassFolders(path, inputs, request));
  const readers: SplitReaders = {};
  const used = new Set<Input>();
  for (const split of SPLITS) {
    const folders = new Set(layout[split]);
    const files = inputs.flatMap((input) => {
      const depth = input.names.findIndex((_, last) => folders.has(input.names.slice(0, last + 1).join('/')));
      return depth < 0 ? [] : [imageFile(input, depth)];
    });
    for (const { input } of files) used.add(input);
    if (files.length > 0) readers[split] = async (wanted) => readImages(path, files, wanted);
  }
  if (used.size === 0) refuseLoose(path);
  const skipped = inputs.filter((input) => !used.has(input)).map(shortName);
  if (skipped.length > 0) request.note(`Skipped images that are not in a class folder: ${listOf(skipped, 3)}`);
  return readers;
}

/** Each folder directly in the listed one is a class, whatever its name. */
export function readClassFolders(path: string, inputs: Input[], request: ReadRequest): Promise<SplitContents> {
  const files = inputs.map((input) => imageFile(input));
  const loose = files.filter(({ folders }) => folders.length === 0).map(({ input }) => shortName(input));
  if (loose.length === files.length) refuseLoose(path);
  if (loose.length > 0) request.note(`Skipped images that are not in a class folder: ${listOf(loose, 3)}`);
  return readImages(
    path,
    files.filter(({ folders }) => folders.length > 0),
    request,
  );
}

function refuseLoose(path: string): never {
  const remedy =
    "Make a folder for each class, and give their parent folder; or add a table of each file's name and label.";
  refuse(path, `The images are not in class folders. ${remedy}`);
}

function imageFile(input: Input, depth = 0): ImageFile {
  return { input, folders: input.names.slice(depth, -1).map((name) => name.normalize('NFC')) };
}

function findClassFolders(path: string, inputs: Input[], request: ReadRequest): ClassFolders {
  const { note } = request;
  const files = unwrap(inputs.map((input) => imageFile(input)).filter(({ folders }) => folders.length > 0));
  const doubt = (name: string, other: string): void => {
    if (!request.infer('doubt folders named as splits', () => true)) return;
    const remedy = `If it is a class, ${stateIn('its parent folder as "train"')}. Otherwise move ${other} out of the data folder.`;
    refuse(path, `The folder ${name} could be a class or a split. ${remedy}`);
  };
  // A class may be called "train", so a folder is a split only if it has subfolders.
  const named = files.filter(({ folders }) => folders.length > 1 && splitInName(folders[0]) !== undefined);
  const hasTraining = named.some(({ folders }) => splitInName(folders[0]) === 'train');
  const beside = outside(files, named);
  // Next to class folders, a split's subfolders must be some of those classes.
  const classes = topsOf(unwrap(beside));
  const hasClasses = (top: string): boolean =>
    named.some(({ folders }) => folders[0] === top && folders.slice(1).some((name) => classes.includes(name)));
  const splitTops = topsOf(named).filter((top) => hasTraining || classes.length === 0 || hasClasses(top));
  const splitFiles = named.filter(({ folders }) => splitTops.includes(folders[0]));
  const nested = topsOf(beside.filter(({ folders }) => folders.length > 1));
  if (hasTraining && splitTops.length === 1 && nested.length > 1 && classes.every((name) => !splitInName(name)))
    doubt(splitTops[0], listOf(nested, 3));

  const training = hasTraining
    ? filesOfSplit(path, splitFiles, 'train')
    : classesAmong(unwrap(outside(files, splitFiles)), doubt);
  if (!hasTraining && training.length > 0 && splitFiles.length > 0) {
    note(`The class folders beside ${splitFiles[0].folders[0]}/ are the training split`);
  }
  const pathsOf = (inSplit: ImageFile[]): string[] => [
    ...new Set(inSplit.map(({ input, folders }) => input.names.slice(0, -folders.length).join('/'))),
  ];
  return Object.fromEntries(
    SPLITS.map((split) => [split, pathsOf(split === 'train' ? training : filesOfSplit(path, splitFiles, split))]),
  );
}

function outside(files: ImageFile[], some: ImageFile[]): ImageFile[] {
  const left = new Set(some);
  return files.filter((file) => !left.has(file));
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
function classesAmong(all: ImageFile[], doubt: (name: string, other: string) => void): ImageFile[] {
  const files = unlessSplits(all);
  const tops = topsOf(files);
  const doubtful = tops.filter((name) => splitInName(name) && splitInName(name) !== 'train');
  const classes = tops.filter((name) => !doubtful.includes(name));
  if (doubtful.length === 0 || classes.length === 0) return files;
  if (classes.every((name) => /^(\d+|.)$/u.test(name)))
    return files.filter(({ folders }) => classes.includes(folders[0]));
  // "test tube" is a class, and so is "valid" next to "invalid".
  const isOpposed = (name: string): boolean =>
    classes.some((other) => other.toLowerCase().endsWith(name.toLowerCase()));
  const unclear = doubtful.find((name) => !/\p{L}/u.test(stemOf(name)) && !isOpposed(name));
  if (unclear) doubt(unclear, 'it');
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
    { labels: labels.finish() },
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
