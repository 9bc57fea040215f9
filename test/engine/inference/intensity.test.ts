// Inputs are converted to match the pixel intensities of the model's training images.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate, loadDataset, predict, train } from 'mnist-train';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { runCommand } from '../../support/command.js';
import {
  csv,
  digits,
  fileOf,
  folderOf,
  imagesOf,
  load,
  negative,
  pixelNames,
  pngFiles,
  tableOf,
} from '../data/writers.js';
import { AREA, digit, grey, likeness, onPage, sharedRun } from './support.js';

const OPTIONS = { backend: 'wasm', numWorkers: 1, model: 'mlp', epochs: 2, batchSize: 32, limitValid: 0 } as const;
const [samples, held] = [digits(400, 100), digits(30)];
const changed = (set, change) => ({ ...set, pixels: change(set.pixels) });
const dim = (pixels) => pixels.map((value) => Math.round((16 * value) / 255));
const trainedOn = async (data) => (await train({ ...OPTIONS, data })).model;
const seenIn = (answers) => Uint8Array.from(answers.flatMap(({ seen }) => [...seen.pixels]));
const onPaper = async (index) =>
  grey(negative(await onPage(digit(index), 170, [400, 300])), 400)
    .png()
    .toBuffer();

const run = sharedRun({ ...OPTIONS, data: samples });

describe('for a model of light strokes on black', () => {
  test.each([
    ['dark on light', negative],
    ['of both kinds', (pixels) => pixels.map((value, i) => (Math.floor(i / AREA) % 2 ? 255 - value : value))],
  ])('rows and pictures that are %s score as the originals do, with a note', async (_, change) => {
    const other = changed(held, change);
    const { loss } = await evaluate(run.dir, { data: held });
    for (const data of [other, folderOf(await pngFiles(other))]) {
      expect(await evaluate(run.dir, { data })).toMatchObject({
        loss,
        notes: [expect.stringMatching(/match|prepared/)],
      });
    }
    const given = other.pixels.slice();
    const answers = await predict(run.dir, { pixels: given });
    expect([seenIn(answers), given]).toEqual([held.pixels, other.pixels]);
    expect(answers[0].note).toMatch(/dark on light.*converted to match/);
  });

  test('rows from 0 to 16 are stretched', async () => {
    const answers = await predict(run.dir, { pixels: dim(held.pixels) });
    expect(seenIn(answers)).toEqual(dim(held.pixels).map((value) => Math.round((255 * value) / 16)));
    expect(answers[0].note).toMatch(/from 0 to 16, and those of the training images from 0 to 255/);
  });

  test('images that look like the training images are unchanged, without a note', async () => {
    const { loss, notes } = await evaluate(run.dir, { data: folderOf(await pngFiles(held)) });
    expect([loss, notes]).toEqual([(await evaluate(run.dir, { data: held })).loss, []]);
    const answers = await predict(
      run.dir,
      imagesOf(samples).map((image) => ({ pixels: Uint8Array.from(image) })),
    );
    expect(answers.filter(({ note }) => note)).toEqual([]);
  });

  test('evaluate frames large pictures as predict does', async () => {
    const files = await Promise.all([0, 1, 2, 3].map(onPaper));
    const data = folderOf(Object.fromEntries(files.map((bytes, row) => [`${held.labels[row]}/${row}.png`, bytes])));
    const seen = { ...digits(4), pixels: seenIn(await predict(run.dir, files)) };
    expect((await evaluate(run.dir, { data })).loss).toBe((await evaluate(run.dir, { data: seen })).loss);
  });

  test('with crop: false, and in validation data, a mismatch is only reported', async () => {
    const other = changed(held, negative);
    const answers = await predict(run.dir, { pixels: other.pixels }, { crop: false });
    expect([seenIn(answers), answers[0].note]).toEqual([
      other.pixels,
      expect.stringMatching(/dark on light.*`crop: false`/),
    ]);
    expect((await load(samples, { validData: other })).notes).toEqual([
      expect.stringMatching(/validation data.*dark on light/),
    ]);
  });

  test('a model saved without intensity statistics still inverts rows', async () => {
    const { intensity: _, ...earlier } = run.result.model;
    expect(seenIn(await predict(earlier, { pixels: negative(held.pixels) }))).toEqual(held.pixels);
  });
});

