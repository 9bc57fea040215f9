// A layout file states which files make each split and how to read them, for data whose layout cannot be inferred.

import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { messageOf } from '../../core/errors.js';
import { checkGiven, type Given, setting } from '../../core/settings.js';
import { isObject, type Split } from '../../core/values.js';
import { readJsonFile } from '../../files/text.js';
import { listOf, quote, refuse } from '../errors.js';
import { COLOUR_ORDERS, type ReadRequest, type SplitContents, type SplitReaders } from '../formats/format.js';
import { readClassFolders } from '../formats/images/class-folders.js';
import { listingIn, readListed } from '../formats/images/listed-pictures.js';
import { type Input, shortName } from '../inputs/input.js';
import { isFolder, listInputs } from '../inputs/list-inputs.js';
import { countOf } from '../join-contents.js';
import { compareNames, labelKey } from '../labels.js';
import { readSplit } from '../read-split.js';
import { READING_SETTINGS } from '../settings.js';
import { SPLITS } from './file-names.js';
import { type Sorted, sortInputs } from './sort-inputs.js';
import { rowsWhere } from './split-column.js';

type Cell = string | number;

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';
const isCell = (value: unknown): value is Cell => isText(value) || typeof value === 'number';
const oneOrMore =
  <Item>(isItem: (value: unknown) => value is Item) =>
  (value: unknown): value is Item | Item[] =>
    [value].flat().length > 0 && [value].flat().every(isItem);
const column = (help: string) => setting.custom({ help, allowed: "a column's name or number, first or last" }, isCell);

const SPLIT_KEYS = {
  images: setting.custom({ help: 'Files or folders', allowed: 'a path, or a list of paths' }, oneOrMore(isText)),
  labels: setting.text({ help: 'A file of labels, or a table of pictures', allowed: 'a path' }),
  rows: setting.custom(
    { help: "The split column's values", allowed: 'a value, or a list of values' },
    oneOrMore(isCell),
  ),
};
const SPLIT = setting.custom(
  { help: "A split's files", allowed: 'a path, a list of paths, or an object with "images"' },
  (value): value is string | string[] | object => oneOrMore(isText)(value) || (isObject(value) && 'images' in value),
);
const LAYOUT_KEYS = {
  ...{ train: SPLIT, valid: SPLIT, test: SPLIT },
  labelColumn: column('The column of labels'),
  imageColumns: column('The column of images, or FIRST..LAST'),
  splitColumn: column("The column that gives each row's split"),
  imageSize: READING_SETTINGS.imageSize,
  color: setting.choice({ help: 'How a flat row holds colour', of: COLOUR_ORDERS }),
  pixelRange: setting.numbers(
    { help: 'The values of black and white', allowed: 'two different numbers, as in [0, 16]' },
    (range) => range.length === 2 && range[0] !== range[1],
  ),
};

export function layoutReaders(path: string): SplitReaders {
  const stated = checked(path, () => checkGiven(LAYOUT_KEYS, readJsonFile(path), quote));
  const { imageSize, color, pixelRange } = stated;
  const [labelColumn, imageColumns, splitColumn] = [stated.labelColumn, stated.imageColumns, stated.splitColumn].map(
    (cell) => cell?.toString(),
  );
  const withLayout = (request: ReadRequest): ReadRequest => ({
    ...request,
    size: request.size ?? (imageSize && { height: imageSize[0], width: imageSize[1] }),
    labelColumn: request.labelColumn ?? labelColumn,
    layout: { imageColumns, splitColumn, color, pixelRange },
  });
  const readers: SplitReaders = {};
  for (const split of SPLITS) {
    const given = stated[split];
    if (given === undefined) continue;
    const files = checked(path, () =>
      checkGiven(SPLIT_KEYS, oneOrMore(isText)(given) ? { images: given } : given, quote),
    );
    readers[split] = (request) => readStated(path, split, files, withLayout(request));
  }
  if (Object.keys(readers).length === 0) refuse(path, 'It names no files. Give it "train", "valid" or "test".');
  return readers;
}

