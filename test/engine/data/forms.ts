// The lossless forms of one set of samples. Each writes them and returns what to give as `data`.
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import {
  csv,
  fileOf,
  folderOf,
  idx,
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

const inOneCell = (s, spell) => rowsOf(s).map(([label, ...pixels]) => [label, spell(pixels)]);
const oneHot = (label, spell = Number) => numbered(10).map((column) => spell(column === label));
const pixelsAnd = (s, labelRows, name = 'y_train.csv') =>
  folderOf({ 'x_train.csv': csv(imagesOf(s)), [name]: csv(labelRows) });
const labelRows = ({ labels }, cellsOf = (label, _row) => [label]) => Array.from(labels, cellsOf);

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
  'a CSV in big-endian UTF-16': (s) => table(utf16(`\ufeff${csv(rowsOf(s))}`).swap16()),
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

  'a CSV with the pixels in one cell': (s) =>
    table(csv([['emotion', 'pixels'], ...inOneCell(s, (it) => it.join(' '))])),
  'a CSV of Python lists, without a header': (s) => table(csv(labelLast(inOneCell(s, (it) => `"[${it.join(', ')}]"`)))),
  "a CSV of lists of NumPy's numbers": (s) =>
    table(csv([['label', 'image'], ...inOneCell(s, (it) => `[${it.map((n) => `np.uint8(${n})`).join(', ')}]`)], '\t')),
  'CSV shards': (s) => {
    const [header, ...rows] = tableOf(s);
    return folderOf({
      'part-9.csv': csv([header, ...rows.slice(0, 50)]),
      'part-10.csv': csv([header, ...rows.slice(50)]),
    });
  },
  'a table whose file names differ in letter case': async (s) =>
    folderOf({
      ...(await pngFiles(s, (_, row) => `Images/IMG_${row}.PNG`)),
      'labels.csv': csv([['file', 'label'], ...labelRows(s, (label, row) => [`images\\img_${row}.png`, label])]),
    }),
  'a table of pictures in folders that are not classes': async (s) =>
    folderOf({
      ...(await pngFiles(s, (_, row) => `part${row % 2}/${row}.png`)),
      'metadata.csv': csv([['file', 'label'], ...labelRows(s, (label, row) => [`${row}.png`, label])]),
    }),

  'a CSV from -1 to 1': (s) =>
    table(
      csv(
        scaled(s, (value) => (2 * value - 1).toFixed(3)),
        ' ',
      ),
    ),
  'a CSV that ends in one-hot columns': (s) =>
    table(csv(rowsOf(s).map(([label, ...pixels]) => [...pixels, ...oneHot(label)]))),
  'a CSV that starts with one-hot columns': (s) =>
    table(csv(rowsOf(s).map(([label, ...pixels]) => [...oneHot(label), ...pixels]))),
  "a CSV with pandas's dummies": (s) =>
    table(
      csv([
        [...pixelNames(784), ...numbered(10).map((label) => `label_${label}`)],
        ...rowsOf(s).map(([label, ...pixels]) => [...pixels, ...oneHot(label, (is) => (is ? 'True' : 'False'))]),
      ]),
    ),
  'a CSV of pixels and one of labels': (s) => pixelsAnd(s, labelRows(s)),
  'the path of the CSV of pixels alone': (s) => join(pixelsAnd(s, labelRows(s)), 'x_train.csv'),
  'labels under a header': (s) => pixelsAnd(s, [['Ziffer'], ...labelRows(s)]),
  'labels under a title and a header': (s) => pixelsAnd(s, [['My digits'], [], ['label'], ...labelRows(s)]),
  "labels with pandas's index and column number": (s) =>
    pixelsAnd(s, [['', 0], ...labelRows(s, (label, row) => [row, label])]),
  'labels among other named fields': (s) =>
    pixelsAnd(s, [['id', 'writer', 'label'], ...labelRows(s, (label, row) => [row, row % 3, label])]),
  'one-hot labels in a file of their own': (s) =>
    pixelsAnd(
      s,
      labelRows(s, (label) => [oneHot(label, (is) => Number(is).toExponential(18)).join(' ')]),
      'labels.txt',
    ),
  'labels in another order, by id': (s) =>
    folderOf({
      'train.csv': csv([['id', ...pixelNames(784)], ...imagesOf(s).map((image, row) => [`n${row}`, ...image])]),
      'train_labels.csv': csv([['id', 'label'], ...labelRows(s, (label, row) => [`n${row}`, label]).reverse()]),
    }),
  'CSVs whose names count their rows': (s) =>
    folderOf({ 'csvTrainImages 60k x 784.csv': csv(imagesOf(s)), 'csvTrainLabel 60k x 1.csv': csv(labelRows(s)) }),
  'an .npy of images and a text file of labels': (s) =>
    folderOf({ 'images.npy': imageArray(s), 'labels.txt': csv(labelRows(s)) }),
  "QMNIST's eight fields": (s) => {
    const fields = Int32Array.from(
      labelRows(s, (label, row) => [label, 4, 300 + (row % 9), row, 30 + label, 9000 + row, 0, 0]).flat(),
    );
    const header = idx([s.labels.length, 8], []).fill(12, 2, 3);
    return folderOf({
      'qmnist-train-images-idx3-ubyte': idx([s.labels.length, 28, 28], s.pixels),
      'qmnist-train-labels-idx2-int': Buffer.concat([header, Buffer.from(fields.buffer).swap32()]),
    });
  },

  'an .npz from -1 to 1': (s) =>
    arrays(
      npy(
        [s.labels.length, 784],
        floats(s).map((value) => 2 * value - 1),
      ),
      labelArray(s),
    ),
  'a zip archive of ./x.npy and ./y.npy': (s) => fileOf('d.zip', npz({ './x': imageArray(s), './y': labelArray(s) })),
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
  'a zip archive whose names start with ./': async (s) =>
    fileOf('d.zip', zipSync({ './': new Uint8Array(), ...under('.', await pngFiles(s)) })),
  'pictures in one folder, and a table of their labels': async (s) =>
    folderOf({
      ...(await pngFiles(s, (_, row) => `images/${row}.png`)),
      'train.csv': csv([['Datei', 'label'], ...labelRows(s, (label, row) => [`${row}.png`, label])]),
      'sample_submission.csv': 'Datei,label\n0.png,0\n1.png,0\n2.png,0\n',
    }),
  'pictures that a table names by their id': async (s) =>
    folderOf({
      ...(await pngFiles(s, (_, row) => `train/${row}.png`)),
      'trainLabels.csv': csv([['id', 'label'], ...labelRows(s, (label, row) => [row, label])]),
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
