import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { exportModel, predict, resume, train } from 'mnist-train';
import { checkpoints, csvLogger, rerun } from 'mnist-train/plugins';
import { describe, expect, test } from 'vitest';
import { decodeTensors } from '#src/engine/files/safetensors.js';
import { readRecording } from '../../plugins/rerun/recording.js';
import { loggedLosses, ROOT, readJson, temporaryFolder } from '../../support/files.js';
import { otherWarnings, TINY } from '../../support/training.js';
import { checkpointsOf, contentsOf, cutAt, editRecord, newRunDir, substanceOf } from './support.js';

const JOB = { ...TINY, epochs: 2, batchSize: 2, limitTrain: 8, limitValid: 2 };
const refusal = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });
const inSecondEpoch = (meddle: () => void) => ({
  name: 'meddler',
  onEpochStart: ({ epoch }) => (epoch === 2 ? meddle() : undefined),
});

async function stoppedRun(plugins = []) {
  const out = newRunDir();
  await train({ ...JOB, out, ...cutAt('onEpochEnd', 1, 'stop', plugins) });
  return out;
}

function copyOfOldRun() {
  const out = newRunDir();
  cpSync(join(ROOT, 'test/fixtures/run-format-1/run'), out, { recursive: true });
  return out;
}

describe('during a run', () => {
  test('a folder that is removed is written again, with complete logs', async () => {
    const out = newRunDir();
    const plugins = [csvLogger(), rerun(), inSecondEpoch(() => rmSync(out, { recursive: true }))];
    const { warnings } = await train({ ...JOB, out, plugins });
    const named = otherWarnings({ warnings }).map((warning) => /([\w.]+) was removed or moved/.exec(warning)?.[1]);
    expect(named.sort()).toEqual(['metrics.csv', 'metrics.jsonl', 'run.json', 'run.rrd']);
    expect(loggedLosses(out)).toHaveLength(8);
    expect(readFileSync(join(out, 'metrics.csv'), 'utf8').match(/^loss,train,/gm)).toHaveLength(8);
    expect(readRecording(join(out, 'run.rrd')).values('/metrics/train/loss/value')).toHaveLength(8);
  });

  test('a log that is emptied or replaced is named', async () => {
    const out = newRunDir();
    const meddler = inSecondEpoch(() => {
      writeFileSync(join(out, 'metrics.jsonl'), '');
      cpSync(join(out, 'metrics.csv'), join(out, 'edited'));
      renameSync(join(out, 'edited'), join(out, 'metrics.csv'));
    });
    expect(otherWarnings(await train({ ...JOB, out, plugins: [csvLogger(), meddler] }))).toEqual([
      expect.stringMatching(/replaced or cut .*metrics\.csv/),
      expect.stringMatching(/replaced or cut .*metrics\.jsonl/),
    ]);
  });

  test('a folder that another run has taken is left alone', async () => {
    const [out, other] = [newRunDir(), await stoppedRun()];
    const swap = inSecondEpoch(() => {
      rmSync(out, { recursive: true });
      cpSync(other, out, { recursive: true });
    });
    await expect(train({ ...JOB, out, plugins: [swap] })).rejects.toMatchObject(
      refusal('IO_FAILED', /Another run has taken/),
    );
    expect(contentsOf(out)).toEqual(contentsOf(other));
  });
});

test("files left by a kill during folder creation are removed, but a user's own model is not", async () => {
  const out = newRunDir();
  mkdirSync(join(out, 'initial-model'), { recursive: true });
  await expect(train({ ...JOB, out })).rejects.toMatchObject(refusal('INVALID_OPTION', /not empty/));
  for (const name of ['run.json.partial', 'alive-0a.lock', 'initial-model/weights.bin'])
    writeFileSync(join(out, name), '');
  await train({ ...JOB, out });
  expect(readdirSync(out)).toEqual(['metrics.jsonl', 'model', 'run.json']);
});

