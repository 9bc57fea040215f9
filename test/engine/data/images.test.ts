import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { expect, test } from 'vitest';
import {
  digits,
  expectRefusal,
  expectSamples,
  fileOf,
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
  const [valid, last] = [noise(4, 4, 5), noise(1, 4, 5)];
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

test('a class may be called train, and names are composed and sorted by their numbers', async () => {
  const names = ['train', 'e\u0301', 'c10', 'c9', '10', '09'];
  const folder = folderOf(await pngFiles(noise(6, 4, 5, 6), (label) => `${names[label]}/a.png`));
  expect((await loadWhole(folder)).classes).toEqual(['09', '10', 'c9', 'c10', 'train', '\u00e9']);
});

test('files that each class numbers for itself, or that have no numbers, take turns', async () => {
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
  const { pixels } = (await loadWhole(folder)).splits.train;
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

test('a photo is turned as its camera recorded', async () => {
  const photo = await flat([80], 4, 8).withMetadata({ orientation: 6 }).jpeg().toBuffer();
  expect(await loadWhole(folderOf({ 'a/0.jpg': photo, 'b/1.jpg': photo }))).toMatchObject({ height: 8, width: 4 });
});

test('what is skipped is named, and a link in a circle is not followed', async () => {
  const files = await pngFiles(samples, (label, row) => `train/${label}/${row}.png`);
  const folder = folderOf({ ...files, 'test/0.png': await png([0]), 'train/0/notes.txt': 'Blurred' });
  symlinkSync(folder, join(folder, 'train/0/loop'), 'junction');
  const { splits, notes } = await loadWhole(folder);
  expectSamples(splits.train, samples);
  expect(notes).toEqual([
    'Skipped, as they are no images: train/0/notes.txt',
    "Skipped, as they are in no class's folder: test/0.png",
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
