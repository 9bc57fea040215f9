import { execFileSync } from 'node:child_process';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { exportModel, predict, train } from 'mnist-train';
import { createPredictor } from 'mnist-train/runtime';
import { describe, expect, onTestFinished, test } from 'vitest';
import { digit, grey, likeness, onPage, sharedRun } from './engine/inference/support.js';
import { CHROMIUM, launchBrowser } from './plugins/rerun/browser.js';
import { ROOT, temporaryFolder } from './support/files.js';
import { describeWithTool } from './support/outside-tool.js';
import { expectClose, TINY } from './support/training.js';

const RUNTIME = join(ROOT, 'dist/runtime/index.js');
const run = sharedRun({ backend: 'native', quick: true, epochs: 2 });

const exported = async (model) =>
  readFileSync(await exportModel(model, { format: 'safetensors', output: temporaryFolder() }));

/** Black ink on a clear canvas. */
async function canvasOf(index: number, [width, height] = [120, 100]) {
  const ink = await onPage(digit(index), 0.8 * height, [width, height]);
  const data = new Uint8ClampedArray(4 * ink.length);
  for (let at = 0; at < ink.length; at++) data[4 * at + 3] = ink[at];
  return { data, width, height };
}

async function expectAsPredict(model, inputs, options = {}) {
  const answers = await (await createPredictor(await exported(model))).predict(inputs, options);
  const expected = await predict(model, inputs, options);
  const exactPart = ({ probabilities: _, confidence: __, ...rest }) => rest;
  expect(answers.map(exactPart)).toEqual(expected.map(exactPart));
  const flat = (all) => all.flatMap(({ probabilities = [] }) => [...probabilities]);
  expectClose(flat(answers), flat(expected), 1e-4);
  return answers;
}

test.each([{}, { crop: false }, { several: true }])('answers as predict does, with %j', async (options) => {
  const blank = { data: new Uint8ClampedArray(400), height: 10, width: 10 };
  const inputs = [await canvasOf(0), await canvasOf(1, [900, 700]), { pixels: digit(2) }, blank];
  const answers = await expectAsPredict(run.result.model, inputs, options);
  expect(answers.slice(2)).toMatchObject([
    { class: '1', unfamiliar: false },
    { error: expect.stringMatching(/blank/) },
  ]);
});

test.each([['mlp'], ['deep'], ['resnet'], ['mobile'], ['mixer'], ['lenet', true]])('runs %s', async (name, color) => {
  const { model } = await train({ ...TINY, backend: 'native', maxSteps: 2, model: name, color });
  await expectAsPredict(model, [await canvasOf(0), { pixels: digit(1), channels: 1 }]);
});

test('resizes a picture in memory about as its file is resized', async () => {
  const page = await onPage(digit(0), 200, [300, 280]);
  const inputs = [{ pixels: page, width: 300, height: 280 }, await grey(page, 300).png().toBuffer()];
  const [inMemory, file] = await predict(run.dir, inputs, { crop: false });
  expect(likeness(inMemory.seen.pixels, file.seen.pixels)).toBeGreaterThan(0.995);
});

test('names what is wrong with a file or an input', async () => {
  const file = await exported(run.dir);
  const earlier = Buffer.from(file.toString('latin1').replace('"inputs"', '"unused"'), 'latin1');
  const masked = structuredClone(run.result.model);
  masked.topology.config.layers.splice(1, 0, { class_name: 'Masking', config: { name: 'masks', mask_value: 0 } });
  for (const [given, message] of [
    ['model.safetensors', /neither an ArrayBuffer/],
    [new Uint8Array(), /not a safetensors file/],
    [Buffer.from('<!doctype html><p>Not found'), /not a safetensors file/],
    [file.subarray(0, -8), /cut short/],
    [earlier, /earlier release/],
    [await exported(masked), /layer masks is of type Masking.*tfjs/],
  ]) {
    await expect(createPredictor(given)).rejects.toMatchObject({
      code: 'INVALID_MODEL',
      message: expect.stringMatching(message),
    });
  }
  const predictor = await createPredictor(new Uint8Array(file).buffer);
  await expect(predictor.predict('photo.png')).rejects.toThrow(/takes an ImageData/);
  await expect(predictor.predict({ pixels: digit(0) }, { severl: true })).rejects.toThrow(/Unknown option severl/);
});

describe('the one file', () => {
  /** An application that classifies ten drawings, in a folder that has nothing else. */
  async function bundled() {
    const [dir, canvases] = [
      temporaryFolder(),
      await Promise.all([...Array(10).keys()].map((index) => canvasOf(index))),
    ];
    copyFileSync(RUNTIME, join(dir, 'runtime.js'));
    writeFileSync(join(dir, 'model.safetensors'), await exported(run.dir));
    const pictures = JSON.stringify(canvases.map(({ data, ...size }) => ({ ...size, data: [...data] })));
    const contents = `import { createPredictor } from './runtime.js';
      import bytes from './model.safetensors';
      const pictures = ${pictures}.map((it) => ({ ...it, data: Uint8ClampedArray.from(it.data) }));
      createPredictor(bytes).then((it) => it.predict(pictures)).then((all) => console.log(all.map((it) => it.class).join()));`;
    const outfile = join(dir, 'app.js');
    await build({
      stdin: { contents, resolveDir: dir },
      bundle: true,
      minify: true,
      target: 'es2022',
      loader: { '.safetensors': 'binary' },
      outfile,
    });
    return { outfile, classes: (await predict(run.dir, canvases)).map((answer) => answer.class).join() };
  }

  test('is under 1 MB, and needs no import, worker, WebAssembly or Node', () => {
    const code = readFileSync(RUNTIME, 'utf8').replace(/^\s*\/\/.*/gm, '');
    expect(Buffer.byteLength(code)).toBeLessThan(1e6);
    expect(code).not.toMatch(/\b(import|require|Buffer|process|Worker|WebAssembly|eval|Function)\b/);
  });

  test("bundled with esbuild, gives predict's classes in Node", async () => {
    const { outfile, classes } = await bundled();
    const args = ['--disallow-code-generation-from-strings', outfile];
    expect(execFileSync(process.execPath, args, { encoding: 'utf8' }).trim()).toBe(classes);
  });

  describeWithTool('in a browser', CHROMIUM, () => {
    test("bundled with esbuild, gives predict's classes", async () => {
      const [{ outfile, classes }, browser] = [await bundled(), await launchBrowser()];
      onTestFinished(() => browser.close());
      const page = await browser.newPage();
      const [message] = await Promise.all([page.waitForEvent('console'), page.addScriptTag({ path: outfile })]);
      expect(message.text()).toBe(classes);
    });
  });
});
