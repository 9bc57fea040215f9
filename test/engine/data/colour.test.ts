import { describe, expect, test } from 'vitest';
import { expectRefusal, expectSamples, fileOf, folderOf, loadWhole, noise, npy, npz, picture } from './writers.js';

const [COUNT, HEIGHT, WIDTH] = [6, 4, 5];
const AREA = HEIGHT * WIDTH;
const { pixels, labels } = noise(COUNT, HEIGHT, 3 * WIDTH);
const COLOUR = { pixels, labels, height: HEIGHT, width: WIDTH, channels: 3 };

const planes = pixels.map((_, i) => {
  const [sample, channel, pixel] = [Math.floor(i / AREA / 3), Math.floor(i / AREA) % 3, i % AREA];
  return pixels[(sample * AREA + pixel) * 3 + channel];
});
const arrays = (shape, values) => fileOf('set.npz', npz({ x: npy(shape, values), y: npy([COUNT], labels) }));

async function pictures(more = {}) {
  const files = Array.from(labels, async (label, row) => [
    `${label}/${row}.png`,
    await picture(pixels.subarray(row * AREA * 3, (row + 1) * AREA * 3), HEIGHT, WIDTH, 3)
      .png()
      .toBuffer(),
  ]);
  return folderOf({ ...Object.fromEntries(await Promise.all(files)), ...more });
}

describe.each([
  ['image folders', pictures],
  ['an N×H×W×3 array', () => arrays([COUNT, HEIGHT, WIDTH, 3], pixels)],
  ['an N×3×H×W array', () => arrays([COUNT, 3, HEIGHT, WIDTH], planes)],
  [
    'an N×3×H×W array from 0 to 1',
    () =>
      arrays(
        [COUNT, 3, HEIGHT, WIDTH],
        Float32Array.from(planes, (value) => value / 255),
      ),
  ],
  ['memory', () => COLOUR],
])('colour from %s', (_, source) => {
  test.each([undefined, true])('is kept with `color` %s, and has the same hash', async (color) => {
    const { splits, channels, notes, hash } = await loadWhole(await source(), { color });
    expect({ channels, hash }).toEqual({ channels: 3, hash: (await loadWhole(COLOUR)).hash });
    expect(notes.join()).not.toMatch(/grey/i);
    expectSamples(splits.train, COLOUR);
  });

  test('is converted to luma with `color` false, with a note that names the option', async () => {
    const { splits, channels, notes } = await loadWhole(await source(), { color: false });
    const luma = (i: number) => 0.299 * pixels[3 * i] + 0.587 * pixels[3 * i + 1] + 0.114 * pixels[3 * i + 2];
    expect(channels).toBe(1);
    expect(notes.join()).toContain('Colour is converted to greyscale; `color` keeps the colour');
    expectSamples(splits.train, {
      labels,
      pixels: Array.from({ length: COUNT * AREA }, (_, i) => Math.round(luma(i))),
    });
  });
});

test.each([
  ['equal channels', 0],
  ["a scanner's tint", 4],
])('an array with %s is read as greyscale', async (_, tint) => {
  const grey = noise(COUNT, HEIGHT, WIDTH).pixels.map((value) => Math.min(value, 250));
  const tinted = Uint8Array.from([...grey].flatMap((value) => [value, value, value + tint]));
  const { channels, splits } = await loadWhole(arrays([COUNT, HEIGHT, WIDTH, 3], tinted));
  expect(channels).toBe(1);
  expectSamples(splits.train, { labels, pixels: grey });
});

test('a grey file among colour ones is converted to RGB', async () => {
  const grey = await picture(Array(AREA).fill(77), HEIGHT, WIDTH).toColourspace('b-w').png().toBuffer();
  const { splits } = await loadWhole(await pictures({ '0/6.png': grey }), { color: true });
  expectSamples(splits.train, { labels: [...labels, 0], pixels: [...pixels, ...Array(3 * AREA).fill(77)] });
});

test('grey data is converted to RGB for `color`, with a note', async () => {
  const grey = noise(COUNT, HEIGHT, WIDTH);
  const { splits, notes } = await loadWhole(grey, { color: true });
  expect(notes).toEqual(['Greyscale is converted to RGB']);
  expectSamples(splits.train, { labels, pixels: [...grey.pixels].flatMap((value) => [value, value, value]) });
});

test('each channel has its own mean and standard deviation, which `normalize` can set', async () => {
  const data = { pixels: Uint8Array.of(0, 51, 7, 255, 153, 7), labels: [0, 1], height: 1, width: 1, channels: 3 };
  expect((await loadWhole(data)).normalization.byChannel).toEqual([
    { mean: 0.5, std: 0.5 },
    { mean: 0.4, std: 0.2 },
    { mean: 7 / 255, std: 1 },
  ]);
  const { byChannel } = (await loadWhole(data, { normalize: [0.1, 0.2, 0.3, 4, 5, 6] })).normalization;
  expect(byChannel).toEqual([
    { mean: 0.1, std: 4 },
    { mean: 0.2, std: 5 },
    { mean: 0.3, std: 6 },
  ]);
});

test('channels in memory must be 1 or 3, and fit the pixels', async () => {
  await expectRefusal(loadWhole({ ...COLOUR, channels: 4 }), /channels/);
  await expectRefusal(loadWhole({ ...COLOUR, channels: undefined }), /channels/);
});
