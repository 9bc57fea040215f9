// Two replicas with shared parameters, in one thread. The helper replica runs whenever the other reports progress, so
// it updates each layer at the earliest allowed moment.
import { expect, onTestFinished, test, vi } from 'vitest';
import { MAX_CHUNKS } from '#src/engine/backends/chunks.js';
import { place } from '#src/engine/backends/cpu/native.js';
import { createReplica } from '#src/engine/backends/cpu/replica.js';
import { allocateGroupMemory } from '#src/engine/parallel/group-memory.js';
import { SharedParameterSync } from '#src/engine/parallel/sync/shared-parameters.js';
import { Claims } from '#src/engine/parallel/sync/strategy.js';
import { ThreadTransport } from '#src/engine/parallel/transport/threads.js';
import { OPTIMIZERS, stateVectors } from '#src/engine/recipe/optimizers.js';
import { resolveOptions } from '#src/engine/recipe/options.js';
import { loadJob } from '#src/engine/training/job.js';
import { graphArchitecture, randomArchitecture } from '../backends/random-architecture.js';
import { randomJob } from '../backends/random-models.js';

async function replicasOf(job) {
  const { batchSize, optimizer } = job.recipe;
  const placement = await place(job.model, { batchSize, optimizer, precision: 'float32', numWorkers: 2 });
  const { shared, chunkClaims } = allocateGroupMemory(placement, job.model);
  const context = { rank: 0, workers: 1, settings: placement.settings };
  const replicas = [0, 1].map(() => createReplica(job, { ...context, sharedMemory: shared.parameters }));
  // Chunks that advance in lockstep cannot be stolen. The helper then has none, and so needs no sums.
  const transports = [new ThreadTransport(ThreadTransport.allocate(1, placement.exchange), 0), { allReduce() {} }];
  const [slow, helper] = replicas.map(
    (replica, i) => new SharedParameterSync(replica.shared, transports[i], new Claims(chunkClaims), shared.counters),
  );
  return { slow, helper, together: replicas[0], alone: createReplica(job, context) };
}

/** Calls `cutIn` after each arrival that `work` counts. */
function interrupted(work, cutIn) {
  const { add } = Atomics;
  let isCuttingIn = false;
  const spy = vi.spyOn(Atomics, 'add').mockImplementation((...args) => {
    const before = add(...args);
    if (isCuttingIn) return before;
    isCuttingIn = true;
    cutIn();
    isCuttingIn = false;
    return before;
  });
  onTestFinished(() => spy.mockRestore());
  work();
  spy.mockRestore();
}

/** Returns how many weights had changed after each of the first step's arrivals. */
async function expectTheBitsOfOneWorker(job) {
  const { slow, helper, together, alone } = await replicasOf(job);
  const { optimizer, batchSize: size } = job.recipe;
  const order = Int32Array.from(job.dataset.splits.train.labels.keys());
  const changed = [];
  for (const step of [1, 2]) {
    const batch = { epoch: step, order, first: 0, size, weight: size, rank: 0, workers: 1 };
    const scalars = OPTIMIZERS[optimizer].scalars({ step, learningRate: 0.01, weightDecay: 0.01 });
    let hasHelped = false;
    interrupted(
      () => slow.computeChunks(batch),
      () => {
        if (!hasHelped) helper.computeChunks({ ...batch, workers: MAX_CHUNKS + 1 });
        hasHelped = true;
        helper.updateReadyStages(scalars);
        if (step === 1)
          changed.push(together.read('weights').filter((value, i) => value !== job.model.weights[i]).length);
      },
    );
    slow.updateReadyStages(scalars);
    alone.gradients(batch);
    alone.update(scalars);
  }
  for (const vector of [...stateVectors(optimizer), 'gradient']) {
    const [actual, expected] = [together, alone].map((replica) => Buffer.from(replica.read(vector).buffer));
    expect(actual.equals(expected), vector).toBe(true);
  }
  return changed;
}

const lenet = (options) => loadJob(resolveOptions({ limitTrain: options.batchSize, limitValid: 0, ...options }));

test('the dense layers are updated while the slowest chunk is still going backward', async () => {
  const job = await lenet({ batchSize: 128 });
  const [last, dense, second, first] = await expectTheBitsOfOneWorker(job);
  expect(last).toBeLessThan(1290);
  expect(dense).toBeGreaterThan(65_000);
  expect(second).toBeGreaterThan(dense + 12_000);
  expect(first).toBeGreaterThan(second + 400);
});

test('with clipping, nothing is updated until all is summed', async () => {
  const changed = await expectTheBitsOfOneWorker(await lenet({ batchSize: 50, clipNorm: 0.5 }));
  expect(changed.map((count) => count > 0)).toEqual([false, false, false, true]);
});

test.each([
  ['a single chunk', { batchSize: 5 }],
  ['chunks of two passes', { batchSize: 300, optimizer: 'sgd' }],
  ['batch statistics', { batchSize: 40, model: 'resnet' }],
])('%s: bit-identical to one worker', async (_, options) => {
  await expectTheBitsOfOneWorker(await lenet(options));
});

test.each(Array.from({ length: 30 }, (_, i) => i + 1))('random model %i: bit-identical to one worker', async (seed) => {
  const { model, job } = await randomJob(seed, seed % 2 ? graphArchitecture : randomArchitecture);
  model.dispose();
  await expectTheBitsOfOneWorker(job);
});