describe('resume', () => {
  test('names each log that was damaged in its middle, and keeps the original', async () => {
    const out = await stoppedRun([csvLogger(), rerun()]);
    const names = ['metrics.csv', 'run.rrd', 'metrics.jsonl'];
    const damaged = names.map((name) => {
      const bytes = readFileSync(join(out, name));
      const at = name === 'run.rrd' ? bytes.indexOf('rerun:entity_path') : bytes.indexOf('loss');
      writeFileSync(join(out, name), bytes.fill(0, at, at + 4));
      return bytes.toString('base64');
    });
    const { warnings } = await resume(out, { plugins: [csvLogger(), rerun()] });
    for (const name of names) expect(warnings).toContainEqual(expect.stringContaining(`${name}.old1`));
    expect(names.map((name) => readFileSync(join(out, `${name}.old1`), 'base64'))).toEqual(damaged);
    expect(loggedLosses(out).map(({ step }) => step)).toEqual([2, 3, 4, 5, 6, 7, 8]);
    expect(readRecording(join(out, 'run.rrd')).column('/metrics/train/loss/value', 'step')).toEqual([5, 6, 7, 8]);
  });

  // Root ignores permissions. Reading a folder and listing a file fail for every user.
  test.each([
    ['a checkpoint', (out) => mkdirSync(join(out, 'checkpoints/000009-step-9.safetensors'))],
    [
      'the checkpoints folder',
      (out) => {
        renameSync(join(out, 'checkpoints'), join(out, 'kept'));
        writeFileSync(join(out, 'checkpoints'), '');
      },
    ],
  ])('refuses, and changes nothing, when %s cannot be read', async (_name, spoil) => {
    const out = copyOfOldRun();
    spoil(out);
    const before = contentsOf(out);
    await expect(resume(out)).rejects.toMatchObject(refusal('INVALID_RUN', /^Cannot read .*checkpoints/));
    expect(contentsOf(out)).toEqual(before);
  });

  test('refuses an edit of run.json that the checkpoint does not fit, and warns of any other', async () => {
    const out = await stoppedRun();
    editRecord(out, ({ options }) => Object.assign(options, { batchSize: 4 }));
    await expect(resume(out)).rejects.toMatchObject(refusal('INVALID_RUN', /batchSize from 2 to 4/));
    editRecord(out, ({ options }) => Object.assign(options, { batchSize: 2, epochs: 3 }));
    const { steps, warnings } = await resume(out);
    expect([steps, otherWarnings({ warnings })]).toEqual([
      12,
      [expect.stringMatching(/run\.json was changed .*: epochs from 2 to 3\./)],
    ]);
  });

  test('also finds an edit beside a checkpoint that does not hold its options', async () => {
    const out = copyOfOldRun();
    editRecord(out, ({ options }) => Object.assign(options, { batchSize: 1 }));
    await expect(resume(out)).rejects.toMatchObject(refusal('INVALID_RUN', /steps in an epoch from 4 to/));
  });
});

test("a checkpoint holds only the last epochs' means, and a resumed run's summary has all", async () => {
  const [whole, out] = [newRunDir(), newRunDir()];
  const job = { ...JOB, limitTrain: 4, epochs: 30 };
  await train({ ...job, out: whole });
  await train({ ...job, out, ...cutAt('onPause', 55, 'stop', [checkpoints()]) });
  const state = decodeTensors(readFileSync(checkpointsOf(out).at(-1).path))['state.json'];
  const { metrics } = JSON.parse(Buffer.from(state.values).toString());
  expect(new Set(metrics.map(({ epochs }) => epochs.length))).toEqual(new Set([20]));
  await resume(out, { plugins: [checkpoints()] });
  expect(substanceOf(out)).toEqual(substanceOf(whole));
});

describe('a saved model', () => {
  const pixels = new Uint8Array(784);

  test('with any setting or layer of the wrong kind predicts, or gives a coded error', async () => {
    const out = newRunDir();
    await train({ ...JOB, out });
    const path = join(out, 'model/model.json');
    const intact = readFileSync(path, 'utf8');
    const { layers } = readJson(path).modelTopology.config;
    const damages = [{}, true, null].flatMap((wrong) =>
      layers
        .slice(0, 2)
        .flatMap(({ config }, index) => [
          (all) => all.splice(index, 1, wrong),
          ...['pool_size', 'kernel_size', 'strides', 'filters', 'name', 'batch_input_shape']
            .filter((key) => key in config)
            .map((key) => (all) => Object.assign(all[index].config, { [key]: wrong })),
        ]),
    );
    const results = new Set();
    for (const damage of damages) {
      const model = JSON.parse(intact);
      damage(model.modelTopology.config.layers);
      writeFileSync(path, JSON.stringify(model));
      results.add(
        await predict(out, pixels, { backend: 'wasm' }).then(
          () => 'ok',
          ({ code, stack }) => code ?? stack,
        ),
      );
    }
    expect(results).toContain('INVALID_RUN');
    expect(
      [...results].filter((result) => !/^(ok|INVALID_RUN|INVALID_MODEL|BACKEND_UNAVAILABLE)$/.test(result)),
    ).toEqual([]);
  });

  test('is exported into a folder for a name with no extension, and never below a file', async () => {
    const [run, output] = [copyOfOldRun(), join(temporaryFolder(), 'web')];
    const path = await exportModel(run, { format: 'onnx', output });
    expect([path, existsSync(path)]).toEqual([join(output, 'model.onnx'), true]);
    await expect(exportModel(run, { format: 'tfjs', output: join(path, 'below') })).rejects.toMatchObject(
      refusal('IO_FAILED', /A part of that path is a file/),
    );
  });
});
