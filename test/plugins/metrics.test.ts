import { setTimeout as sleep } from 'node:timers/promises';
import { train } from 'mnist-train';
import { lossTrace, memoryLogger, scalarMetric } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { describe, expect, test, vi } from 'vitest';
import { metricTable } from '#src/cli/metric-table.js';
import { TINY } from '../support/training.js';
import { countingEpochs, refusal, stepsLasting } from './support/scripts.js';

const epochs = countingEpochs(2, 5);

describe("the engine's metrics", () => {
  test('each split has its values, with a running mean weighted by samples, and the device is text', async () => {
    const logger = memoryLogger();
    const result = await train({ ...TINY, limitTrain: 20, limitValid: 20, plugins: [logger] });
    expect(new Set(logger.metrics.map(({ split, name }) => `${split}/${name}`))).toEqual(
      new Set([
        'system/device',
        ...['loss', 'accuracy', 'throughput', 'learning_rate'].map((name) => `train/${name}`),
        ...['loss', 'accuracy', 'throughput'].map((name) => `valid/${name}`),
      ]),
    );
    expect(logger.values('device', 'system')).toEqual([result.device]);
    for (const split of ['train', 'valid']) {
      const [of16, of4] = logger.metrics.filter((metric) => metric.name === 'loss' && metric.split === split);
      expect(of4.running).toBeCloseTo((16 * of16.value + 4 * of4.value) / 20, 12);
    }
  });

  test.each([
    [' Learning Rate ', 'learning_rate'],
    ['device:cuda', 'device_cuda'],
    ['Größe/2', 'größe_2'],
  ])('the name %j becomes %s', async (label, name) => {
    const { metrics } = await playRun({ name: 'p', onRunStart: (_, { log }) => log(label, 1, { split: 'system' }) });
    expect(metrics[0].name).toBe(name);
  });
});

