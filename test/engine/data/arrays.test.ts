import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  expectRefusal,
  expectSamples,
  FIXTURE_SAMPLES,
  fileOf,
  fixture,
  folderOf,
  idx,
  idxFiles,
  load,
  loadWhole,
  noise,
  npy,
  npz,
} from './writers.js';

const IMAGES = 'train-images-idx3-ubyte';
const samples = noise(12, 4, 5, 3);
const files = idxFiles(samples);
const [x, y] = [npy([12, 4, 5], samples.pixels), npy([12], samples.labels)];

describe('files that NumPy wrote', () => {
  const expected = FIXTURE_SAMPLES;

  test.each(['fortran.npz', 'half.npz', 'words.npz'])('%s is read', async (name) => {
    const dataset = await loadWhole(fixture(name));
    expectSamples(dataset.splits.train, expected);
    expect(dataset).toMatchObject({ height: 4, width: 5, classes: [...(name === 'words.npz' ? 'あいう' : '012')] });
  });

  test('x_test is used for validation, and its copies in x_train are left out', async () => {
    const { splits } = await load(fixture('keras.npz'));
    expectSamples(splits.valid, { pixels: expected.pixels.slice(0, 40), labels: [2, 0] });
    expectSamples(splits.train, { pixels: expected.pixels.slice(40), labels: expected.labels.slice(2) });
  });

  test.each(['long-words.npz', 'byte-words.npz'])('the text labels of %s are not truncated', async (name) => {
    const { splits, classes } = await loadWhole(fixture(name));
    expect(Array.from(splits.train.labels, (label) => classes[label])).toEqual(
      'ten two three three two ten'.split(' '),
    );
  });

  test('a pickle is refused', () => expectRefusal(load(fixture('pickled.npz')), /\(y\.npy\): It holds pickled/));
});

test.each([
  ['cut', files[IMAGES].subarray(0, -1), /It is cut short.* 256 bytes, but it has 255/],
  ['cut after gzip', gzipSync(files[IMAGES]).subarray(0, -20), /It is cut short/],
  ['cut before gzip', gzipSync(files[IMAGES].subarray(0, -20)), /It is cut short/],
  ['too long', Buffer.concat([files[IMAGES], Buffer.of(0)]), /It is longer/],
  ['empty', '', /It is empty/],
  ['an HTML page', '\n<!DOCTYPE html><title>404</title>', /It is an HTML page/],
  [
    'a Git LFS pointer',
    'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n',
    /It is a Git LFS pointer/,
  ],
  [
    'one image short',
    idx([11, 4, 5], samples.pixels.subarray(20)),
    /It has 11 images, but .*labels-idx1-ubyte has 12 labels/,
  ],
  ['of 65×65 images', idx([12, 65, 65], []), /Its images are 65×65 pixels, and the limit is 64×64/],
  ['said to hold 4 billion images', idx([4e9, 28, 28], []), /It claims 4000000000 images.*limit of 1 GiB/],
])('an IDX file that is %s is refused, and the error names it', async (_, bytes, message) => {
  const folder = folderOf({ [`${IMAGES}.gz`]: bytes, 'train-labels-idx1-ubyte': files['train-labels-idx1-ubyte'] });
  await expectRefusal(load(folder), new RegExp(`${IMAGES}\\.gz: ${message.source}`));
});

test('a header that claims a gigabyte is refused without allocating it', async () => {
  const claim = [1_300_000, 28, 28];
  const inputs = [
    idx(claim, []),
    gzipSync(idx(claim, [])),
    npy(claim, new Uint8Array(9)),
    npz({ x: npy(claim, new Uint8Array(9)), y }, 1),
  ];
  for (const bytes of inputs) {
    const before = process.memoryUsage().arrayBuffers;
    await expectRefusal(load(fileOf('claim', bytes)), /cut short/);
    expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(1e8);
  }
});

test('an archive member that would unpack past the limit is refused without being read', async () => {
  const archive = Buffer.from(npz({ x, y }, 1));
  archive.writeUInt32LE(3e9, archive.indexOf('PK\x01\x02') + 24);
  await expectRefusal(load(fileOf('d.npz', archive)), /\(x\.npy\): It unpacks to more than the limit of 2 GiB/);
});

test.each([
  ['no labels', { x }, /no labels/],
  ['no images', { y }, /labels but no images/],
  ['test labels without images', { x_train: x, y_train: y, y_test: y }, /\(y_test\.npy\): These labels have no images/],
  ['unnamed splits', { arr_0: x, arr_1: y, arr_2: npy([1, 4, 5], new Uint8Array(20)) }, /either could be the images/],
  ['soft labels', { x, y: npy([12, 2], new Float32Array(24).fill(0.5)) }, /label 1: It is not one-hot/],
  [
    'a NaN',
    { x: npy([12, 4, 5], Float32Array.from(samples.pixels).with(45, Number.NaN)), y },
    /image 3: It has a pixel of NaN/,
  ],
  ['two channels', { x: npy([6, 4, 5, 2], samples.pixels), y }, /Its shape is \[6,4,5,2\]/],
])('an .npz with %s is refused', (_, arrays, message) => expectRefusal(load(fileOf('d.npz', npz(arrays))), message));

describe.each([
  // `unguarded` is where the values start in a file without a checksum. Altered values there cannot be detected.
  { form: 'IDX', name: IMAGES, files, unguarded: 16 },
  { form: 'gzipped IDX', name: IMAGES, files: { ...files, [IMAGES]: gzipSync(files[IMAGES]) } },
  { form: 'npy', name: 'x.npy', files: { 'x.npy': x, 'y.npy': y }, unguarded: 128 },
  { form: 'npz', name: 'd.npz', files: { 'd.npz': npz({ x, y }) } },
  { form: 'compressed npz', name: 'd.npz', files: { 'd.npz': npz({ x, y }, 6) } },
])('a damaged $form file', ({ name, files, unguarded }) => {
  const whole = Buffer.from(files[name]);
  const position = fc.nat(whole.length - 1);
  const check = (damage, judge) => {
    const folder = folderOf(files);
    const property = fc.asyncProperty(damage, async (bytes) => {
      writeFileSync(join(folder, name), bytes);
      await loadWhole(folder).then(
        (dataset) => judge(dataset, bytes),
        (error) => expect(error).toMatchObject({ code: 'INVALID_DATA', message: expect.stringContaining(folder) }),
      );
    });
    // Set PROPERTY_RUNS for a longer search.
    return fc.assert(property, { seed: 20, numRuns: Number(process.env.PROPERTY_RUNS ?? 150) });
  };

  test('is refused wherever it is cut', () =>
    check(
      position.map((length) => whole.subarray(0, length)),
      () => expect.unreachable('It was read'),
    ));

  test('gives a clear error or the right data when bytes are altered', () => {
    const edits = fc.array(fc.tuple(fc.oneof(position, fc.nat(63)), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const altered = edits.map((pairs) =>
      pairs.reduce((bytes, [at, value]) => bytes.with(at, value), Uint8Array.from(whole)),
    );
    return check(altered, ({ splits, height, width }, bytes) => {
      expect([height, width]).toEqual([4, 5]);
      expectSamples(splits.train, { ...samples, ...(unguarded && { pixels: bytes.subarray(unguarded) }) });
    });
  });
});
