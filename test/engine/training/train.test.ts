import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { train } from 'mnist-train';
import { describe, expect, test } from 'vitest';
import { loggedLosses, readJson, temporaryFolder } from '../../support/files.js';
import { listener } from '../../support/listener.js';
import { TINY, traceOf } from '../../support/training.js';

const LONG = { ...TINY, limitTrain: 16 * 2000 };

describe('train()', () => {
  test('calls the hooks in order, with flushes around the end of each split', async () => {
    const plugin = listener({ pauseEvery: { steps: 3 } });
    await train({ ...TINY, numWorkers: 2, epochs: 2, limitTrain: 20, limitValid: 17, plugins: [plugin] });
    const epoch = (number: number, ...steps: string[]) => [
      ...[`epoch ${number}`, 'train', ...steps, 'flush', 'end train', 'flush'],
      ...['valid', 'batch 0', 'batch 16', 'flush', 'end valid', 'flush', `end epoch ${number}`],
    ];
    expect(plugin.heard).toEqual([
      'run',
      ...epoch(1, 'step 1', 'step 2'),
      ...epoch(2, 'step 3', 'pause 3', 'step 4'),
      ...['end training', 'completed'],
    ]);
  });

  test('scores each validation sample exactly once, on any number of workers', async () => {
    let labels = new Uint8Array();
    const plugin = listener({
      onRunStart(_, context) {
        labels = context.samples('valid').labels;
      },
    });
    const result = await train({ ...TINY, numWorkers: 3, limitValid: 101, validBatchSize: 7, plugins: [plugin] });
    const classes = plugin.events.onEvalBatch.flatMap(({ predictions }) => [...predictions.classes]);
    expect(classes).toHaveLength(101);
    expect(result.validAccuracy).toBe(classes.filter((guess, i) => guess === labels[i]).length / 101);
  });

  test('keeps the workers idle during a pause, so the weights and a stop are exact', async () => {
    let weights: { step: number; tensors: object } | undefined;
    const plugin = listener({
      pauseEvery: { steps: 25 },
      async onPause(_, context) {
        await sleep(50);
        weights = await context.weights();
        context.stop('enough');
      },
    });
    const result = await train({ ...LONG, numWorkers: 2, plugins: [plugin] });
    expect(result).toMatchObject({ status: 'stopped', stopReason: 'enough', steps: 25 });
    expect(weights).toEqual({ step: 25, tensors: result.model.tensors });
    expect(plugin.events.onEpochEnd).toEqual([]);
    expect(result.validAccuracy).toBeGreaterThan(0);
  });

  test('delivers every step that ran after a stop from onStep, which may await the workers', async () => {
    let lastStep = 0;
    const plugin = listener({
      async onStep({ step }, context) {
        if (step === 5) context.stop('enough');
        else await context.predict(context.samples('valid').pixels.subarray(0, 784));
      },
      async onRunEnd(_, context) {
        lastStep = (await context.weights()).step;
      },
    });
    const { steps, losses } = await traceOf({ ...LONG, numWorkers: 2, plugins: [plugin] });
    expect(steps).toBeLessThan(2000);
    expect([losses.length, lastStep]).toEqual([steps, steps]);
  });

  test('decides once, for all ranks, to stop after an epoch', async () => {
    const plugin = listener({ onEpochEnd: (_, context) => context.stop('enough') });
    const result = await train({ ...TINY, numWorkers: 3, epochs: 3, plugins: [plugin] });
    expect(result).toMatchObject({ status: 'stopped', epochs: 1, steps: 4 });
    expect(plugin.heard.slice(-3)).toEqual(['end epoch 1', 'end training', 'stopped']);
  });

  test.each([
    [3, { status: 'stopped', epochs: 1, steps: 3 }, 0],
    [4, { status: 'stopped', epochs: 1, steps: 4 }, 1],
    [8, { status: 'completed', epochs: 2, steps: 8 }, 2],
    [99, { status: 'completed', epochs: 2, steps: 8 }, 2],
  ])('honours maxSteps %i of 8', async (maxSteps, expected, finishedEpochs) => {
    const plugin = listener();
    expect(await train({ ...TINY, epochs: 2, maxSteps, plugins: [plugin] })).toMatchObject(expected);
    expect(plugin.events.onEpochEnd).toHaveLength(finishedEpochs);
  });

  test('resolves as interrupted when its signal aborts, before or during the run', async () => {
    expect(await train({ ...LONG, signal: AbortSignal.abort() })).toMatchObject({ status: 'interrupted', steps: 0 });
    const controller = new AbortController();
    const plugins = [listener({ onStep: () => controller.abort() })];
    const { status, steps, losses } = await traceOf({ ...LONG, numWorkers: 2, signal: controller.signal, plugins });
    expect([status, losses.length]).toEqual(['interrupted', steps]);
    expect(steps).toBeLessThan(2000);
  });

  test('keeps two concurrent runs independent', async () => {
    const options = [
      { ...TINY, numWorkers: 2, seed: 1 },
      { ...TINY, seed: 2 },
    ];
    const together = await Promise.all(options.map(traceOf));
    for (const [index, option] of options.entries())
      expect((await traceOf(option)).losses).toEqual(together[index].losses);
  });

  test.each([
    ['constant', [1, 1, 1, 1, 1]],
    ['linear', [1, 1, 0.75, 0.5, 0.25]],
    ['cosine', [1, 1, (1 + Math.SQRT1_2) / 2, 0.5, (1 - Math.SQRT1_2) / 2]],
  ])('follows the %s schedule', async (schedule, shares) => {
    const plugin = listener();
    await train({ ...TINY, limitTrain: 80, schedule, learningRate: 0.01, plugins: [plugin] });
    expect(plugin.events.onStep.map(({ learningRate }) => learningRate)).toEqual(
      shares.map((share) => expect.closeTo(share / 100, 12)),
    );
  });

  test("takes SGD's steps as PyTorch defines them", async () => {
    // At this rate the gradient is negligible, so only decay (a tenth a step) and momentum move a weight.
    const options = {
      ...TINY,
      optimizer: 'sgd',
      schedule: 'constant',
      learningRate: 1e-9,
      weightDecay: 1e8,
      limitValid: 0,
    };
    const first = async (maxSteps: number) =>
      (await train({ ...options, maxSteps })).model.tensors['dense_1/kernel'].values[0];
    const [one, two] = [await first(1), await first(2)];
    expect(two / one).toBeCloseTo((0.9 - 0.1 * (0.9 + 0.9)) / 0.9, 5);
  });

  test('changes the trace with each part of the recipe', async () => {
    const changes = [
      {},
      { augment: false },
      { shuffle: false },
      { labelSmoothing: 0 },
      { normalize: [0, 1] },
      { weightDecay: 1 },
    ];
    const lasts = [];
    for (const change of changes) lasts.push((await traceOf({ ...TINY, ...change })).losses.at(-1));
    expect(new Set(lasts).size).toBe(changes.length);
  });

  test.each([
    [{ epochs: 0 }, 'epochs must be a whole number from 1'],
    [{ learningRate: Number.NaN }, 'learningRate must be a number above 0'],
    [{ epoch: 1 }, 'Did you mean epochs?'],
    [{ plugins: [{}] }, 'must be an object with a name'],
  ])('refuses %o', async (options, message) => {
    await expect(train(options)).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining(message),
    });
  });
});

