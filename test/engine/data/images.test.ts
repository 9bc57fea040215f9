import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { crc32, deflateSync } from 'node:zlib';
import { zipSync } from 'fflate';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { decodeAll } from '#src/engine/data/formats/images/read-pictures.js';
import { allocateImages } from '#src/engine/data/pixel-collector.js';
import { decodePicture } from '#src/engine/images/decode.js';
import { decodeSmallPng } from '#src/engine/images/small-png.js';
import {
  digits,
  expectRefusal,
  expectSamples,
  FIXTURE_SAMPLES,
  fileOf,
  fixture,
  folderOf,
  imagesOf,
  load,
  loadWhole,
  noise,
  picture,
  pngFiles,
} from './writers.js';

const samples = noise(6, 4, 5);
const flat = (colour, height, width) =>
  picture(
    Array(height * width)
      .fill(colour)
      .flat(),
    height,
    width,
    colour.length,
  );
const png = (colour, height = 2, width = 2) => flat(colour, height, width).png().toBuffer();

test('train/, val/ and test/ are the three splits, also in a zip archive', async () => {
  const [valid, last] = [noise(4, 4, 5, 2, 2), noise(1, 4, 5, 2, 3)];
  const inSplit = (set, split) => pngFiles(set, (label, row) => `set/${split}/${['cat', 'dog'][label]}/${row}.png`);
  const files = {
    ...(await inSplit(samples, 'Training')),
    ...(await inSplit(valid, 'val')),
    ...(await inSplit(last, 'test')),
  };
  for (const path of [folderOf(files), fileOf('set.zip', zipSync(files))]) {
    const { splits, classes, notes } = await load(path);
    expect({ classes, notes }).toEqual({ classes: ['cat', 'dog'], notes: [] });
    expectSamples(splits.train, samples);
    expectSamples(splits.valid, valid);
    expectSamples(splits.test, last);
  }
});

test('a class may be called train, and names are Unicode-normalized and sorted by their numbers', async () => {
  const names = ['train', 'e\u0301', 'c10', 'c9', '10', '09'];
  const folder = folderOf(await pngFiles(noise(6, 4, 5, 6), (label) => `${names[label]}/a.png`));
  expect((await loadWhole(folder)).classes).toEqual(['09', '10', 'c9', 'c10', 'train', '\u00e9']);
});

test('files that are numbered within each class, or not numbered, are interleaved by class', async () => {
  for (const nameOf of [(row) => `img_${8 + (row >> 1)}`, (row) => 'abcdef'[row]]) {
    const folder = folderOf(await pngFiles(samples, (label, row) => `${label}/${nameOf(row)}.png`));
    expectSamples((await loadWhole(folder)).splits.train, samples);
  }
});

test('JPEG images are close to what was saved', async () => {
  const set = digits(2);
  const [seven, two] = await Promise.all(
    imagesOf(set).map((image) => picture(image, 28, 28).jpeg({ quality: 98 }).toBuffer()),
  );
  const { pixels } = (await loadWhole(folderOf({ '7/0.JPG': seven, '2/1.jpeg': two }))).splits.train;
  expect(Math.max(...Array.from(pixels, (value, i) => Math.abs(value - set.pixels[i])))).toBeLessThan(12);
});

test('colour becomes luma, and what is transparent contrasts with the ink', async () => {
  const drawing = (ink) =>
    picture([ink, ink, ink, 255, ...Array(12).fill(0)], 2, 2, 4)
      .png()
      .toBuffer();
  const folder = folderOf({
    'a/0.png': await png([255, 0, 0]),
    'a/1.png': await drawing(0),
    'b/2.png': await drawing(250),
  });
  const { pixels } = (await loadWhole(folder, { color: false })).splits.train;
  expect(Array.from(pixels)).toEqual([76, 76, 76, 76, 0, 255, 255, 255, 250, 0, 0, 0]);
});

test('mixed sizes become the most common one, within the limit, or the one asked for', async () => {
  const folder = folderOf({
    'a/0.png': await png([9], 7, 7),
    'a/1.png': await png([50], 100, 200),
    'b/2.png': await png([99], 100, 200),
  });
  const dataset = await loadWhole(folder);
  expect(dataset).toMatchObject({ height: 32, width: 64, notes: [expect.stringContaining('resized to 32×64')] });
  const { splits } = await loadWhole(folder, { imageSize: [1, 2] });
  expect(Array.from(splits.train.pixels)).toEqual([9, 9, 50, 50, 99, 99]);
});