test.each([
  ['dark on light', negative],
  ['from 0 to 16', dim],
  ['grey on grey', (pixels) => pixels.map((value) => 200 - Math.round(value / 2))],
])('a dataset that is %s has a framing, and pictures are converted to its intensities', async (_, change) => {
  const model = await trainedOn(changed(samples, change));
  expect(model.framing).toEqual({ subject: 'strokes', box: 20, centre: 'mass' });
  const own = change(digit(0));
  const files = [await onPaper(0), await grey(digit(0)).png().toBuffer(), await grey(own).png().toBuffer()];
  const answers = await predict(model, files);
  const [paper, ink] = change(Uint8Array.of(0, 255));
  for (const { seen } of answers) {
    const strokes = Uint8Array.from(seen.pixels, (value) => (255 * (value - paper)) / (ink - paper));
    expect([seen.pixels[0], Math.max(...strokes)]).toEqual([paper, 255]);
    expect(likeness(strokes, digit(0))).toBeGreaterThan(0.85);
  }
  expect(answers[2].seen.pixels).toEqual(own);
});

test('pictures are also converted to the intensities of a dim dataset without a framing', async () => {
  const moved = samples.pixels.map((_, i, all) => all[i + (Math.floor(i / AREA) % 3) * 3] ?? 0);
  const model = await trainedOn({ ...samples, pixels: dim(moved) });
  expect(model.framing).toBeUndefined();
  const [{ seen }] = await predict(
    model,
    await grey(negative(digit(0)))
      .png()
      .toBuffer(),
  );
  expect(seen.pixels).toEqual(dim(digit(0)));
});

test('where a class is blank, a blank picture of any brightness gets that class', async () => {
  const labels = samples.labels.map((label, row) => (row % 2 ? 0 : label || 1));
  const pixels = samples.pixels.map((value, i) => (labels[Math.floor(i / AREA)] ? value : 0));
  const model = await trainedOn({ ...samples, pixels, labels });
  expect(model.framing).toMatchObject({ box: 20 });
  const pages = [new Uint8Array(AREA), new Uint8Array(100 * AREA).map((_, i) => 230 + ((i * i) % 7))];
  const answers = await predict(
    model,
    await Promise.all(pages.map((page) => grey(page, Math.sqrt(page.length)).png().toBuffer())),
  );
  expect(answers.map((answer) => answer.class)).toEqual(['0', '0']);
});

describe('pixels in memory with a size', async () => {
  const page = negative(await onPage(digit(0), 200, [280, 280]));
  const size = { height: 280, width: 280 };
  const spread = (pixel) => Uint8ClampedArray.from([...page].flatMap(pixel));

  test.each([
    ['grey', { pixels: page }],
    ['colour', { pixels: new Uint8Array(spread((value) => [value, value, value])) }],
    ["a canvas's ImageData", { data: spread((value) => [value, value, value, 255]) }],
    ['black ink on a clear canvas', { data: spread((value) => [0, 0, 0, 255 - value]) }],
  ])('in %s are one picture', async (_, input) => {
    const expected = await predict(run.dir, await grey(page, 280).png().toBuffer());
    expect(await predict(run.dir, { ...input, ...size })).toEqual(expected);
  });

  test("equal to the model's are rows, unless they come from a canvas", async () => {
    expect(seenIn(await predict(run.dir, digits(4)))).toEqual(digits(4).pixels);
    const data = Uint8ClampedArray.from([...digit(0)].flatMap((value) => [value, value, value, 255]));
    for (const input of [{ data }, { pixels: data }]) {
      expect(seenIn(await predict(run.dir, { ...input, height: 28, width: 28 }))).toEqual(digit(0));
    }
  });

  test.each([
    [{ pixels: page, width: 280 }, /both a height and a width/],
    [{ pixels: page, width: 280, height: 200 }, /78400 bytes do not fit a picture of 200 x 280/],
  ])('that does not match their length are refused', (input, message) =>
    expect(predict(run.dir, input)).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringMatching(message),
    }),
  );
});

