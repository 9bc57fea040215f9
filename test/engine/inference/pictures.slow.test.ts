import { predict, train } from 'mnist-train';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { uniform } from '#src/engine/core/random.js';
import { TINY } from '../../support/training.js';
import { AREA, digit, grey, likeness, onPage, sharedRun, TEST_SPLIT } from './support.js';

const run = sharedRun({ epochs: 1, batchSize: 32, limitTrain: 6000, limitValid: 0 });
const PAGE = [400, 300];
const range = (length: number) => Array.from({ length }, (_, index) => index);
const noise = (at: number) => uniform(1, at) + uniform(2, at) + uniform(3, at) - 1.5;

function rgba(ink: Uint8Array, pixel: (ink: number, x: number, y: number) => number[]) {
  const [width, height] = PAGE;
  const bytes = new Uint8ClampedArray(4 * ink.length);
  for (let at = 0; at < ink.length; at++) bytes.set(pixel(ink[at], at % width, Math.floor(at / width)), 4 * at);
  return sharp(bytes, { raw: { width, height, channels: 4 } });
}

/** Blue ink on grainy paper, lit from one side, with a shadow, a speck and the table's edge. */
function photo(ink: Uint8Array) {
  return rgba(ink, (value, x, y) => {
    const light = y > 285 ? 0.2 : (1 - x / 1400) * (x + y < 130 ? 0.7 : 1);
    const cover = Math.hypot(x - 360, y - 30) < 3 ? 1 : value / 255;
    const mix = (paper: number, pen: number) => light * (paper + (pen - paper) * cover) + 10 * noise(400 * y + x);
    return [mix(225, 30), mix(220, 40), mix(200, 120), 255];
  });
}

test("MNIST's framing is found in its training images", () => {
  expect(run.result.model.framing).toEqual({ subject: 'strokes', box: 20, centre: 'mass' });
});

test('200 test digits, enlarged, moved, inverted and saved as JPEG, lose at most 2 points of accuracy', async () => {
  const pictures = [];
  for (const index of range(200)) {
    const side = 60 + Math.floor(220 * uniform(index, 0));
    const page = await onPage(digit(index), side, PAGE, [uniform(index, 1), uniform(index, 2)]);
    pictures.push(await grey(page, PAGE[0]).negate().jpeg({ quality: 75 }).toBuffer());
  }
  const correct = (answers) => answers.filter((answer, i) => answer.class === String(TEST_SPLIT.labels[i])).length;
  const plain = correct(await predict(run.dir, { pixels: TEST_SPLIT.pixels.subarray(0, 200 * AREA) }));
  const prepared = correct(await predict(run.dir, pictures));
  console.log(`Of 200 digits, ${plain} are right as they are, and ${prepared} as JPEG pictures.`);
  expect(plain).toBeGreaterThan(185);
  expect(prepared).toBeGreaterThanOrEqual(plain - 4);
});

test('an image that is framed like the dataset is unchanged, and its negative is only inverted', async () => {
  const images = range(300).map(digit);
  const files = await Promise.all(
    images.map((image, i) =>
      grey(image)
        .negate(i % 10 === 0)
        .png()
        .toBuffer(),
    ),
  );
  const seen = (await predict(run.dir, files)).map((answer) => Buffer.from(answer.seen.pixels));
  expect(seen.filter((pixels, i) => !pixels.equals(images[i]))).toEqual([]);
});