test('a photo is rotated according to its EXIF data', async () => {
  const photo = await flat([80], 4, 8).withMetadata({ orientation: 6 }).jpeg().toBuffer();
  expect(await loadWhole(folderOf({ 'a/0.jpg': photo, 'b/1.jpg': photo }))).toMatchObject({ height: 8, width: 4 });
});

test.runIf(process.platform === 'linux')('a class folder whose name is not UTF-8 is refused as such', async () => {
  const folder = folderOf(await pngFiles(samples));
  mkdirSync(Buffer.from(join(folder, 'caf\xe9'), 'latin1'));
  await expectRefusal(loadWhole(folder), /caf.: Its name is not UTF-8 text\. Rename it/);
});

test('skipped files are listed, and a symlink cycle is not followed', async () => {
  const files = await pngFiles(samples, (label, row) => `train/${label}/${row}.png`);
  const folder = folderOf({ ...files, 'test/0.png': await png([0]), 'train/0/notes.txt': 'Blurred' });
  symlinkSync(folder, join(folder, 'train/0/loop'), 'junction');
  const { splits, notes } = await loadWhole(folder);
  expectSamples(splits.train, samples);
  expect(notes).toEqual([
    'Skipped files that are not images: train/0/notes.txt',
    'Skipped images that are not in a class folder: test/0.png',
  ]);
});

test('a broken image, one class, or no class folders are refused', async () => {
  const files = await pngFiles(samples);
  const good = files['0/0.png'];
  await expectRefusal(
    load(folderOf({ ...files, '1/9.png': good.subarray(0, -30) })),
    /9\.png: The image is cut short or damaged/,
  );
  const photo = await picture(noise(1, 64, 64).pixels, 64, 64)
    .jpeg()
    .toBuffer();
  await expectRefusal(
    load(folderOf({ ...files, '1/9.jpg': photo.subarray(0, -500) })),
    /9\.jpg: The image is cut short/,
  );
  await expectRefusal(load(folderOf({ ...files, '1/9.png': '<html>' })), /9\.png: It is an HTML page/);
  await expectRefusal(load(folderOf({ 'a/0.png': good, 'a/1.png': good })), /only one class, "a"/);
  await expectRefusal(load(folderOf({ 'train/0.png': good, 'test/1.png': good })), /Make a folder for each class/);
  await expectRefusal(load(fileOf('0.png', good)), /Make a folder for each class/);
});

/** A grey PNG with the given size in its header, and the filtered `rows` as its data. */
function rawPng(height, width, rows) {
  const words = (...values) => Buffer.from(Uint32Array.from(values).buffer).swap32();
  const chunk = (type, ...data) => {
    const body = Buffer.concat([Buffer.from(type), ...data]);
    return Buffer.concat([words(body.length - 4), body, words(crc32(body))]);
  };
  const header = chunk('IHDR', words(width, height), Buffer.of(8, 0, 0, 0, 0));
  return Buffer.concat([
    Buffer.from('89504e470d0a1a0a', 'hex'),
    header,
    chunk('IDAT', deflateSync(rows)),
    chunk('IEND'),
  ]);
}

describe('among many pictures', async () => {
  const many = noise(80, 4, 5);
  const files = await pngFiles(many);
  const broken = {
    '0/7a.png': '',
    '1/20a.png': files['0/0.png'].subarray(0, -30),
    '1/30a.bmp': Buffer.from('BM\x36\0\0\0\0\0\0\0', 'latin1'),
    '0/99.png': rawPng(20_000, 30_000, Buffer.alloc(99)),
  };

  test('up to 5% that cannot be read are named and skipped, also in an archive', async () => {
    const all = { ...files, ...broken, '0/7a.png': new Uint8Array() };
    for (const path of [folderOf(all), fileOf('d.zip', zipSync(all))]) {
      const { splits, notes, hash } = await loadWhole(path);
      expectSamples(splits.train, many);
      expect(hash).toBe((await loadWhole(many)).hash);
      const named =
        '0/7a.png (empty), 1/20a.png (cut short or damaged), 1/30a.bmp (a BMP picture), 0/99.png (too large)';
      expect(notes).toEqual([`Skipped because 4 of the 84 pictures cannot be read: ${named}`]);
    }
  });

  test('more than that, or a whole class, are refused', async () => {
    await expectRefusal(
      load(folderOf({ ...files, ...broken, '0/98.png': '' })),
      /7a\.png: It is empty.*5 of the 85.*5%/,
    );
    await expectRefusal(load(folderOf({ ...files, '2/0.png': '' })), /No picture of the class "2"/);
  });

  test('the most common size wins, even if the pictures that are sampled first have another', async () => {
    const odd = await png([9], 2, 2);
    const mixed = Object.entries(files).map(([name, bytes], row) => [name, row % 3 ? bytes : odd]);
    expect(await loadWhole(folderOf(Object.fromEntries(mixed)))).toMatchObject({ height: 4, width: 5 });
  });

  test('worker threads decode each picture into the right row', async () => {
    const bytes = [...Object.values(files), ...Object.values(files), ...Object.values(files), new Uint8Array()];
    const images = allocateImages('', bytes.length, { height: 4, width: 5, channels: 1 });
    const outcomes = await decodeAll(
      bytes.map((file, row) => ({ file: { bytes: async () => file }, row })),
      images,
      1,
    );
    expect([...images.pixels]).toEqual([...many.pixels, ...many.pixels, ...many.pixels, ...Array(20).fill(0)]);
    expect(outcomes.findIndex(({ problem }) => problem)).toBe(240);
  });
});

