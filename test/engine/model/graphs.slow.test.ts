import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCommand, startCommand, TINY_FLAGS } from '../../support/command.js';
import { readJson, temporaryFolder } from '../../support/files.js';
import { TINY, traceOf } from '../../support/training.js';
import { checkpointsOf, newRunDir, substanceOf } from '../runs/support.js';
import { load, save } from './support.js';
import { tf } from './tfjs.js';

const { layers } = tf;
const dense = (units: number, name?: string) => layers.dense({ units, name });
const image = (name?: string) => tf.input({ shape: [784], name });

describe('a functional model', () => {
  const skipping = (block) => () => {
    const inputs = image();
    const stem = dense(8).apply(inputs);
    return tf.model({ inputs, outputs: dense(10).apply(block(stem)) });
  };
  const block = (input) => layers.add().apply([input, layers.dense({ units: 8, activation: 'relu' }).apply(input)]);

  test('trains the same when a block is a model of its own', async () => {
    const flat = skipping(block)();
    const inputs = tf.input({ shape: [8] });
    const nested = skipping((stem) => tf.model({ inputs, outputs: block(inputs) }).apply(stem))();
    nested.setWeights(flat.getWeights());
    expect((await traceOf({ ...TINY, model: nested })).losses).toEqual(
      (await traceOf({ ...TINY, model: flat })).losses,
    );
  });

  test('that adds tensors of different shapes broadcasts the smaller one', async () => {
    const { graph } = await load(skipping((stem) => layers.add({ name: 'odd' }).apply([stem, dense(1).apply(stem)])));
    expect(graph.nodes.findLast(({ label }) => label === 'odd').outputs[0].dims).toEqual([8]);
  });

  test('that concatenates along axis -2, which tfjs treats as the last, is left to tensorflow', async () => {
    const inputs = tf.input({ shape: [28, 28, 1] });
    const joined = layers.concatenate({ name: 'odd', axis: -2 }).apply([inputs, layers.reLU().apply(inputs)]);
    const { graph } = await load(tf.model({ inputs, outputs: dense(10).apply(layers.flatten().apply(joined)) }));
    expect(graph).toEqual({ unsupported: 'layer odd has axis -2' });
  });

  test.each([
    [
      'two inputs',
      /2 inputs, the layers left, right/,
      () => () => {
        const inputs = [image('left'), image('right')];
        return tf.model({ inputs, outputs: dense(10).apply(layers.add().apply(inputs)) });
      },
    ],
    [
      'two outputs',
      /2 outputs, the layers main, extra/,
      () => () => {
        const inputs = image();
        return tf.model({ inputs, outputs: [dense(10, 'main').apply(inputs), dense(10, 'extra').apply(inputs)] });
      },
    ],
    [
      'a sum of incompatible shapes',
      /layer sum\b.*\[8\].*\[5\]/,
      () => skipping((stem) => layers.add({ name: 'sum' }).apply([stem, dense(5).apply(stem)])),
    ],
    [
      'a cycle',
      /layer (sum|inner) is part of a cycle/,
      () => {
        const model = skipping((stem) => layers.add({ name: 'sum' }).apply([stem, dense(8, 'inner').apply(stem)]))();
        return save(model, ({ modelTopology }) => {
          modelTopology.config.layers.find(({ name }) => name === 'inner').inbound_nodes = [[['sum', 0, 0, {}]]];
        });
      },
    ],
  ])('with %s is refused, naming the layer', async (_, cause, source) => {
    await expect(load(await source())).rejects.toMatchObject({
      code: 'INVALID_MODEL',
      message: expect.stringMatching(cause),
    });
  });
});

test('a killed resnet run resumes bit for bit', async () => {
  const flags = [...TINY_FLAGS, ...'--backend native --model resnet --epochs 3 --checkpoint-every 5'.split(' ')];
  const [whole, killed, cwd] = [newRunDir(), newRunDir(), temporaryFolder()];
  const killer = `export default { name: 'killer', onStep({ step }, { run }) {
    if (step === 7 && run.resumedAt === undefined) process.kill(process.pid, 'SIGKILL');
  } };`;
  writeFileSync(join(cwd, 'killer.js'), killer);
  await runCommand([...flags, '--out', whole]);
  const { signal } = await startCommand([...flags, '--plugin', './killer.js', '--out', killed], { cwd }).ended;
  expect([signal, checkpointsOf(killed).at(-1).step <= 5]).toEqual(['SIGKILL', true]);
  expect(await runCommand(['resume', killed])).toMatchObject({ code: 0 });
  expect(substanceOf(killed)).toEqual(substanceOf(whole));
});

test("a built-in model's name always means that model, and ./NAME the folder", async () => {
  const cwd = temporaryFolder();
  const trained = async (...flags: string[]) => {
    const { runDir } = JSON.parse((await runCommand([...TINY_FLAGS, ...flags, '--json'], { cwd })).stdout);
    return readJson(runDir, 'model/model.json').modelTopology.config.name;
  };
  await trained('--model', 'lenet', '--out', 'mlp');
  expect(await trained('--model', 'mlp')).toBe('mlp');
  expect(await trained('--model', './mlp')).toBe('lenet');
});