describe('the model sees the digit that was drawn', () => {
  const page = (image: Uint8Array) => onPage(image, 170, PAGE);
  const card = (value: number, x: number) => [255 - value, 255 - value, 255 - value, x < 10 || x > 380 ? 0 : 255];
  const ruled = (value: number, _x: number, y: number) => [
    ...Array(3).fill(245 - Math.max(0.8 * value, y % 40 < 2 ? 85 : 0)),
    255,
  ];
  test.each([
    ['light on dark', async (image) => rgba(await page(image), (v) => [40 + 0.8 * v, 50 + 0.8 * v, 60, 255]).png()],
    [
      'in faint pencil',
      async (image) =>
        grey(
          (await page(image)).map((v) => 235 - v / 5),
          400,
        ).jpeg(),
    ],
    ['on ruled paper', async (image) => rgba(await page(image), ruled).jpeg()],
    ['in black on transparent', async (image) => rgba(await page(image), (v) => [0, 0, 0, v]).png()],
    ['in white on transparent', async (image) => rgba(await page(image), (v) => [255, 255, 255, v]).png()],
    ['on a card with a transparent margin', async (image) => rgba(await page(image), card).png()],
    [
      'with 16 bits a pixel',
      async (image) =>
        grey(await page(image), 400)
          .toColourspace('grey16')
          .png(),
    ],
    [
      'in CMYK',
      async (image) =>
        grey(await page(image), 400)
          .negate()
          .toColourspace('cmyk')
          .jpeg(),
    ],
    [
      'cropped to its edges',
      async (image) =>
        sharp(
          await grey(await page(image), 400)
            .png()
            .toBuffer(),
        )
          .trim()
          .png(),
    ],
    ['small and off-centre', async (image) => grey(await onPage(image, 28, [40, 34]), 40).png()],
    ['in a photo with a shadow and a table edge', async (image) => photo(await page(image)).jpeg()],
    [
      'under a shadow that covers most of the page',
      async (image) =>
        rgba(await page(image), (v, x) => [...Array(3).fill((220 - 0.7 * v) * (x < 310 ? 0.5 : 1)), 255]).jpeg(),
    ],
    [
      'on a sheet that lies on a dark table',
      async (image) =>
        grey(
          (await page(image)).map((v) => 220 - 0.7 * v),
          400,
        )
          .extend({ top: 60, bottom: 60, left: 60, right: 60, background: '#444' })
          .jpeg(),
    ],
    [
      'in a large photo with an EXIF rotation',
      async (image) =>
        photo(await page(image))
          .resize(1600)
          .rotate(-90)
          .withMetadata({ orientation: 6 })
          .jpeg(),
    ],
  ])('%s', async (_, draw) => {
    const images = [0, 1, 3, 4, 18, 61].map(digit);
    const files = await Promise.all(images.map(async (image) => (await draw(image)).toBuffer()));
    const answers = await predict(run.dir, files);
    for (const [i, { seen }] of answers.entries()) expect(likeness(seen.pixels, images[i])).toBeGreaterThan(0.85);
  });

  test("with a fine pen, whose line is widened to about MNIST's", async () => {
    const strokes = { 7: 'M300 200H560L400 650', 4: 'M450 200L280 500H600M500 300V680', 1: 'M420 200L400 650' };
    const files = Object.values(strokes).map((path) => {
      const line = `<path d="${path}" fill="none" stroke="black" stroke-width="3"/>`;
      return sharp(Buffer.from(`<svg width="1200" height="900">${line}</svg>`))
        .flatten({ background: 'white' })
        .jpeg()
        .toBuffer();
    });
    const answers = await predict(run.dir, await Promise.all(files));
    expect(answers.map((answer) => answer.class)).toEqual(Object.keys(strokes));
    expect(answers[2].seen.pixels.filter((value) => value > 127).length).toBeGreaterThan(35);
  });
});

test('blank and unreadable pictures get an error each, and the others an answer', async () => {
  const empty = new Uint8Array(PAGE[0] * PAGE[1]);
  const good = await grey(await onPage(digit(0), 200, PAGE), 400)
    .jpeg()
    .toBuffer();
  const blanks = [
    grey(empty, 400).png(),
    grey(new Uint8Array(AREA)).png(),
    rgba(empty, (_, x) => [x, 0, 0, 0]).png(),
    rgba(empty, (_, x, y) => [...Array(3).fill(240 - x / 4 + 10 * noise(400 * y + x)), 255]).jpeg(),
    rgba(empty, (_, x) => [...Array(3).fill(250 - x / 2), 255]).png(),
  ];
  const unreadable = [new Uint8Array(), Buffer.from('<html>'), good.subarray(0, good.length / 2)];
  const answers = await predict(run.dir, [
    ...(await Promise.all(blanks.map((it) => it.toBuffer()))),
    ...unreadable,
    good,
  ]);
  expect(answers.map(({ error }) => error?.match(/blank|cannot be read/)?.[0])).toEqual([
    ...blanks.map(() => 'blank'),
    ...unreadable.map(() => 'cannot be read'),
    undefined,
  ]);
  expect(answers.at(-1).class).toBe('7');
});

