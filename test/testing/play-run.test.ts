import { train } from 'mnist-train';
import { playRun } from 'mnist-train/testing';
import { expect, test } from 'vitest';
import { HOOKS } from '#src/engine/events/check-plugin.js';
import { countingEpochs } from '../plugins/support/scripts.js';
import { TINY } from '../support/training.js';

/** Notes each call with the fields that do not depend on the data. It stops the run at the pause of `stopAt`. */
function diary(stopAt?: number) {
  const calls = [];
  const note = (hook) => (event, context) => {
    const { step, epoch, split, progress, status, steps } = event ?? {};
    calls.push({ hook, step, epoch, split, progress, status, steps, name: hook === 'onMetric' && event.name });
    if (hook === 'onPause' && step === stopAt) context.stop('enough');
  };
  const hooks = Object.fromEntries([...HOOKS, 'flush'].map((hook) => [hook, note(hook)]));
  return { name: 'diary', pauseEvery: { steps: 2 }, calls, ...hooks };
}

test.each([undefined, 4])(
  'it plays the same calls in the same order as a real run (stopping at %s)',
  async (stopAt) => {
    const [real, played] = [diary(stopAt), diary(stopAt)];
    await train({ ...TINY, epochs: 2, batchSize: 32, validBatchSize: 32, limitTrain: 96, plugins: [real] });
    await playRun(played, { epochs: countingEpochs(2, 3) });
    expect(played.calls).toEqual(real.calls);
    expect(played.calls.at(-1)).toMatchObject(
      stopAt ? { status: 'stopped', steps: 4 } : { status: 'completed', steps: 6 },
    );
  },
);

test('the scripted scores arrive exactly', async () => {
  const valid = { loss: 0.7, accuracy: 0.9 };
  const played = await playRun([], { epochs: [{ steps: [0.1, { loss: 0.3, accuracy: 0.6 }], valid }] });
  expect([played.values('loss'), played.values('accuracy'), played.valid]).toEqual([[0.1, 0.3], [0, 0.6], valid]);
});

test('the context answers from the script, and the result has what the plugin did', async () => {
  const plugin = {
    name: 'busy',
    saveState: () => 'mine',
    async onEpochEnd(_event, context) {
      context.log('class', (await context.predict(context.samples('valid').pixels)).classes.length);
      context.warn(context.run.name);
      context.requestCheckpoint();
      await context.restoreWeights(await context.weights());
      await context.releaseMemory();
    },
  };
  const played = await playRun(plugin, { run: { name: 'custom' } });
  expect(played).toMatchObject({
    warnings: ['custom'],
    cleanups: 1,
    checkpoints: [{ step: 3, states: { busy: 'mine' } }],
  });
  expect([played.values('class'), played.restored[0].tensors.weight.values]).toEqual([[32], Float32Array.of(3)]);
});

test('a run resumed from a checkpoint ends with the summary of a whole one', async () => {
  const epochs = countingEpochs(3, 3);
  const onEpochEnd = (_event, { requestCheckpoint }) => requestCheckpoint();
  const whole = await playRun({ name: 'p', onEpochEnd }, { epochs, checkpointAt: 5 });
  expect(whole.checkpoints.map(({ step }) => step)).toEqual([3, 5, 6, 9]);
  for (const resumeFrom of whole.checkpoints)
    expect((await playRun([], { epochs, resumeFrom })).summary).toEqual(whole.summary);
});

test('it rejects the same misuse as a real run', async () => {
  const onStep = async (_event, context) => context.restoreWeights(await context.weights());
  await expect(playRun({ name: 'p', onStep })).rejects.toThrow(/"p" failed in onStep: restoreWeights\(\) needs idle/);
  await expect(playRun({ name: 'p', onStpe() {} })).rejects.toThrow(/Did you mean onStep\?/);
  await expect(playRun([], { epochs: [{ steps: [1, NaN] }] })).rejects.toMatchObject({ code: 'DIVERGED' });
});

test('a script of the wrong shape is refused with an example', async () => {
  await expect(playRun([], { epochs: [{ losses: [1] }] })).rejects.toThrow(/epochs must be a list, as in \[\{ steps:/);
});
