// Every kind of file that is read, damaged at random: the outcome is a result or a coded error, in bounded time and memory.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { isUsageError } from '#src/engine/core/errors.js';
import { preparePicture } from '#src/engine/images/prepare.js';
import { openModel } from '#src/engine/inference/open-model.js';
import { restoreModel } from '#src/engine/model/load-model.js';
import { ROOT, temporaryFolder } from '../../support/files.js';
import { load as loadModel } from '../model/support.js';
import {
  csv,
  fixture,
  folderOf,
  idxFiles,
  imagesOf,
  loadWhole,
  noise,
  npy,
  npz,
  picture,
  pngFiles,
  rowsOf,
  tableOf,
} from './writers.js';

/** Set PROPERTY_RUNS and PROPERTY_SEED for a longer search. */
const SEARCH = { seed: Number(process.env.PROPERTY_SEED ?? 18), numRuns: Number(process.env.PROPERTY_RUNS ?? 60) };
/** For one file of a few kilobytes. They are far above what a valid one needs, and catch only a runaway. */
const MOST_CPU_SECONDS = 10;
const MOST_GROWTH_MIB = 400;

/** Imitates truncation, bad disks and careless edits. A field of all ones, or a number with more digits, claims a huge size. */
function damaged(whole: Buffer) {
  const place = fc.oneof(
    fc.nat(whole.length - 1),
    fc.nat(63),
    fc.nat(63).map((back) => Math.max(0, whole.length - 1 - back)),
  );
  const bytes = fc.oneof(
    fc.uint8Array({ minLength: 1, maxLength: 4 }),
    fc.constantFrom('\xff\xff\xff\x7f', '\0\0\0\0', '99999', '-', '"', '\n').map((text) => Buffer.from(text, 'latin1')),
  );
  const edit = fc.tuple(place, bytes, fc.constantFrom('replace', 'replace', 'replace', 'insert', 'delete', 'cut'));
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) =>
    edits.reduce((file, [at, some, how]) => {
      const rest = how === 'cut' ? [] : [file.subarray(how === 'insert' ? at : at + some.length)];
      return Buffer.concat([file.subarray(0, at), ...(['replace', 'insert'].includes(how) ? [some] : []), ...rest]);
    }, whole),
  );
}

/** Linux can reset the peak, so that an earlier test's does not hide this one's. Elsewhere memory is not checked. */
function resetPeakMemory(): boolean {
  if (process.platform === 'linux') writeFileSync('/proc/self/clear_refs', '5');
  return process.platform === 'linux';
}

const peakMiB = () => Number(readFileSync('/proc/self/status', 'utf8').match(/VmHWM:\s*(\d+)/)[1]) / 1024;

/** With `isIntact`, what is read without an error must be what the undamaged file gives. */
async function survives(path: string, read: () => Promise<unknown>, { isCoded = isUsageError, isIntact = false } = {}) {
  const clean = await read();
  const property = fc.asyncProperty(damaged(readFileSync(path)), async (bytes) => {
    writeFileSync(path, bytes);
    const [cpu, peak] = [process.cpuUsage(), resetPeakMemory() && peakMiB()];
    await read().then(
      (result) => isIntact && expect(isDeepStrictEqual(result, clean), 'damage was read as data').toBe(true),
      (error) => expect(isCoded(error), error.stack).toBe(true),
    );
    const { user, system } = process.cpuUsage(cpu);
    expect((user + system) / 1e6).toBeLessThan(MOST_CPU_SECONDS);
    if (peak) expect(peakMiB() - peak).toBeLessThan(MOST_GROWTH_MIB);
  });
  await fc.assert(property, { ...SEARCH, endOnFailure: true });
}

const samples = noise(12, 5, 5, 3);
const [x, y] = [npy([12, 25], samples.pixels), npy([12], samples.labels)];
const pngs = await pngFiles(samples);
const labels = csv([['id', 'label'], ...Array.from(samples.labels, (label, row) => [row, label])]);
const oneHot = rowsOf(samples).map(([label, ...pixels]) => [...pixels, ...[0, 1, 2].map((it) => Number(it === label))]);
const flipped = ({ 'train-images-idx3-ubyte': images, ...others }) => ({
  ...others,
  'train-images-idx3-ubyte': images,
});
const parquet = (name) => ({ 'd.parquet': readFileSync(fixture(`${name}.parquet`)) });

