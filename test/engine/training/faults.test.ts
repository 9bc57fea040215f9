import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { loggedLosses, readJson, temporaryFolder } from '../../support/files.js';
import { listener } from '../../support/listener.js';
import { TINY, traceOf, traceOfAltered } from '../../support/training.js';

const TWO_WORKERS = { ...TINY, numWorkers: 2, batchSize: 32, limitTrain: 32 * 500 };

function runWithFault(options, fault?) {
  const begun = new Int32Array(new SharedArrayBuffer(4 * options.numWorkers));
  const run = traceOfAltered(options, {
    placement(placement) {
      placement.replicaModule = new URL('./faulty-replica.js', import.meta.url).href;
      placement.settings = { ...placement.settings, fault, begun };
    },
  });
  return { run, begun };
}

describe('a failing run', { timeout: 60_000 }, () => {
  test.each([
    ['die', 0],
    ['die', 2],
    ['throw', 1],
  ])('names the worker that is made to %s (rank %i) while its peers wait at the barrier', async (kind, rank) => {
    const out = temporaryFolder();
    let late: Promise<unknown> | undefined;
    const plugin = listener({
      onRunEnd(_, context) {
        late = context.weights().catch((error) => error);
      },
    });
    const { run } = runWithFault({ ...TWO_WORKERS, numWorkers: 3, out, plugins: [plugin] }, { kind, rank, step: 40 });
    await expect(run).rejects.toMatchObject({
      code: 'WORKER_FAILED',
      message: expect.stringContaining(`rank ${rank}`),
    });
    expect(plugin.events.onRunEnd).toMatchObject([{ status: 'failed' }]);
    expect(plugin.events.onEpochEnd).toEqual([]);
    expect(await late).toMatchObject({ code: 'WORKER_FAILED' });
    expect(loggedLosses(out).length).toBeGreaterThan(0);
    expect(loggedLosses(out)).toHaveLength(plugin.events.onStep.length);
    expect(readJson(out, 'run.json').outcome).toMatchObject({ status: 'failed', error: { code: 'WORKER_FAILED' } });
  });

  test('names the worker that could not start, and starts no plugin', async () => {
    const plugin = listener();
    const { run } = runWithFault({ ...TWO_WORKERS, plugins: [plugin] }, { rank: 1, step: 0 });
    await expect(run).rejects.toMatchObject({
      code: 'WORKER_FAILED',
      message: expect.stringMatching(/rank 1.*no device/),
    });
    expect(plugin.heard).toEqual([]);
  });

  test('stops all ranks at one step when a hook fails while they hold later batches, and delivers what ran', async () => {
    const [out, witness, cause] = [temporaryFolder(), listener(), new Error('boom')];
    const thrower = listener(
      {
        async onStep({ step }) {
          if (step < 3) return;
          await vi.waitFor(() => expect(Math.min(...begun)).toBeGreaterThan(step), { timeout: 20_000, interval: 1 });
          throw cause;
        },
      },
      'thrower',
    );
    const { run, begun } = runWithFault({ ...TWO_WORKERS, out, plugins: [thrower, witness] });
    const error = await run.catch((rejection) => rejection);
    expect(error).toMatchObject({ code: 'PLUGIN_FAILED', message: 'Plugin "thrower" failed in onStep: boom', cause });
    const delivered = witness.events.onStep.length;
    expect(delivered).toBeGreaterThan(3);
    expect(delivered).toBeLessThan(500);
    expect([...begun, loggedLosses(out).length]).toEqual([delivered, delivered, delivered]);
    // The flush comes from the checkpoint that a failed run saves when its replicas are still valid.
    expect(thrower.heard.slice(-3)).toEqual(['step 3', 'flush', 'failed']);
    expect(witness.heard.slice(-4)).toEqual(['flush', 'end train', 'flush', 'failed']);
    expect(existsSync(join(out, 'model/model.json'))).toBe(true);
  });

  test('never runs more than two step groups ahead of a plugin that waits', async () => {
    let ahead: number[] = [];
    const waiting = listener({
      async onStep(_, context) {
        if (ahead.length > 0) return;
        await sleep(500);
        ahead = [...begun];
        context.stop('seen');
      },
    });
    const { run, begun } = runWithFault({ ...TWO_WORKERS, plugins: [waiting] });
    await run;
    // The first step group has one step, and the second at most eight.
    expect(Math.max(...ahead)).toBeLessThanOrEqual(9);
  });

  test.each([
    'onEpochStart',
    'onSplitStart',
    'onEvalBatch',
    'onSplitEnd',
    'onEpochEnd',
    'onTrainEnd',
    'onMetric',
    'flush',
    'onRunEnd',
  ])('ends every plugin once when %s throws', async (hook) => {
    const fail = () => Promise.reject(new Error('boom'));
    const plugins = [listener(), listener({ [hook]: fail }, 'thrower'), listener()];
    await expect(traceOf({ ...TINY, epochs: 2, plugins })).rejects.toThrow(`Plugin "thrower" failed in ${hook}: boom`);
    expect(plugins.map(({ events }) => events.onRunEnd.length)).toEqual([1, 1, 1]);
    expect(plugins[2].heard.at(-1)).toBe('failed');
  });

  test('ends only the plugins that started when onRunStart throws', async () => {
    const plugins = [listener(), listener({ onRunStart: () => Promise.reject(new Error('boom')) }), listener()];
    await expect(traceOf({ ...TINY, plugins })).rejects.toMatchObject({ code: 'PLUGIN_FAILED' });
    expect(plugins.map(({ heard }) => heard)).toEqual([['run', 'failed'], ['run', 'failed'], []]);
  });

  test('keeps the metrics, but no model, of a run that diverged', async () => {
    const out = temporaryFolder();
    const error = await traceOf({ ...TINY, out, optimizer: 'sgd', learningRate: 1e30 }).catch((rejection) => rejection);
    expect(error.message).toContain(`step ${loggedLosses(out).length + 1} is`);
    expect(loggedLosses(out).length).toBeGreaterThan(0);
    expect(existsSync(join(out, 'model'))).toBe(false);
  });
});