describe('the run folder', () => {
  test('holds the options, every loss at full precision, and a model that tfjs loads', async () => {
    const out = join(temporaryFolder(), 'new/run');
    let expected = new Float32Array();
    let image = new Uint8Array();
    const plugin = listener({
      async onRunEnd(_, context) {
        image = context.samples('valid').pixels.slice(0, 784);
        expected = (await context.predict(image)).probabilities;
      },
    });
    const { losses, runDir } = await traceOf({ ...TINY, epochs: 2, out, plugins: [plugin] });
    expect(runDir).toBe(out);
    expect(loggedLosses(out)).toMatchObject(losses.map((value, i) => ({ value, step: i + 1, epoch: i < 4 ? 1 : 2 })));
    expect(readJson(out, 'run.json')).toMatchObject({
      format: 2,
      options: { seed: 42, learningRate: 0.012 },
      versions: { node: process.versions.node },
      data: { hash: expect.stringMatching(/^[0-9a-f]{64}$/) },
      outcome: { status: 'completed', steps: 8 },
    });

    const tf = await import('@tensorflow/tfjs');
    const { modelTopology, weightsManifest } = readJson(out, 'model/model.json');
    const weightData = new Uint8Array(readFileSync(join(out, 'model', weightsManifest[0].paths[0]))).buffer;
    const model = await tf.loadLayersModel(
      tf.io.fromMemory({ modelTopology, weightSpecs: weightsManifest[0].weights, weightData }),
    );
    const input = tf.tensor(
      Float32Array.from(image, (pixel) => (pixel / 255 - 0.1307) / 0.3081),
      [1, 28, 28, 1],
    );
    expect([...tf.softmax(model.predict(input)).dataSync()]).toEqual(
      [...expected].map((share) => expect.closeTo(share, 5)),
    );
  });

  test("never takes a folder that holds an earlier run, or someone's files", async () => {
    const [used, occupied] = [temporaryFolder(), temporaryFolder()];
    await train({ ...TINY, out: used });
    const digest = () =>
      createHash('sha256')
        .update(readFileSync(join(used, 'metrics.jsonl')))
        .digest('hex');
    const before = digest();
    await expect(train({ ...TINY, out: used })).rejects.toThrow(/holds an earlier run/);
    expect(digest()).toBe(before);
    writeFileSync(join(occupied, 'notes.txt'), 'mine');
    await expect(train({ ...TINY, out: occupied })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    expect(readdirSync(occupied)).toEqual(['notes.txt']);
  });
});
