import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate, exportModel, predict } from 'mnist-train';
import { expect, test } from 'vitest';
import { halfToNumber, pack, unpack } from '#src/engine/files/quantization.js';
import { logitsOf } from '#src/engine/inference/logits.js';
import { createPredictor } from '#src/runtime/index.js';
import { runCommand } from '../../support/command.js';
import { temporaryFolder } from '../../support/files.js';
import { expectClose } from '../../support/training.js';
import { digits } from '../data/writers.js';
import { AREA, sharedRun, TEST_SPLIT } from '../inference/support.js';
import { RUNTIMES } from './export-checks.js';

const run = sharedRun({ backend: 'native', epochs: 1 });
const pixels = TEST_SPLIT.pixels.subarray(0, 4 * AREA);

test('float16 has the known encodings, and keeps every value that it can hold', () => {
  const bitsOf = (values) => [
    ...pack({ shape: [1, values.length], values: Float32Array.from(values) }, 'float16').values,
  ];
  expect(bitsOf([0, 1, -2, 1 / 3, 65504, 2 ** -24, 1.9999, 1e-9])).toEqual([
    0, 0x3c00, 0xc000, 0x3555, 0x7bff, 1, 0x4000, 0,
  ]);
  const finite = [...Array(0x7c00).keys()];
  expect(bitsOf(finite.map(halfToNumber))).toEqual(finite);
  expect(pack({ shape: [1, 1], values: Float32Array.of(1e5) }, 'float16').type).toBe('float32');
});

test('int8 is within half a step of each weight, and keeps zeros', () => {
  const values = Float32Array.of(-0.55, 0, 0.123, 2);
  const restored = unpack(pack({ shape: [2, 2], values }, 'int8'));
  expectClose(restored, values, 0.005);
  expect(restored[1]).toBe(0);
});

test.each(['int8', 'float16'] as const)(
  '%s gives the same model in tfjs, onnxruntime, the runtime and predict',
  async (quantize) => {
    const { model } = run.result;
    const rounded = Object.entries(model.tensors).map(([name, it]) => [
      name,
      { ...it, values: unpack(pack(it, quantize)) },
    ]);
    const expected = { ...model, tensors: Object.fromEntries(rounded) };
    const logits = (await logitsOf(expected, pixels)).map((logit) => logit / model.temperature);
    const write = (format) => exportModel(model, { format, quantize, output: temporaryFolder() });
    for (const format of ['tfjs', 'onnx'])
      expectClose(await RUNTIMES[format](await write(format), pixels), logits, 1e-4);

    const file = readFileSync(await write('safetensors'));
    expect(file.includes(`"conv2d_1/kernel":{"dtype":"${quantize === 'int8' ? 'I8' : 'F16'}"`)).toBe(true);
    const flat = (answers) => answers.flatMap(({ probabilities }) => [...probabilities]);
    const probabilities = flat(await predict(expected, { pixels }));
    expectClose(flat(await (await createPredictor(file)).predict({ pixels })), probabilities, 1e-4);
    expectClose(flat(await predict(await write('tfjs'), { pixels })), probabilities, 1e-4);
  },
);

test('the command reports the true size and accuracy: int8 is under 35%, and loses at most 0.2 points', async () => {
  const { stdout, stderr } = await runCommand(['export', run.dir, '--format', 'tfjs', '--quantize', 'int8', '--json']);
  const { path, bytes, accuracy } = JSON.parse(stdout);
  expect(stderr).toMatch(/^Size .* before, .* after.*\nAccuracy .* before, .* after, on 10,000 samples/m);
  expect(bytes.after).toBe(statSync(join(path, 'model.json')).size + statSync(join(path, 'weights.bin')).size);
  expect(bytes.after / bytes.before).toBeLessThan(0.35);
  expect(accuracy.after).toBeCloseTo((await evaluate(path)).accuracy, 3);
  expect(accuracy.before - accuracy.after).toBeLessThanOrEqual(0.002);
});

test.each(['onnx', 'safetensors'])(
  '%s in int8 is under 35% of the size, and can be scored on other data',
  async (format) => {
    const [reports, output] = [[], temporaryFolder()];
    const before = statSync(await exportModel(run.dir, { format, output })).size;
    const options = { format, output, quantize: 'int8', data: digits(50), onQuantized: (it) => reports.push(it) };
    const after = statSync(await exportModel(run.dir, options)).size;
    expect(reports).toMatchObject([{ bytes: { before, after }, accuracy: { samples: 50 } }]);
    expect(after / before).toBeLessThan(0.35);
  },
);

test('without samples to score, the export is still written, with a warning', async () => {
  const [warnings, reports] = [[], []];
  const model = { ...run.result.model, classes: [...'abcdefghij'] };
  const callbacks = { onWarning: (it) => warnings.push(it), onQuantized: (it) => reports.push(it) };
  const path = await exportModel(model, { format: 'onnx', quantize: 'int8', output: temporaryFolder(), ...callbacks });
  expect(warnings).toEqual([expect.stringMatching(/not measured.*`data`/)]);
  expect(reports).toEqual([{ bytes: { before: expect.any(Number), after: statSync(path).size } }]);
});