describe('other training images', () => {
  const trainedOn = async (pixel: (y: number, x: number, sample: number) => number) => {
    const pixels = Uint8Array.from({ length: 80 * AREA }, (_, at) =>
      pixel(Math.floor(at / 28) % 28, at % 28, Math.floor(at / AREA)),
    );
    const data = { pixels, labels: range(80).map((sample) => sample % 2), height: 28, width: 28 };
    return { pixels, model: (await train({ ...TINY, data })).model };
  };

  test('solid objects on black: a product photo is cropped and inverted, and keeps its shading', async () => {
    const object = (y: number, x: number, sample = 0) => (Math.abs(x - 13.5) < 6 + (sample % 5) ? 115 + 5 * y : 0);
    const { pixels, model } = await trainedOn(object);
    expect(model.framing).toEqual({ subject: 'object', box: 28, centre: 'box' });
    const shot = await grey(await onPage(pixels.subarray(0, AREA), 224, PAGE), 400)
      .negate()
      .png()
      .toBuffer();
    const [{ seen }] = await predict(model, shot);
    expect(likeness(seen.pixels, pixels.subarray(0, AREA))).toBeGreaterThan(0.95);
  });

  test.each([
    ['black', 0, (y: number) => 100 + 5 * y],
    ['white', 255, (y: number) => 220 - 5 * y],
  ])(
    'solid objects on %s: a cut-out keeps its shading, and a photo with no plain background is unfamiliar',
    async (_, background, shade) => {
      const isObject = (x: number, sample = 0) => Math.abs(x - 13.5) < 6 + (sample % 5);
      const { pixels, model } = await trainedOn((y, x, sample) => (isObject(x, sample) ? shade(y) : background));
      const cutOut = rgba(new Uint8Array(400 * 300), (_, x, y) => {
        const [row, column] = [(y - 30) >> 3, (x - 80) >> 3];
        return row >= 0 && row < 28 && isObject(column) ? [shade(row), shade(row), shade(row), 255] : [0, 0, 0, 0];
      });
      const scenery = rgba(new Uint8Array(400 * 300), (_, x, y) => [...range(3).fill(40 + x / 3 + y / 4), 255]);
      const files = await Promise.all([cutOut, scenery].map((it) => it.png().toBuffer()));
      const [object, photo] = await predict(
        { ...model, leastLead: undefined, texture: { ...model.texture, limit: 1e30 } },
        files,
      );
      const fromBackground = (image: Uint8Array) => image.map((value) => Math.abs(value - background));
      expect(likeness(fromBackground(object.seen.pixels), fromBackground(pixels.subarray(0, AREA)))).toBeGreaterThan(
        0.95,
      );
      expect([object.unfamiliar, photo.unfamiliar]).toEqual([false, true]);
    },
  );

  test('whole photos: a picture is only resized, as with crop: false', async () => {
    const { model } = await trainedOn((y, x, sample) => 60 + 3 * y + 2 * x + sample / 2);
    expect(model.framing).toBeUndefined();
    const file = await grey(await onPage(digit(0), 170, PAGE), 400)
      .negate()
      .png()
      .toBuffer();
    const resized = new Uint8Array(
      await sharp(file).resize(28, 28, { fit: 'fill' }).extractChannel(0).raw().toBuffer(),
    );
    expect((await predict(model, file))[0].seen.pixels).toEqual(resized);
    expect((await predict(run.dir, file, { crop: false }))[0].seen.pixels).toEqual(resized);
  });
});
