import { describe, expect, test } from 'vitest';
import { EventProcessor } from '#src/engine/events/event-processor.js';
import { MetricAggregator } from '#src/engine/events/metric-summary.js';
import { PluginHost } from '#src/engine/events/plugin-host.js';
import { Interrupter } from '#src/engine/parallel/interrupter.js';
import { listener } from '../../support/listener.js';

async function startProcessor(overrides = {}) {
  const [plugin, interrupter] = [listener(overrides), new Interrupter()];
  const host = new PluginHost([plugin], () => ({}), interrupter);
  await host.start({});
  const events = new EventProcessor(host, new MetricAggregator(), interrupter);
  await events.startEpoch();
  return { plugin, interrupter, events };
}

const RATES = [0.1, 0.1, 0.1];

/** A rank's report of steps with these per-rank batch sizes, in which every sample has the loss `loss`. */
function report(sizes: number[], loss = 1) {
  const records = sizes.map((samples) => ({
    samples,
    lossSum: samples * loss,
    correct: 0,
    seconds: 1,
  }));
  return { records, ending: 'go' };
}

describe('the event processor', () => {
  test("merges the ranks' records into one step, weighted by their samples, and sums their progress", async () => {
    const { plugin, events } = await startProcessor();
    await events.startSplit('train', 9);
    await events.steps([report([3, 1], 1), report([1, 0], 5), report([4, 0], 2)], RATES);
    expect(plugin.events.onStep).toMatchObject([
      { step: 1, batchSize: 8, loss: 2, progress: { items: 8, total: 9 } },
      { step: 2, batchSize: 1, loss: 1, progress: { items: 9, total: 9 } },
    ]);
    expect(await events.endSplit()).toEqual({ loss: 17 / 9, accuracy: 0 });
  });

  test('restarts its counts at each epoch, but not the steps', async () => {
    const { plugin, events } = await startProcessor();
    for (const _epoch of [1, 2]) {
      await events.startEpoch();
      await events.startSplit('train', 4);
      await events.steps([report([2]), report([2])], RATES);
      await events.endSplit();
      await events.endEpoch();
    }
    expect(plugin.events.onSplitStart.map(({ progress }) => progress.items)).toEqual([0, 0]);
    expect(plugin.events.onStep[1]).toMatchObject({ step: 2, epoch: 2, progress: { items: 4 } });
  });

  test('emits no step, scores or onEpochEnd for an empty epoch', async () => {
    const { plugin, events } = await startProcessor();
    await events.startSplit('train', undefined);
    await events.steps([report([]), report([])], RATES);
    await events.endSplit();
    await events.endEpoch();
    expect(plugin.heard).toEqual(['run', 'epoch 1', 'train', 'flush', 'end train', 'flush']);
    expect(plugin.events.onSplitEnd).toEqual([{ step: 0, epoch: 1, split: 'train', progress: { items: 0, total: 0 } }]);
  });

  test.each([
    [false, { items: 5, total: 5 }],
    [true, { items: 5 }],
  ])('resolves an unknown total only if nothing stopped (stopped: %s)', async (stopped, progress) => {
    const { plugin, interrupter, events } = await startProcessor();
    await events.startSplit('train', undefined);
    await events.steps([report([3]), report([2])], RATES);
    if (stopped) interrupter.stop('enough');
    await events.endSplit();
    await events.endEpoch();
    expect(plugin.events.onStep[0].progress).toEqual({ items: 5 });
    expect(plugin.events.onSplitEnd[0].progress).toEqual(progress);
    expect(plugin.heard.includes('end epoch 1')).toBe(!stopped);
  });

  test.each([1, 2])("suppresses the epoch's end when flush number %i fails", async (failing) => {
    let flushes = 0;
    const flush = () => (++flushes === failing ? Promise.reject(new Error('disk gone')) : undefined);
    const [witness, interrupter] = [listener(), new Interrupter()];
    const host = new PluginHost([{ name: 'sink', flush }, witness], () => ({}), interrupter);
    await host.start({});
    const events = new EventProcessor(host, new MetricAggregator(), interrupter);
    await events.startSplit('train', 2);
    await events.steps([report([2])], RATES);
    await events.endSplit();
    await events.endEpoch();
    expect(witness.heard).toEqual(['run', 'train', 'step 1', 'flush', 'end train', 'flush']);
    expect(interrupter.error.message).toBe('Plugin "sink" failed in flush: disk gone');
  });

  test('delivers the steps before a loss that is not finite, and none after', async () => {
    const { plugin, interrupter, events } = await startProcessor();
    const broken = report([1, 1, 1]);
    broken.records[1].lossSum = Number.NaN;
    await events.startSplit('train', 8);
    await events.steps([report([1, 1, 1]), broken], RATES);
    await events.steps([report([1]), report([1])], RATES);
    expect(plugin.events.onStep).toHaveLength(1);
    expect(interrupter.error).toMatchObject({ code: 'DIVERGED', message: expect.stringContaining('step 2 is NaN') });
  });
});
