import sharp from 'sharp';
import { expect, test } from 'vitest';
import { uniform } from '#src/engine/core/random.js';
import { framingOf } from '#src/engine/images/framing.js';
import { prepareRawPicture } from '#src/engine/images/raw-picture.js';
import { likeness } from './support.js';

const MODEL = { height: 28, width: 28, channels: 1, framing: { subject: 'strokes', box: 20, centre: 'mass' } } as const;

/** Each is 100 high, and starts at the origin. */
const GLYPHS = {
  0: 'M30 0C-10 0 -10 100 30 100C70 100 70 0 30 0',
  1: 'M0 0V100',
  slanted1: 'M35 0L0 100',
  slanted0: 'M50 0C15 0 -20 100 15 100C50 100 85 0 50 0',
  2: 'M0 20C10 -10 60 -5 55 30L0 100H60',
  3: 'M0 5C65 -15 65 45 22 47C75 50 65 115 0 95',
  4: 'M40 0L0 68H62M42 0V100',
  7: 'M0 0H60L20 100',
};

async function draw(parts, [width, height] = [560, 400]) {
  const paths = parts.map(
    ([glyph, x, y, scale = 1]) =>
      `<path d="${GLYPHS[glyph] ?? glyph}" transform="translate(${x} ${y}) scale(${scale})" stroke-width="${7 / scale}"/>`,
  );
  const svg = `<svg width="${width}" height="${height}"><g fill="none" stroke="black" stroke-linecap="round" stroke-linejoin="round">${paths.join('')}</g></svg>`;
  const pixels = await sharp(Buffer.from(svg)).flatten({ background: 'white' }).greyscale().raw().toBuffer();
  return { pixels, width, height, channels: 1 };
}

const marksOf = (picture, options = {}, model = MODEL) => prepareRawPicture(picture, model, options).inputs;

test.each([
  [
    'a small digit at the left edge',
    [
      [4, 0, 150],
      [2, 100, 150],
      [3, 200, 150],
    ],
  ],
  [
    'a small digit at the bottom edge',
    [
      [4, 200, 280],
      [2, 300, 298],
      [3, 400, 280],
    ],
  ],
  [
    'a 1 close to a 0',
    [
      [1, 200, 150],
      [0, 214, 150],
    ],
  ],
  [
    'a slanted 1 within the columns of a 0',
    [
      ['slanted1', 200, 150],
      ['slanted0', 222, 150],
    ],
  ],
  [
    'two 1s close together',
    [
      [1, 200, 150],
      [1, 216, 150],
    ],
  ],
  [
    'a 1 close to a 3',
    [
      [1, 200, 150],
      [3, 214, 150],
    ],
  ],
  [
    'a 0 a third as high as its neighbours',
    [
      [1, 150, 100, 2],
      [0, 200, 220, 0.65],
      [7, 280, 100, 2],
    ],
  ],
  [
    'a small 0 after a 1',
    [
      [1, 150, 100, 2],
      [0, 200, 220, 0.65],
    ],
  ],
])('each character is read as if it stood alone: %s', async (_, parts) => {
  const alone = await Promise.all(
    parts.map(async ([glyph, , , scale]) => marksOf(await draw([[glyph, 100, 100, scale]]))[0]),
  );
  for (const options of [{}, { several: true }]) {
    const marks = marksOf(await draw(parts), options);
    expect(marks).toHaveLength(parts.length);
    for (const [i, { pixels }] of marks.entries()) expect(likeness(pixels, alone[i].pixels)).toBeGreaterThan(0.8);
  }
  expect(marksOf(await draw(parts), { several: false })).toHaveLength(1);
});

test.each([
  ['a 5 with a detached bar', 'M5 5L2 45C65 30 65 110 0 95M20 0H65'],
  ['a 4 in two strokes', 'M10 0L0 60H38M50 0V100'],
  ['a 0 in two arcs', 'M25 0C-10 10 -10 90 25 100M38 0C72 10 72 90 38 100'],
  ['a 7 with a break in its stem', 'M0 0H60L42 45M37 58L20 100'],
  ['a digit beside a margin rule', `${GLYPHS[7]}M-100 -200V300`],
])('one character stays whole: %s', async (_, path) => {
  for (const options of [{}, { several: true }])
    expect(marksOf(await draw([[path, 200, 150]]), options)).toHaveLength(1);
});

test('a model of subjects with separate parts reads a line only when asked', async () => {
  const picture = await draw([
    [1, 200, 150],
    [1, 250, 150],
  ]);
  const [{ pixels }] = marksOf(picture, { several: false });
  const framing = framingOf({ ...MODEL, splits: { train: { pixels: Buffer.concat(Array(20).fill(pixels)) } } });
  expect(framing).toMatchObject({ subject: 'strokes', hasParts: true });
  expect([{}, { several: true }].map((options) => marksOf(picture, options, { ...MODEL, framing }).length)).toEqual([
    1, 2,
  ]);
});

test('a speckled picture is noise, and no line', () => {
  const pixels = Uint8Array.from({ length: 200 * 200 }, (_, at) => (uniform(1, at) < 0.1 ? 255 : 0));
  expect(marksOf({ pixels, height: 200, width: 200, channels: 1 })).toMatchObject([{ isOtherKind: true }]);
});
