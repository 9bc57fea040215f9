import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { predict } from 'mnist-train';
import { checkpoints } from 'mnist-train/plugins';
import { expect, test } from 'vitest';
import { uniform } from '#src/engine/core/random.js';
import { runCommand } from '../../support/command.js';
import { describeWithTool } from '../../support/outside-tool.js';
import { FASHION_MNIST, fileOf } from '../data/writers.js';
import { AREA, digit, grey, sharedRun, TEST_SPLIT } from './support.js';

const run = sharedRun({ backend: 'native', quick: true, epochs: 3, plugins: [checkpoints()] });

async function flaggedShare(inputs) {
  const answers = await predict(run.dir, inputs, { backend: 'native' });
  return answers.filter(({ unfamiliar }) => unfamiliar).length / answers.length;
}

const asFiles = (pixels: Uint8Array, change = (picture) => picture.png()) =>
  Promise.all(
    Array.from({ length: 100 }, (_, i) => change(grey(pixels.subarray(i * AREA, (i + 1) * AREA))).toBuffer()),
  );

test('at most 5% of the test digits are unfamiliar, as rows or as enlarged JPEG pictures', async () => {
  expect(await flaggedShare({ pixels: TEST_SPLIT.pixels })).toBeLessThanOrEqual(0.05);
  const photos = await asFiles(TEST_SPLIT.pixels, (picture) => picture.resize(100).negate().jpeg());
  expect(await flaggedShare(photos)).toBeLessThanOrEqual(0.05);
});

test.each([
  ['uniform noise', (at) => 256 * uniform(1, at)],
  ['specks', (at) => (uniform(1, at) < 0.1 ? 255 : 0)],
])('at least 95% of images of %s are unfamiliar, as rows or as pictures', async (_, level) => {
  const pixels = Uint8Array.from({ length: 100 * AREA }, (_, at) => level(at));
  for (const inputs of [{ pixels }, await asFiles(pixels)])
    expect(await flaggedShare(inputs)).toBeGreaterThanOrEqual(0.95);
});

describeWithTool('clothes', FASHION_MNIST, () => {
  test('are unfamiliar: at least 95% as rows, and 80% as pictures, which are prepared like drawings', async () => {
    const pixels = gunzipSync(readFileSync(join(FASHION_MNIST.folder, 't10k-images-idx3-ubyte.gz'))).subarray(
      16,
      16 + 1000 * AREA,
    );
    expect(await flaggedShare({ pixels })).toBeGreaterThanOrEqual(0.95);
    expect(await flaggedShare(await asFiles(pixels))).toBeGreaterThanOrEqual(0.8);
  });
});

test('a checkpoint has the thresholds, and a model without them still predicts', async () => {
  const inputs = { pixels: TEST_SPLIT.pixels.subarray(0, 300 * AREA) };
  const answers = await predict(run.dir, inputs);
  expect(await predict(run.dir, inputs, { checkpoint: 'last' })).toEqual(answers);
  const { texture, leastLead, ...earlier } = run.result.model;
  expect([texture.limit > 0, leastLead > 0]).toEqual([true, true]);
  expect(await predict(earlier, inputs)).toEqual(answers.map(({ unfamiliar: _, ...answer }) => answer));
});

test('the command says which picture is unfamiliar', async () => {
  const noise = Uint8Array.from({ length: AREA }, (_, at) => 256 * uniform(1, at));
  const files = [
    fileOf('seven.png', await grey(digit(0)).png().toBuffer()),
    fileOf('noise.png', await grey(noise).png().toBuffer()),
  ];
  const { stdout } = await runCommand(['predict', run.dir, ...files]);
  expect(stdout).toMatch(/seven.png: 7 \(.*%\)\n.*noise.png: .*unlike the training images\n/);
});

test('a prediction serializes to small JSON', async () => {
  const [answer] = await predict(run.dir, await grey(digit(0)).png().toBuffer());
  const { confidence, probabilities } = answer;
  expect(JSON.parse(JSON.stringify(answer))).toEqual({
    class: '7',
    confidence,
    probabilities: [...probabilities],
    unfamiliar: false,
  });
});