// The first file of each is the one that is damaged.
test.each(
  Object.entries({
    'IDX images': idxFiles(samples),
    'IDX labels': flipped(idxFiles(samples)),
    'an .npy of images': { 'x.npy': x, 'y.npy': y },
    'an .npy of labels': { 'y.npy': y, 'x.npy': x },
    'an .npy of a class': { 'cat.npy': x, 'dog.npy': x },
    'an .npz': { 'd.npz': npz({ x, y }, 6) },
    'a CSV': { 'd.csv': csv(tableOf(samples)) },
    'a CSV in UTF-16': { 'd.csv': Buffer.from(`\ufeff${csv(rowsOf(samples))}`, 'utf16le') },
    'a CSV with the pixels in one cell': {
      'd.csv': csv(rowsOf(samples).map(([label, ...pixels]) => [label, pixels.join(' ')])),
    },
    'a one-hot CSV': { 'd.csv': csv(oneHot) },
    'a gzipped CSV': { 'd.csv.gz': gzipSync(csv(tableOf(samples))) },
    'a file of labels': { 'y.csv': labels, 'x.csv': csv(imagesOf(samples)) },
    'a table of pictures': { 'labels.csv': labels, ...(await pngFiles(samples, (_, row) => `${row}.png`)) },
    'a PNG among others': pngs,
    'a zip archive of pictures': { 'd.zip': zipSync(pngs, { mtime: new Date(2020, 0) }) },
    'Parquet with pictures': parquet('pictures'),
    'Parquet with lists': parquet('lists'),
    'Parquet with one column per pixel': parquet('columns'),
  }),
)('%s', (_, files) => {
  const [folder, [name, ...others]] = [folderOf(files), Object.keys(files)];
  return survives(join(folder, name), () => loadWhole(others.length > 0 ? folder : join(folder, name)));
});

test.each(['png', 'jpeg', 'gif', 'webp', 'tiff', 'avif', 'bytes-in-16-bits.png', 'floats-to-1.tif'])(
  'a picture to classify: %s',
  async (form) => {
    const bytes = form.includes('.')
      ? readFileSync(fixture(form))
      : await picture(samples.pixels, 15, 20).toFormat(form).toBuffer();
    const path = join(folderOf({ picture: bytes }), 'picture');
    const model = { height: 8, width: 8, channels: 1, framing: { subject: 'object', box: 6, centre: 'box' } } as const;
    // predict gives this message as the picture's answer.
    const isExplained = ({ message }) => /^(It cannot be read as a picture|The picture is blank)\./.test(message);
    await survives(path, () => preparePicture(readFileSync(path), model), { isCoded: isExplained });
  },
);

function copyOf(folder: string) {
  const copy = temporaryFolder();
  cpSync(join(ROOT, 'test/fixtures', folder), copy, { recursive: true });
  return copy;
}

// Keras's files have no checksum, so damaged weights cannot be distinguished from trained ones.
test.each([
  'sequential/model.json',
  'functional/model.json',
  'preprocessing/model.json',
  'sequential/group1-shard1of1.bin',
])("Keras's %s", (file) => {
  const folder = copyOf('keras');
  return survives(join(folder, file), () => loadModel(join(folder, file.split('/')[0])));
});

test.each(['run.json', 'model/model.json', 'model/weights.bin', 'checkpoints'])("a run's %s", (file) => {
  const dir = copyOf('run-format-1/run');
  const checkpoint = file === 'checkpoints' ? 'last' : undefined;
  const path = checkpoint ? join(dir, file, readdirSync(join(dir, file)).sort().at(-1)) : join(dir, file);
  const weightsOf = async (source: string, options = {}) =>
    (await restoreModel((await openModel(source, options)).model)).weights;
  // Loading would fall back from a damaged checkpoint to an older one, so only the newest is kept.
  for (const older of checkpoint ? readdirSync(join(dir, file)).sort().slice(0, -1) : [])
    rmSync(join(dir, file, older));
  return survives(path, () => weightsOf(dir, { checkpoint }), { isIntact: true });
});

test("a run's weights.bin, as the model to train from", () => {
  const dir = join(copyOf('run-format-1/run'), 'model');
  const read = async () => (await loadModel(dir)).weights;
  return survives(join(dir, 'weights.bin'), read, { isIntact: true });
});
