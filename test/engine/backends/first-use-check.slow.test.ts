import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { predict, train } from 'mnist-train';
import { expect, test } from 'vitest';
import { shippedPtx } from '#src/engine/backends/cuda/programs.js';
import { traceOf } from '../../support/training.js';
import { countOf, describeOnEmulatedGpu, emulate, fault, GEFORCE, H100, lastFault, P100 } from './cuda/emulation.js';

const ONE_STEP = { backend: 'cuda', epochs: 1, batchSize: 4, limitTrain: 4, limitValid: 0 };

/** Whether a run of one step took any other step. */
async function checks(machine = {}, options = {}) {
  emulate(machine);
  await train({ ...ONE_STEP, ...options });
  return countOf('cuGraphLaunch') > 1;
}

describeOnEmulatedGpu('the first-use check', () => {
  test('runs once for each GPU model, driver and network', async () => {
    expect([await checks(), await checks(), await checks({}, { seed: 7, batchSize: 8 })]).toEqual([true, false, false]);
    expect(await checks({ gpus: [H100, GEFORCE] }, { gpus: [1] })).toBe(true);
    expect(await checks({ version: 12_040 })).toBe(true);
    expect(await checks({}, { model: 'deep' })).toBe(true);
  });

  test.each([
    ['one worker', {}],
    ['two workers with batch statistics', { model: 'deep', batchSize: 2, numWorkers: 2, optimizer: 'sgd' }],
  ])('changes no result of %s', async (_, options) => {
    const job = { ...ONE_STEP, limitTrain: 6, limitValid: 2, ...options };
    const [checked, cached] = [await traceOf(job), await traceOf(job)];
    expect([checked.losses, checked.validLoss]).toEqual([cached.losses, cached.validLoss]);
    expect(checked.model.tensors).toEqual(cached.model.tensors);
  });

  test('runs every time where the cache cannot be written, which is no error', async () => {
    writeFileSync(join(process.env.XDG_CACHE_HOME, 'mnist-train'), 'a file, not a folder');
    expect([await checks(), await checks()]).toEqual([true, true]);
  });

  const LAYERED = { gpus: [P100] };
  test.each([
    ['the forward pass', {}, fault('lenet', 'trainSample', 0.1, 'fma.rn.f32', 'selp.f32'), /the (loss|gradient of)/],
    ['the backward pass', {}, fault('lenet', 'trainSample', 0.9, 'fma.rn.f32', 'selp.f32'), /the gradient of conv/],
    ['inference', {}, fault('lenet', 'inferSample', 0.5, 'fma.rn.f32', 'selp.f32'), /the logits/],
    ['the optimizer', {}, fault('update', 'sumAndUpdate_adamw', 1, 'sqrt.rn.f32', 'abs.f32'), /the update of weights/],
    ['a layer', LAYERED, fault('layers', 'inputGradient32', 0, 'fma.rn.f32', 'selp.f32'), /the gradient of conv/],
    ['an address', {}, fault('lenet', 'trainSample', 0, 'st.global.f32 \t[%rd', 'st.shared.f32 [%rd'), /LAUNCH_FAILED/],
  ])('refuses one wrong instruction in %s, and caches no pass', async (_, machine, miscompile, finding) => {
    emulate({ ...machine, miscompile });
    const message = expect.stringMatching(new RegExp(`first-use check \\(.*${finding.source}`));
    await expect(train(ONE_STEP)).rejects.toMatchObject({ code: 'BACKEND_UNAVAILABLE', message });
    expect(readdirSync(process.env.XDG_CACHE_HOME)).toEqual([]);
  });

  test('guards inference too', async () => {
    const { model } = await train({ ...ONE_STEP, backend: 'wasm' });
    const blank = { pixels: new Uint8Array(784) };
    emulate({ miscompile: fault('lenet', 'inferSample', 0.5, 'fma.rn.f32', 'selp.f32') });
    await expect(predict(model, blank, { backend: 'cuda' })).rejects.toThrow(/first-use check \(the logits/);
    emulate();
    expect(await predict(model, blank, { backend: 'cuda' })).toHaveLength(1);
    expect(countOf('trainSample')).toBe(0);
  });

  test.each([0.03, 0.5, 0.97])('and the interpreter detect a missing barrier (at %f of trainSample)', async (place) => {
    const around = shippedPtx('lenet')
      .split('.entry inferSample')[0]
      .match(/bar\.sync \t0;(\n.*){4}/g);
    const right = around[Math.floor(place * around.length)];
    emulate({ miscompile: [right, right.replace('bar.sync \t0;', '')] });
    await expect(train(ONE_STEP)).rejects.toThrow('LAUNCH_FAILED');
    expect(lastFault()).toMatch(/^in trainSample .*(races with|nothing wrote)/);
  });
});
