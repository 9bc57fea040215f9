// Colour images, end to end: from the data to the export.
import { join } from 'node:path';
import { evaluate, exportModel, predict, resume, train } from 'mnist-train';
import { expect, test } from 'vitest';
import { logitsOf } from '#src/engine/inference/logits.js';
import { digits, folderOf, picture } from './engine/data/writers.js';
import { RUNTIMES } from './engine/export/export-checks.js';
import { cutAt, newRunDir, substanceOf } from './engine/runs/support.js';
import { readRecording } from './plugins/rerun/recording.js';
import { colouredDigits } from './support/colour.js';
import { runCommand } from './support/command.js';
import { readJson, temporaryFolder } from './support/files.js';
import { expectClose, TINY } from './support/training.js';

const SIZE = 28 * 28 * 3;
const imageOf = ({ pixels }, row: number) => pixels.subarray(row * SIZE, (row + 1) * SIZE);
const png = (image: Uint8Array) => picture(image, 28, 28, 3).png().toBuffer();

test('red and green digits as 20 classes pass 90% with --color, and evaluate, predict, the export and the recording agree', async () => {
  const [training, valid] = [colouredDigits(2000), colouredDigits(400, 2000)];
  const files = Object.entries({ train: training, test: valid }).flatMap(([split, set]) =>
    set.labels.map(async (label, row) => [`${split}/${label}/${row}.png`, await png(imageOf(set, row))]),
  );
  const [data, out] = [folderOf(Object.fromEntries(await Promise.all(files))), newRunDir()];
  const { stdout } = await runCommand(['--data', data, '--color', '--batch-size', '32', '--out', out, '--json']);
  const { validAccuracy } = JSON.parse(stdout);
  expect(validAccuracy).toBeGreaterThan(0.9);
  expect((await evaluate(out)).accuracy).toBe(validAccuracy);
  expect(readJson(out, 'run.json').data.channels).toBe(3);

  const answers = await predict(
    out,
    valid.labels.map((label, row) => join(data, 'test', label, `${row}.png`)),
  );
  const classes = answers.map((answer) => answer.class);
  expect(classes.filter((name, row) => name === valid.labels[row]).length / 400).toBe(validAccuracy);

  const { classes: names } = await evaluate(out);
  const logits = await RUNTIMES.onnx(await exportModel(out, { format: 'onnx' }), valid.pixels, 3);
  const rows = classes.map((_, row) => [...logits.subarray(20 * row, 20 * (row + 1))]);
  expect(rows.map((row) => names[row.indexOf(Math.max(...row))])).toEqual(classes);

  const { column } = readRecording(join(out, 'run.rrd'));
  expect(column('/mnist/gallery/sample_03', 'Image:buffer')).toEqual([[...imageOf(valid, 3)]]);
  expect(column('/mnist/gallery/sample_03', 'Image:format')).toMatchObject([{ width: 28, height: 28, color_model: 2 }]);

  const large = await picture(imageOf(valid, 1), 28, 28, 3)
    .resize(200)
    .extend({ left: 90, top: 40, background: 'black' })
    .png()
    .toBuffer();
  expect(await predict(out, large)).toMatchObject([{ class: valid.labels[1], seen: { channels: 3 } }]);
}, 120_000);

test.each(['lenet', 'resnet', 'mlp'])('stock tfjs and onnxruntime give the logits of %s in colour', async (name) => {
  const data = colouredDigits(400);
  const { model } = await train({ ...TINY, model: name, data });
  const pixels = data.pixels.subarray(0, 4 * SIZE);
  for (const format of ['tfjs', 'onnx'] as const) {
    const path = await exportModel(model, { format, output: temporaryFolder() });
    const ours = (await logitsOf(model, pixels)).map((logit) => logit / model.temperature);
    expectClose(await RUNTIMES[format](path, pixels, 3), ours, 1e-4);
  }
});

const takes =
  (channels: number) =>
  ({ tf, classes }) =>
    tf.sequential({
      layers: [tf.layers.flatten({ inputShape: [28, 28, channels] }), tf.layers.dense({ units: classes })],
    });

test.each([
  [3, digits(80), 'Greyscale is converted to RGB to match the model'],
  [1, colouredDigits(80), 'Colour is converted to greyscale to match the model'],
])('a model of %i channels converts other data, and says so', async (channels, data, note) => {
  let seen: object;
  const plugin = {
    name: 'looks',
    onRunStart({ data }, { samples }) {
      const { pixels, labels, channels } = samples('train');
      seen = { notes: data.notes.join(), channels: [data.channels, channels, pixels.length / labels.length / 784] };
    },
  };
  const { model } = await train({ ...TINY, model: takes(channels), data, plugins: [plugin] });
  expect(seen).toEqual({ notes: expect.stringContaining(note), channels: [channels, channels, channels] });
  expect((await evaluate(model, { data })).notes.join()).toContain(note);
  const [answer] = await predict(model, { pixels: data.pixels, channels: 4 - channels });
  expect(answer).toMatchObject({ note, seen: { channels } });
});

test('a run in colour resumes bit for bit', async () => {
  const [whole, cut] = [newRunDir(), newRunDir()];
  const options = { ...TINY, epochs: 2, color: true };
  await train({ ...options, out: whole });
  await train({ ...options, out: cut, ...cutAt('onPause', 3) });
  await resume(cut);
  expect(substanceOf(cut)).toEqual(substanceOf(whole));
});
