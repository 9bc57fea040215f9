import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MnistTrainError } from '#src/engine/core/errors.js';
import { Interrupter } from '#src/engine/parallel/interrupter.js';
import { StepCoordinator } from '#src/engine/parallel/step-coordinator.js';
import { Barrier } from '#src/engine/parallel/transport/barrier.js';
import { ThreadTransport } from '#src/engine/parallel/transport/threads.js';

const DEADLINE = { timeout: 30_000 };

function group(ranks: number) {
  const transport = ThreadTransport.allocate(ranks, { slots: 0, length: 0 });
  const [barrier, interrupter] = [new Barrier(ranks, transport.barrier), new Interrupter()];
  const memory = { transport, coordinator: StepCoordinator.allocate() };
  const start = (script: { batches: number; haltAfterGo?: number }) => {
    const workerData = { memory, halt: interrupter.haltFlag, ...script };
    const thread = new Worker(new URL('./coordinator-thread.js', import.meta.url), { workerData, execArgv: [] });
    onTestFinished(() => void thread.terminate());
    const decisions = new Promise((resolve, reject) => {
      thread.on('message', (message) => Array.isArray(message) && resolve(message)).on('error', reject);
    });
    const waiting = new Promise((resolve) => thread.once('message', resolve)).then(() => sleep(50));
    return { decisions, waiting };
  };
  const run = (...scripts) => Promise.all(scripts.map((script) => start(script).decisions));
  return { barrier, interrupter, start, run };
}

const go = (count: number) => Array(count).fill('go');

describe('the step coordinator', DEADLINE, () => {
  test('says go while all have a batch, and ends the epoch when none has', async () => {
    const decisions = await group(3).run({ batches: 500 }, { batches: 500 }, { batches: 500 });
    expect(decisions).toEqual(Array(3).fill([...go(500), 'epochEnd']));
  });

  test('ends an empty epoch without a step', async () => {
    expect(await group(2).run({ batches: 0 }, { batches: 0 })).toEqual([['epochEnd'], ['epochEnd']]);
  });

  test('allows no partial step when only some have a batch', async () => {
    const decisions = await group(3).run({ batches: 3 }, { batches: 2 }, { batches: 3 });
    expect(decisions).toEqual(Array(3).fill([...go(2), 'disagreement']));
  });

  test.each([
    ['stop', (interrupter) => interrupter.stop('enough')],
    ['error', (interrupter) => interrupter.fail(new MnistTrainError('PLUGIN_FAILED', 'a hook failed'))],
  ])('a pending %s also stops a rank that already holds its batch', async (_, halt) => {
    const { interrupter, start } = group(2);
    const early = start({ batches: 5 });
    await early.waiting;
    halt(interrupter);
    const late = start({ batches: 5 });
    expect([await early.decisions, await late.decisions]).toEqual([['stop'], ['stop']]);
  });

  test.each([1, 2, 37])('no rank stops alone when one halts the run right after go number %i', async (haltAfterGo) => {
    const decisions = await group(3).run({ batches: 99 }, { batches: 99, haltAfterGo }, { batches: 99 });
    expect(decisions).toEqual(Array(3).fill([...go(haltAfterGo), 'stop']));
  });

  test('an aborted barrier releases present and future waiters', async () => {
    const { barrier, start } = group(3);
    const present = start({ batches: 5 });
    await present.waiting;
    barrier.abort();
    expect(await present.decisions).toEqual(['aborted']);
    expect(await start({ batches: 5 }).decisions).toEqual(['aborted']);
  });
});

describe('the interrupter', () => {
  test('keeps a stop separate from an error, and reports the first of each first', () => {
    const interrupter = new Interrupter();
    expect(interrupter).toMatchObject({ status: 'completed', halted: false });
    interrupter.stop('first');
    interrupter.stop('second');
    expect(interrupter).toMatchObject({ status: 'stopped', stopReason: 'first', halted: true, aborted: false });
    const errors = ['one', 'two'].map((message) => new MnistTrainError('PLUGIN_FAILED', message));
    for (const error of errors) interrupter.fail(error);
    expect(interrupter).toMatchObject({ status: 'failed', stopReason: 'first', aborted: true });
    expect(interrupter.error).toMatchObject({ code: 'PLUGIN_FAILED', message: 'one\nAlso: two' });
  });
});