describe('scalarMetric', () => {
  test("it measures on its cadence and on each epoch's first step, and holds its value between", async () => {
    const value = vi.fn(({ step }) => step);
    const { values } = await playRun(scalarMetric({ name: 'My Metric', every: { steps: 4 }, value }), { epochs });
    expect(value.mock.calls.map(([{ step }]) => step)).toEqual([1, 4, 6, 8]);
    expect(values('my_metric')).toEqual([1, 1, 1, 4, 4, 6, 6, 8, 8, 8]);
  });

  test('undefined keeps the last value, zero does not, and nothing is logged before the first', async () => {
    const readings = [undefined, 5, undefined, 0, undefined];
    const metric = scalarMetric({ name: 'm', value: async ({ step }) => readings[step - 1] });
    expect((await playRun(metric, { epochs: countingEpochs(1, 5) })).values('m')).toEqual([5, 5, 0, 0]);
  });

  test('a cadence in seconds fires once that long has passed', async () => {
    const metric = scalarMetric({ name: 'm', every: { seconds: 1 }, value: ({ step }) => step });
    const { values } = await playRun([stepsLasting(400), metric], { epochs: countingEpochs(1, 7) });
    expect(values('m')).toEqual([1, 1, 3, 3, 3, 6, 6]);
  });

  test('a resumed run holds the value from before its checkpoint', async () => {
    const metric = () => scalarMetric({ name: 'm', every: { steps: 100 }, value: ({ step }) => step });
    const { checkpoints } = await playRun(metric(), { epochs, checkpointAt: 3 });
    const { values } = await playRun(metric(), { epochs, resumeFrom: checkpoints[0] });
    expect(values('m')).toEqual([1, 1, 6, 6, 6, 6, 6]);
  });

  test('bad options are refused by name', () => {
    expect(() => scalarMetric({ name: 'm' })).toThrow(refusal(/^scalarMetric: value is missing/));
    expect(() => scalarMetric({ name: 'm', value: () => 1, every: 5 })).toThrow(refusal(/every must be \{ steps: N/));
    expect(() => lossTrace({ evry: { steps: 2 } })).toThrow(refusal(/Did you mean every\?/));
  });
});

describe('lossTrace', () => {
  test("it samples on its cadence and on each epoch's first step, and each instance has its own trace", async () => {
    const [all, sparse] = [lossTrace(), lossTrace({ every: { steps: 4 } })];
    await playRun([all, sparse], { epochs });
    expect(sparse.take()).toEqual([1, 4, 6, 8]);
    expect([sparse.length, sparse.take(), all.length]).toEqual([0, [], 10]);
    all.reset();
    expect(all.length).toBe(0);
  });

  test("a resumed run's trace has every step once", async () => {
    const { checkpoints } = await playRun(lossTrace(), { epochs, checkpointAt: 7 });
    const trace = lossTrace();
    await playRun(trace, { epochs, resumeFrom: checkpoints[0] });
    expect(trace.take()).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
  });
});

describe('the summary', () => {
  const plain = (columns: number) => ({ columns, style: (_style, text) => text });

  test('the best value follows the goal, which defaults to min for a loss or an error, and max otherwise', async () => {
    const onEpochEnd = ({ epoch }, { log }) => {
      const value = [2, 1, 3][epoch - 1];
      for (const name of ['aux loss', 'top5 error', 'score']) log(name, value);
      log('latency', value, { goal: 'min' });
      log('loss scale', value, { goal: 'max' });
    };
    const { summary } = await playRun({ name: 'p', onEpochEnd }, { epochs: countingEpochs(3, 1) });
    const [least, greatest] = [
      { epoch: 2, value: 1 },
      { epoch: 3, value: 3 },
    ];
    expect(Object.fromEntries(summary.map(({ name, best }) => [name, best]))).toMatchObject({
      ...{ aux_loss: least, top5_error: least, latency: least },
      ...{ score: greatest, loss_scale: greatest },
    });
    expect(summary.find(({ name }) => name === 'score').byEpoch.map(({ value }) => value)).toEqual([2, 1, 3]);
  });

  test('the table of 100 epochs shows a spread of them, and fits the terminal', async () => {
    const { summary } = await playRun([], { epochs: countingEpochs(100, 1) });
    const losses = summary.filter(({ name }) => name === 'loss');
    expect(metricTable(losses, plain(80))).toEqual([
      'Epoch       1      20      40      60      80     100    best   in',
      'train loss  1      20      40      60      80     100       1    1',
      'valid loss  1  0.0500  0.0250  0.0167  0.0125  0.0100  0.0100  100',
    ]);
    expect(Math.max(...metricTable(summary, plain(60)).map((line) => line.length))).toBeLessThanOrEqual(60);
  });

  test.each([1, 2, 6, 7, 11])('the table of %i epochs has the first and the last, and none twice', async (count) => {
    const { summary } = await playRun([], { epochs: countingEpochs(count, 1) });
    const shown = metricTable(summary, plain(200))[0].match(/\d+/g).map(Number);
    expect([shown[0], shown.at(-1), new Set(shown).size]).toEqual([1, count, Math.min(count, 6)]);
  });
});

describe('metrics from a timer', () => {
  test('a fast timer and a slow onMetric neither starve training nor grow a queue', async () => {
    let [timer, logged, heard, mostWaiting] = [undefined, 0, 0, 0];
    const flood = {
      name: 'flood',
      onRunStart(_run, { log }) {
        log('rare', 1);
        timer = setInterval(() => {
          for (let i = 0; i < 100; i++) log('flood', ++logged);
        }, 1);
      },
      async onMetric({ name, value }) {
        if (name !== 'flood') return;
        mostWaiting = Math.max(mostWaiting, logged - value);
        heard = value;
        if (timer) await sleep(2);
      },
      onEpochEnd() {
        timer = clearInterval(timer);
      },
    };
    const { steps, warnings, values } = await playRun(flood, { epochs: countingEpochs(1, 8) });
    expect(steps).toBe(8);
    // The queue's limit, and one burst that came between two hooks.
    expect(mostWaiting).toBeLessThanOrEqual(1000 + 100);
    expect([heard, values('rare')]).toEqual([logged, [1]]);
    expect(warnings).toEqual([expect.stringMatching(/"flood" logs metrics faster than the plugins can process them/)]);
  });

  test('a burst that the plugins keep up with arrives whole and in order', async () => {
    const burst = Array.from({ length: 3000 }, (_, i) => i);
    const onRunStart = (_run, { log }) => void setImmediate(() => burst.map((value) => log('burst', value)));
    const { values, warnings } = await playRun({ name: 'p', onRunStart });
    expect([values('burst'), warnings]).toEqual([burst, []]);
  });

  test('what a hook logs is never dropped, however slow the logger', async () => {
    const burst = Array.from({ length: 3000 }, (_, i) => i);
    const source = { name: 'p', onEpochEnd: (_at, { log }) => void burst.map((value) => log('burst', value)) };
    const { values } = await playRun([source, { name: 'slow', onMetric: () => new Promise(setImmediate) }]);
    expect(values('burst')).toEqual(burst);
  });

  test('an async onMetric that logs in response to its own metrics cannot hang a real run', async () => {
    const onMetric = async (_metric, { log }) => log('echo', await 1);
    expect((await train({ ...TINY, plugins: [{ name: 'echo', onMetric }] })).steps).toBe(4);
  });
});