test('an oversized picture is reported as too large', () =>
  expect(decodePicture(rawPng(20_000, 30_000, Buffer.alloc(99)), 1)).rejects.toThrow(
    /too large: it has 20000×30000 pixels.*Scale it down/,
  ));

describe("the small PNGs' decoder", () => {
  const size = { height: 4, width: 5 };
  test.each([1, 2, 3, 4, 'palette'])('gives what sharp does for %s channels', async (form) => {
    const channels = form === 'palette' ? 3 : form;
    const [height, width] = [20, 30];
    const file = await picture(noise(channels, height, width).pixels, height, width, channels)
      .toColourspace(channels < 3 ? 'b-w' : 'srgb')
      .png({ palette: form === 'palette', adaptiveFiltering: true })
      .toBuffer();
    const bySharp = await sharp(file)
      .toColourspace(channels < 3 ? 'b-w' : 'srgb')
      .png({ progressive: true })
      .toBuffer();
    expect([file, bySharp].map((bytes) => decodeSmallPng(bytes, { height, width }) !== undefined)).toEqual([
      true,
      false,
    ]);
    for (const wanted of [1, 3]) {
      expect(await decodePicture(file, wanted, { height, width })).toEqual(
        await decodePicture(bySharp, wanted, { height, width }),
      );
    }
  });

  test('leaves a rotated picture, and one that lacks a row, to sharp', async () => {
    const turned = await flat([80], 4, 5).withMetadata({ orientation: 3 }).png().toBuffer();
    const [whole, short] = [24, 18].map((bytes) => rawPng(4, 5, Buffer.alloc(bytes)));
    expect([whole, short, turned].map((file) => decodeSmallPng(file, size) !== undefined)).toEqual([
      true,
      false,
      false,
    ]);
  });
});

describe('pictures of more than 8 bits', () => {
  const expected = [...FIXTURE_SAMPLES.pixels.subarray(20, 40)];
  const deep = (values, channels = 1) =>
    sharp(Uint16Array.from(values), { raw: { height: 1, width: values.length / channels, channels } })
      .toColourspace(channels === 1 ? 'grey16' : 'rgb16')
      .png()
      .toBuffer();

  test.each(['bytes-in-16-bits.png', 'bytes-in-32-bits.tif', 'floats-to-1.tif', 'floats-from-minus-1.tif'])(
    "Pillow's %s has the values of 8 bits, alone and in a set",
    async (name) => {
      const bytes = readFileSync(fixture(name));
      expect([...(await decodePicture(bytes, 1)).pixels]).toEqual(expected);
      const { splits, notes } = await loadWhole(folderOf({ [`a/${name}`]: bytes, [`b/${name}`]: bytes }));
      expect([...splits.train.pixels]).toEqual([...expected, ...expected]);
      expect(notes).toEqual([expect.stringMatching(/more than 8 bits are read on the scale/)]);
    },
  );

  test.each([
    [4095, [0, 255, 0, 12]],
    [65535, [0, 255, 0, 0]],
  ])('a dark picture uses the scale of its dataset, up to %i', async (white, pixels) => {
    const folder = folderOf({ 'a/0.png': await deep([0, white]), 'b/1.png': await deep([0, 200]) });
    expect([...(await loadWhole(folder)).splits.train.pixels]).toEqual(pixels);
  });

  test('opacity has a scale of its own', async () => {
    const file = await deep([200, 100, 50, 65535, 0, 0, 9, 65535], 4);
    expect([...(await decodePicture(file, 3)).pixels]).toEqual([200, 100, 50, 0, 0, 9]);
  });
});
