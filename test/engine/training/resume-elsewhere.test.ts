import { evaluate, resume, train } from 'mnist-train';
import { expect, test } from 'vitest';
import { loggedLosses } from '../../support/files.js';
import { expectClose, TINY, traceOf } from '../../support/training.js';
import { describeOnEmulatedGpu } from '../backends/cuda/emulation.js';
import { describeWithBinding } from '../backends/tensorflow/binding.js';
import { cutAt, newRunDir } from '../runs/support.js';

const JOB = { ...TINY, batchSize: 4, limitTrain: 24, limitValid: 4, learningRate: 0.002 };

async function changeBackends(backend: 'cuda' | 'tensorflow') {
  const out = newRunDir();
  await train({ ...JOB, out, ...cutAt('onPause', 2) });
  expect(await resume(out, { backend, ...cutAt('onPause', 2) })).toMatchObject({ backend, steps: 4 });
  const { validLoss } = await resume(out, { backend: 'wasm' });
  const losses = loggedLosses(out).map(({ value }) => value);
  expectClose(losses, (await traceOf(JOB)).losses, 1e-4);
  expectClose([(await evaluate(out, { backend })).loss], [validLoss], 1e-4);
}

describeOnEmulatedGpu('with an emulated GPU', () => {
  test('a run goes from wasm to cuda and back, with the losses of a run on wasm', () => changeBackends('cuda'));
});

describeWithBinding('with the tensorflow backend', () => {
  test('a run goes from wasm to it and back, with the losses of a run on wasm', () => changeBackends('tensorflow'));
});