function checked<Result>(path: string, read: () => Result): Result {
  try {
    return read();
  } catch (cause) {
    refuse(path, messageOf(cause), cause);
  }
}

async function readStated(
  path: string,
  split: Split,
  files: Given<typeof SPLIT_KEYS>,
  request: ReadRequest,
): Promise<SplitContents> {
  if (files.rows === undefined) return readFiles(path, split, files, request);
  const contents = await readFiles(path, split, files, { ...request, maySplit: true });
  if (!contents.splitCells) refuse(path, `It gives "rows" for "${split}", so it needs a "splitColumn".`);
  const wanted = [files.rows].flat().map((cell) => labelKey(String(cell)));
  const taken = rowsWhere(contents, (cell) => wanted.includes(labelKey(cell)));
  if (countOf(taken) > 0) return taken;
  const present = listOf([...new Set(contents.splitCells)].map(quote));
  refuse(path, `No row has the "rows" of "${split}". Choose among the split column's values: ${present}.`);
}

async function readFiles(
  path: string,
  split: Split,
  { images = [], labels }: Given<typeof SPLIT_KEYS>,
  request: ReadRequest,
): Promise<SplitContents> {
  const found: Sorted[] = [];
  for (const name of [images].flat()) found.push(await inputsAt(path, name, 'images'));
  const labelFile = labels === undefined ? undefined : await inputsAt(path, labels, 'labels');
  const parts = found.flatMap((sorted) => sorted.parts).filter(({ holds }) => holds === 'images');
  const pictures = found.flatMap((sorted) => sorted.pictures);
  const where = resolve(dirname(path), [images].flat()[0]);
  if (labelFile && labelFile.parts.filter(({ holds }) => holds === 'labels').length !== 1)
    refuse(path, `The "labels" of "${split}" must be one table or one array of labels, and ${labels} is not.`);
  if (pictures.length <= parts.length) {
    if (parts.length === 0)
      refuse(where, `It holds no images. Correct the "images" of "${split}" in ${basename(path)}.`);
    return readSplit([...parts, ...(labelFile?.parts ?? [])], request);
  }
  if (!labelFile) return readClassFolders(where, pictures, request);
  const [{ input }] = labelFile.parts;
  const listing = await listingIn(input, pictures, { byName: true, stated: request.layout?.imageColumns });
  if (!listing) refuse(input.where, 'None of its columns names the pictures. Name that column with "imageColumns".');
  return readListed(where, listing, request);
}

/** `name` is relative to the layout file. It may go on into an archive, as data.npz/x_train does. */
async function inputsAt(layoutPath: string, name: string, role: Input['role']): Promise<Sorted> {
  const path = resolve(dirname(layoutPath), name);
  const isMember = !existsSync(path) && existsSync(dirname(path)) && !isFolder(dirname(path));
  const { inputs, isLoneFile } = await listInputs(isMember ? dirname(path) : path);
  const keyOf = ({ member = '' }: Input): string => member.replace(/\.npy$/, '');
  const chosen = isMember ? inputs.filter((input) => keyOf(input) === basename(path)) : inputs;
  const arrays = inputs.filter(({ member }) => member !== undefined).map(keyOf);
  if (isMember ? chosen.length === 0 : !isFolder(path) && arrays.length > 1) {
    const archive = isMember ? dirname(name) : name;
    refuse(
      layoutPath,
      `${archive} has the arrays ${listOf(arrays)}. Name one of them, as in "${archive}/${arrays[0]}".`,
    );
  }
  const sorted = await sortInputs(
    chosen.map((input) => ({ ...input, role })),
    isLoneFile || isMember,
  );
  // What is inferred is stored by file name, which two splits may share. A picture's path gives its class.
  for (const { input } of sorted.parts) input.names = [...name.split('/'), ...(isLoneFile ? [] : input.names)];
  sorted.parts.sort((a, b) => compareNames(shortName(a.input), shortName(b.input)));
  return sorted;
}
