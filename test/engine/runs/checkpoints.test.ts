import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { resume, train } from 'mnist-train';
import { checkpoints } from 'mnist-train/plugins';
import { expect, test } from 'vitest';
import { CheckpointWriter } from '#src/engine/runs/checkpoint-writer.js';
import { loggedLosses, temporaryFolder } from '../../support/files.js';
import { otherWarnings, TINY } from '../../support/training.js';
import { checkpointsOf, newRunDir, substanceOf } from './support.js';

const stepsOf = (dir: string) => checkpointsOf(dir).map(({ step }) => step);

function writerIn(dir: string) {
  const owner = { runId: 'run', model: {}, tensors: [] };
  const writer = new CheckpointWriter(dir, { kept: [], lastSerial: 0 }, () => owner, expect.unreachable);
  const save = (step: number, accuracy?: number) =>
    writer.save({ position: { step }, state: {}, valid: accuracy && { accuracy, loss: 1 } });
  return { save, drain: () => writer.drain() };
}

test('the last two checkpoints and the best are kept', async () => {
  const dir = temporaryFolder();
  const { save, drain } = writerIn(dir);
  for (const [index, accuracy] of [0.5, 0.9, undefined, 0.9, 0.7, undefined].entries()) {
    save(index + 1, accuracy);
    await drain();
  }
  expect(stepsOf(dir)).toEqual([2, 5, 6]);
});

test('when the disk falls behind, only the best and the last two snapshots wait for it', async () => {
  const dir = temporaryFolder();
  const { save, drain } = writerIn(dir);
  for (let step = 1; step <= 1000; step++) save(step, step === 400 ? 0.9 : 0.5);
  await drain();
  expect(readdirSync(join(dir, 'checkpoints'))).toEqual([
    '000002-step-400.safetensors',
    '000003-step-999.safetensors',
    '000004-step-1000.safetensors',
  ]);
});

test('checkpoints change no result, and follow their cadence', async () => {
  const [plain, saving] = [newRunDir(), newRunDir()];
  await train({ ...TINY, out: plain });
  await train({ ...TINY, out: saving, plugins: [checkpoints({ every: { steps: 3 } })] });
  expect(substanceOf(saving)).toEqual(substanceOf(plain));
  expect(stepsOf(saving)).toEqual([3, 4]);
  expect(existsSync(join(plain, 'checkpoints'))).toBe(false);
});

test('a state that is not finite is never saved', async () => {
  const out = newRunDir();
  const poison = {
    name: 'poison',
    pauseEvery: { steps: 2 },
    async onPause(_at, context) {
      const weights = await context.weights();
      weights.tensors['dense_2/bias'].values[0] = Number.NaN;
      await context.restoreWeights(weights);
    },
  };
  const plugins = [checkpoints({ every: { steps: 1 } }), poison];
  await expect(train({ ...TINY, out, plugins })).rejects.toMatchObject({ code: 'DIVERGED' });
  expect(stepsOf(out)).toEqual([1]);
});

// Every write to /dev/full fails as it does on a full disk.
test.skipIf(!existsSync('/dev/full'))(
  'a full disk fails the run clearly, and leaves the last checkpoint intact',
  async () => {
    const [whole, out] = [newRunDir(), newRunDir()];
    const filler = {
      name: 'filler',
      onRunStart() {
        mkdirSync(join(out, 'checkpoints'));
        symlinkSync('/dev/full', join(out, 'checkpoints/000002-step-8.safetensors.partial'));
      },
    };
    const message = expect.stringMatching(/Cannot write .*step-8.*no space left.*000001-step-4.safetensors is intact/);
    const job = { ...TINY, epochs: 2 };
    await expect(train({ ...job, out, plugins: [checkpoints(), filler] })).rejects.toMatchObject({
      code: 'IO_FAILED',
      message,
    });
    expect(readdirSync(join(out, 'checkpoints'))).toEqual(['000001-step-4.safetensors']);

    expect(otherWarnings(await resume(out))).toEqual([]);
    await train({ ...job, out: whole });
    expect(loggedLosses(out)).toHaveLength(8);
    expect(substanceOf(out)).toEqual(substanceOf(whole));
  },
);
