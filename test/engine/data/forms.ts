// The lossless forms of one set of samples. Each writes them and returns what to give as `data`.
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import {
  csv,
  fileOf,
  folderOf,
  idxFiles,
  imagesOf,
  labelLast,
  npy,
  npz,
  pixelNames,
  pngFiles,
  rowsOf,
  tableOf,
} from './writers.js';

const mapFiles = (files, change) =>
  Object.fromEntries(Object.entries(files).map(([name, bytes]) => change(name, bytes)));
const gzipped = (files, suffix = '.gz') => mapFiles(files, (name, bytes) => [name + suffix, gzipSync(bytes)]);
const under = (folder, files) => mapFiles(files, (name, bytes) => [`${folder}/${name}`, bytes]);
const table = (text) => fileOf('digits.csv', text);
const numbered = (count) => Array.from({ length: count }, (_, i) => i);
const scaled = (samples, spell) =>
  rowsOf(samples).map(([label, ...pixels]) => [label, ...pixels.map((value) => spell(value / 255))]);
const withComma = (value) => value.toFixed(4).replace('.', ',');
const utf16 = (text) => Buffer.from(text, 'utf16le');
const floats = ({ pixels }, Type = Float32Array) => Type.from(pixels, (value) => value / 255);
const labelArray = ({ labels }) => npy([labels.length], labels);
const imageArray = ({ pixels, labels }) => npy([labels.length, 28, 28], pixels);
const arrays = (x, y, level = 0) => fileOf('digits.npz', npz({ x_train: x, y_train: y }, level));

function transposed(samples) {
  const pixels = imagesOf(samples).flatMap((image) => image.map((_, i) => image[(i % 28) * 28 + Math.floor(i / 28)]));
  return { ...samples, pixels: Uint8Array.from(pixels) };
}

function fortranOrder(samples) {
  const count = samples.labels.length;
  const { pixels } = transposed(samples);
  return pixels.map((_, i) => pixels[(i % count) * 784 + Math.floor(i / count)]);
}

