import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { around, build, load, save, weightsOf, writeFile } from './support.js';

const small = around((tf) => [
  tf.layers.conv2d({ name: 'conv', filters: 2, kernelSize: 7, strides: 7 }),
  tf.layers.batchNormalization({ name: 'norm' }),
]);

test.each([
  ['as tfjs writes it', (text) => Buffer.from(text)],
  ['with a byte order mark and CRLF', (text) => Buffer.from(`\uFEFF${text.replaceAll(',"', ',\r\n"')}`)],
  ['in UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
  ['in big-endian UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
])('a model.json %s starts from its saved weights', async (_, encode) => {
  const model = build(small);
  const path = await save(model);
  writeFileSync(path, encode(readFileSync(path, 'utf8')));
  expect((await load(path)).named).toEqual(weightsOf(model));
});

test('a topology without weights starts from the seed', async () => {
  const path = writeFile('model.json', build(small).toJSON());
  expect((await load(path)).named).toEqual((await load(small)).named);
});

test("quantized weights are decoded, and an optimizer's are left out", async () => {
  const modelTopology = build(around((tf) => [tf.layers.maxPooling2d({ poolSize: 28 })])).toJSON(null, false);
  const quantization = { dtype: 'uint8', min: -1, scale: 0.5 };
  const weights = [
    { name: 'head/kernel', shape: [1, 10], dtype: 'float32', quantization },
    { name: 'head/bias', shape: [10], dtype: 'float32', quantization },
    { name: 'iter', shape: [], dtype: 'int32', group: 'optimizer' },
  ];
  const path = writeFile('model.json', JSON.stringify({ modelTopology, weightsManifest: [{ paths: ['w'], weights }] }));
  writeFile('w', new Uint8Array(24).fill(7), dirname(path));
  expect((await load(path)).weights).toEqual(new Float32Array(20).fill(2.5));
});

test.each([
  ['a missing shard', () => {}, 'its weights file shard2.bin cannot be read', (path) => rmSync(path)],
  ['a short shard', () => {}, /have 13 bytes, but its manifest lists \d+/, (path) => writeFileSync(path, 'abc')],
  [
    'a renamed weight',
    ({ weightsManifest: [{ weights }] }) => Object.assign(weights[0], { name: 'x' }),
    'no conv/kernel',
  ],
  ['a reshaped weight', ({ weightsManifest: [{ weights }] }) => weights[0].shape.reverse(), '[2,1,7,7], not [7,7,1,2]'],
  ['a graph model', (file) => Object.assign(file, { format: 'graph-model' }), 'tfjs_layers_model'],
  [
    'an unknown layer',
    (file) => Object.assign(file.modelTopology.config.layers[2], { class_name: 'Lambda' }),
    'Lambda',
  ],
  [
    'a setting that tfjs drops',
    (file) => Object.assign(file.modelTopology.config.layers[1].config, { groups: 2 }),
    'layer conv has groups 2, which tfjs does not implement',
  ],
  [
    'a layer under two names',
    (file) => Object.assign(file.modelTopology.config.layers[1], { name: 'other' }),
    'layer conv is listed under another name',
  ],
  [
    'a dangling input',
    (file) => Object.assign(file.modelTopology.config.layers[1], { inbound_nodes: [[['nowhere', 0, 0, {}]]] }),
    'layer conv takes an input that no layer produces',
  ],
])('a model.json with %s is refused', async (_, edit, cause, damage = () => {}) => {
  const path = await save(build(small), edit);
  damage(join(dirname(path), 'shard2.bin'));
  const error = await load(path).catch((error) => error);
  expect(error.code).toBe('INVALID_MODEL');
  expect(error.message).toContain(path);
  expect(error.message).toMatch(cause);
});