describe("a test file's ids", () => {
  const table = (name, ids) => {
    const rows = imagesOf(digits(ids.length)).map((image, row) => [ids[row], ...image]);
    return fileOf('test.csv', csv(name === undefined ? rows : [[name, ...pixelNames(AREA)], ...rows]));
  };
  const twelve = (first) => Array.from({ length: 12 }, (_, row) => String(first + row));

  test.each([
    ['id', ['0', '1'], 'id'],
    ['file', twelve(0).map((row) => `${row}.png`), 'file'],
    ['', ['7', '3'], undefined],
    [undefined, twelve(0), undefined],
  ])('under the heading %j stay with their rows', async (name, ids, idColumn) => {
    const answers = await predict(run.dir, table(name, ids));
    expect(answers.map((answer) => [answer.idColumn, answer.id])).toEqual(ids.map((id) => [idColumn, id]));
  });

  test("do not include pandas's default index", async () => {
    expect((await predict(run.dir, table('', twelve(0))))[0]).not.toHaveProperty('id');
  });

  test('are written to a submission as text, under their own column name', async () => {
    const { cwd } = await runCommand(['predict', run.dir, table('Id', ['007', '=1', '0']), '--output', 'out.csv']);
    const classes = (await predict(run.dir, digits(3))).map((answer) => answer.class);
    expect(readFileSync(join(cwd, 'out.csv'), 'utf8')).toBe(
      `Id,Label\n007,${classes[0]}\n'=1,${classes[1]}\n0,${classes[2]}\n`,
    );
  });
});

describe("the scale of a model's training files", () => {
  const ramp = (most: number) => Uint16Array.from({ length: 64 }, (_, i) => Math.round((most * i) / 63));
  const deepPng = (most: number) =>
    sharp(ramp(most), { raw: { height: 8, width: 8, channels: 1 } })
      .toColourspace('grey16')
      .png()
      .toBuffer();
  const brightest = (pixels) => Math.max(...pixels);

  test('holds for dark 12-bit pictures: in the test split, in evaluate and in predict', async () => {
    const [bright, dark] = [await deepPng(4095), await deepPng(1000)];
    const held = { 'bright/0.png': await deepPng(1020), 'dark/0.png': await deepPng(900) };
    const folder = folderOf({
      ...{ 'train/bright/0.png': bright, 'train/dark/0.png': dark },
      ...Object.fromEntries(Object.entries(held).map(([name, file]) => [`test/${name}`, file])),
    });
    const data = await loadDataset(folder);
    expect(brightest(data.splits.valid.pixels)).toBe(64);
    const { model, validLoss } = await train({ ...OPTIONS, limitValid: undefined, data });
    expect((await evaluate(model, { data: folderOf(held) })).loss).toBeCloseTo(validLoss, 5);
    const answers = await predict(model, [dark, await deepPng(65535)]);
    expect(answers.map(({ seen, note }) => [brightest(seen.pixels), note])).toEqual([
      [62, undefined],
      [255, expect.stringMatching(/suggest the scale 0 to 65535/)],
    ]);
  });

  test.each([16, 4080])(
    'holds for rows up to %i that a layout file stated, but not for pixels in memory',
    async (white) => {
      const bytes = changed(held, (pixels) => pixels.map((value) => (value > 128 ? 255 : 0)));
      const rows = csv(tableOf(changed(bytes, (pixels) => Uint16Array.from(pixels, (value) => (value ? white : 0)))));
      const folder = folderOf({
        'd.csv': rows,
        'layout.json': JSON.stringify({ train: 'd.csv', pixelRange: [0, white] }),
      });
      const [data, table, out] = ['layout.json', 'd.csv', 'run'].map((name) => join(folder, name));
      const { validLoss } = await train({ ...OPTIONS, limitValid: undefined, data, validData: table, out });
      expect(seenIn(await predict(out, table, { crop: false }))).toEqual(Uint8Array.from(bytes.pixels));
      for (const other of [table, bytes])
        expect((await evaluate(out, { data: other, crop: false })).loss).toBeCloseTo(validLoss, 5);
      const [{ error }] = await predict(out, fileOf('wide.csv', rows.replaceAll(`,${white},`, ',9000,')));
      expect(error).toMatch(`pixel of 9000. Save pixels on the training data's scale, 0 to ${white}.`);
    },
  );
});