export const FORMS = {
  'typed arrays of floats': (s) => ({ ...s, pixels: floats(s), labels: Array.from(s.labels) }),

  'IDX files': (s) => folderOf(idxFiles(s)),
  'gzipped IDX files': (s) => folderOf(gzipped(idxFiles(s))),
  'gzipped IDX files without .gz': (s) => folderOf(gzipped(idxFiles(s), '')),
  'plain IDX files named .gz': (s) => folderOf(mapFiles(idxFiles(s), (name, bytes) => [`${name}.gz`, bytes])),
  'IDX files gzipped in two members': (s) =>
    folderOf(
      mapFiles(idxFiles(s), (name, bytes) => [
        name,
        Buffer.concat([gzipSync(bytes.subarray(0, 99)), gzipSync(bytes.subarray(99))]),
      ]),
    ),
  'IDX files named train-images.idx3-ubyte': (s) =>
    folderOf(mapFiles(idxFiles(s), (name, bytes) => [name.replace('-idx', '.idx'), bytes])),
  "torchvision's MNIST/raw with both forms": (s) =>
    folderOf(under('MNIST/raw', { ...idxFiles(s), ...gzipped(idxFiles(s)) })),
  'IDX files each in a folder of its name': (s) =>
    folderOf(mapFiles(idxFiles(s), (name, bytes) => [`${name}/${name}`, bytes])),
  'the path of the IDX images alone': (s) => join(folderOf(idxFiles(s)), 'train-images-idx3-ubyte'),
  'gzipped IDX files in a zip archive': (s) => fileOf('archive.zip', zipSync(under('digits', gzipped(idxFiles(s))))),
  "EMNIST's transposed IDX files": (s) => folderOf(idxFiles(transposed(s), 'emnist-digits-train')),

  "Kaggle's CSV": (s) => table(csv(tableOf(s))),
  "OpenML's CSV": (s) =>
    table(csv([[...pixelNames(784, 1), 'class'].map((name) => `"${name}"`), ...labelLast(rowsOf(s))])),
  'a CSV with the header 1x1': (s) =>
    table(csv([['label', ...numbered(784).map((i) => `${Math.floor(i / 28) + 1}x${(i % 28) + 1}`)], ...rowsOf(s)])),
  'a CSV without a header': (s) => table(csv(rowsOf(s))),
  'a CSV without a header, label last': (s) => table(csv(labelLast(rowsOf(s)))),
  'a CSV with the label in the middle': (s) =>
    table(csv(tableOf(s).map(([label, ...pixels]) => pixels.toSpliced(100, 0, label)))),
  'a CSV with its columns sorted by name': (s) => {
    const rows = tableOf(s);
    const order = numbered(785).sort((a, b) => (rows[0][a] < rows[0][b] ? -1 : 1));
    return table(csv(rows.map((cells) => order.map((column) => cells[column]))));
  },
  "a CSV with pandas's index": (s) => table(csv(tableOf(s).map((cells, row) => [row ? row - 1 : '', ...cells]))),
  "a CSV with pandas's index and column numbers": (s) =>
    table(csv([['', ...numbered(785)], ...labelLast(rowsOf(s)).map((cells, row) => [row, ...cells])])),
  'a CSV whose label column is also called 0': (s) => table(csv([[0, 0.1, ...numbered(784).slice(1)], ...rowsOf(s)])),
  'a CSV with an index and no header': (s) => table(csv(rowsOf(s).map((cells, row) => [(row * 7) % 1009, ...cells]))),
  'a CSV with tabs, a BOM and CRLF': (s) => table(`\ufeff${csv(tableOf(s), '\t', '\r\n')}`),
  'a CSV with CR alone and spaces after commas': (s) => table(csv(rowsOf(s), ', ', '\r')),
  'a CSV in UTF-16': (s) => table(utf16(`\ufeff${csv(tableOf(s), '\t', '\r\n')}`)),
  'a CSV in big-endian UTF-16 without a BOM': (s) => table(utf16(csv(rowsOf(s))).swap16()),
  'a CSV with every cell quoted': (s) => table(csv(tableOf(s).map((cells) => cells.map((cell) => `"${cell}"`)))),
  'a CSV with blank lines and trailing commas': (s) => table(`\n${csv(tableOf(s), ',', ',\n\n')},,,\n`),
  'a CSV under a title': (s) => table(`sep=;\nDigits, by hand;2024;28;28${';'.repeat(781)}\n\n${csv(tableOf(s), ';')}`),
  'a CSV with a title and no header': (s) => table(`# Digits, 2024\n${csv(rowsOf(s))}`),
  'a CSV from 0 to 1': (s) => table(csv(scaled(s, String))),
  'a CSV with semicolons and decimal commas': (s) => table(csv(labelLast(scaled(s, withComma)), ';')),
  'a CSV with quoted decimal commas': (s) => table(csv(scaled(s, (value) => `"${withComma(value)}"`))),
  'a CSV of 255.0 and labels of 7.0': (s) => table(csv(rowsOf(s).map((cells) => cells.map((cell) => cell.toFixed(1))))),
  "numpy.savetxt's exponents and spaces": (s) =>
    table(
      csv(
        scaled(s, (value) => value.toExponential(6)),
        ' ',
      ),
    ),
  "EMNIST's transposed CSV": (s) => fileOf('emnist-mnist-train.csv', csv(rowsOf(transposed(s)))),
  'a gzipped CSV named .npz': (s) => fileOf('digits.npz', gzipSync(csv(tableOf(s)))),
  "Kaggle's folder, with its unlabelled test.csv": (s) =>
    folderOf({
      'train.csv': csv(tableOf(s)),
      'test.csv': csv(
        tableOf(s)
          .slice(0, 4)
          .map((cells) => cells.slice(1)),
      ),
      'sample_submission.csv': 'ImageId,Label\n1,0\n',
    }),

  'an .npz of bytes': (s) => arrays(imageArray(s), labelArray(s)),
  'a compressed .npz of flat floats': (s) =>
    arrays(npy([s.labels.length, 784], floats(s)), npy([s.labels.length], BigInt64Array.from(s.labels, BigInt)), 1),
  'an .npz with a last channel axis and floats to 255': (s) =>
    arrays(npy([s.labels.length, 28, 28, 1], Float64Array.from(s.pixels)), labelArray(s)),
  'an .npz with a first channel axis': (s) => arrays(npy([s.labels.length, 1, 28, 28], s.pixels), labelArray(s)),
  'an .npz with three equal channels': (s) =>
    arrays(
      npy(
        [s.labels.length, 28, 28, 3],
        new Uint8Array(3 * s.pixels.length).map((_, i) => s.pixels[Math.floor(i / 3)]),
      ),
      labelArray(s),
    ),
  'an .npz with one-hot labels': (s) => {
    const oneHot = new Float32Array(10 * s.labels.length).map((_, i) =>
      Number(s.labels[Math.floor(i / 10)] === i % 10),
    );
    return arrays(imageArray(s), npy([s.labels.length, 10], oneHot));
  },
  'an .npz in Fortran order': (s) => arrays(npy([s.labels.length, 28, 28], fortranOrder(s), true), labelArray(s)),
  "KMNIST's .npz files": (s) =>
    folderOf({
      'kmnist-train-imgs.npz': npz({ arr_0: imageArray(s) }),
      'kmnist-train-labels.npz': npz({ arr_0: labelArray(s) }),
    }),
  '.npy files': (s) => folderOf({ 'X.npy': imageArray(s), 'y.npy': labelArray(s) }),

  'a folder of PNGs for each class, among stray files': async (s) =>
    folderOf({
      ...(await pngFiles(s)),
      '.DS_Store': '\0',
      '3/._7.png': '\0',
      '3/Thumbs.db': '\0',
      'README.md': 'Digits',
    }),
  'folders of colour PNGs under train/': async (s) =>
    folderOf(await pngFiles(s, (label, row) => `digits/train/${label}/${label}_${row}.png`, 'srgb')),
};

/** The same images under other class names, which sort in the same order. */
export const RENAMED_FORMS = {
  "EMNIST's letters, which count from 1": (s) =>
    folderOf(idxFiles({ ...transposed(s), labels: s.labels.map((label) => label + 1) }, 'emnist-letters-train')),
  'a CSV with words for labels': (s) =>
    table(csv(labelLast(rowsOf(s).map(([label, ...pixels]) => [`"size ${5 * label}, ""EU"""`, ...pixels])))),
  'folders named in Devanagari': async (s) =>
    folderOf(await pngFiles(s, (label, row) => `${'०१२३४५६७८९'[label]}/${row}.png`)),
};
