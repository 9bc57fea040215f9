import { cpSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { resume, train } from 'mnist-train';
import { checkpoints, rerun } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { describe, expect, test } from 'vitest';
import { readRuns } from '#src/cli/finished-runs.js';
import { matrixHeadings, shortNames } from '#src/plugins/rerun/pictures.js';
import { cutAt, newRunDir } from '../../engine/runs/support.js';
import { loggedLosses, readJson, temporaryFolder } from '../../support/files.js';
import { TINY } from '../../support/training.js';
import { decode, readRecording, upTo } from './recording.js';

const JOB = { ...TINY, model: 'mlp' };

async function played(plugins, script = {}) {
  const file = join(temporaryFolder(), 'run.rrd');
  const outcome = await playRun([...plugins, rerun({ file })], script).catch((error) => ({ error }));
  return { ...readRecording(file), outcome };
}

async function viewed(...paths: string[]) {
  const warnings = [];
  return { ...decode(await readRuns(paths, (message) => warnings.push(message))), warnings };
}

describe('the headline', () => {
  const valid = { loss: 0.5, accuracy: 0.75 };
  const epochs = [
    { steps: [2, 1], valid },
    { steps: [1, 1], valid },
  ];
  const atStep3 = (act) => [{ name: 'mine', onStep: ({ step }, context) => (step === 3 ? act(context) : undefined) }];
  const fails = () => Promise.reject(new Error('hunter2'));

  test.for([
    [
      'interrupted',
      [],
      { epochs, interruptAt: 3 },
      /^# Interrupted\n\nIt ended after step 3 of 4.*75\.00% validation/s,
    ],
    ['diverged', [], { epochs: [{ steps: [2, NaN], valid }] }, /^# Diverged\n\nIt ended after step 1 of 2/],
    ['failed', atStep3(fails), { epochs }, /^# Failed\n/],
    ['stopped', atStep3(({ stop }) => stop('hunter2')), { epochs }, /^# 75\.00% validation.*Stopped early/s],
  ])('says that a run was %s, and quotes no plugin', async ([, plugins, script, expected]) => {
    const headline = (await played(plugins, script)).texts('/overview').at(-1);
    expect(headline).toMatch(expected);
    expect(headline).not.toContain('hunter2');
  });
});

test('a validation that was cut short is neither plotted nor listed as best, until a resume finishes it', async () => {
  const out = newRunDir();
  const job = { ...JOB, epochs: 2, limitValid: 640, out };
  const { summary } = await train({ ...job, ...cutAt('onEvalBatch', 1, 'interrupt', [checkpoints(), rerun()]) });
  const epochsOf = (all) =>
    all
      .filter(({ split, name }) => split === 'valid' && name === 'loss')
      .flatMap(({ byEpoch }) => byEpoch.map((it) => it.epoch));
  const { texts, column } = readRecording(join(out, 'run.rrd'));
  expect(texts('/metrics/valid/epoch_summary')[0]).toMatch(/^Epoch 1 valid: cut short after \d+ of 640 images$/);
  expect([epochsOf(summary), column('/metrics_summary/valid/loss', 'epoch')]).toEqual([[], []]);
  const other = newRunDir();
  cpSync(out, other, { recursive: true });
  const overlaid = async () => {
    const { entities, column } = await viewed(out, other);
    return entities.filter((it) => it.startsWith('/runs/valid/loss/')).map((it) => column(it, 'epoch'));
  };
  expect(await overlaid()).toEqual([]);

  expect(epochsOf((await resume(out)).summary)).toEqual([1, 2]);
  expect(await overlaid()).toEqual([[1, 2]]);
  // That resume had no Rerun plugin, so the recording still ends with the interruption.
  expect((await viewed(out)).warnings).toEqual([expect.stringContaining('only part of the run')]);
});

test('every layer of a deep model has a panel for its histograms', async () => {
  const names = upTo(40).flatMap((layer) => [`weights/layer_${layer}`, `gradients/layer_${layer}`]);
  const onTrainEnd = (_, { logHistogram }) => names.forEach((name) => void logHistogram(name, [1, 2]));
  expect((await played([{ name: 'deep', onTrainEnd }])).panels()).toEqual(expect.arrayContaining(names));
});

test('the bars by class and the list of confusions have full names', async () => {
  const classes = ['a very long name, the first', 'a very long name, the second'];
  const pixels = new Uint8Array(32 * 28 * 28);
  const labels = Uint8Array.from(upTo(32), (row) => Number(row > 24));
  const samples = () => ({ pixels, labels, height: 28, width: 28, channels: 1 });
  const { texts } = await played([], { run: { classes }, context: { samples } });
  const plain = (entity) =>
    texts(entity)[0]
      .replace(/[\\*`]/g, '')
      .split('\n');
  expect(plain('/mnist/accuracy_by_class/text')).toEqual([
    `${'█'.repeat(12)} 100.00% #0 ${classes[0]}`,
    expect.stringMatching(new RegExp(`^\\s{15}0.00% #1 ${classes[1]}$`)),
  ]);
  expect(plain('/mnist/confusion_matrix/text')).toEqual([`- 8 of 8 ${classes[1]} predicted as ${classes[0]}`]);
});

test('long names are never cut to the same text', () => {
  const names = upTo(12).map((number) => `woodland warbler ${number} in winter plumage`);
  expect(shortNames(names)[2]).toBe('…3…');
  expect(shortNames([...names, 'wren']).slice(-2)).toEqual(['#11 woo…age', 'wren']);
  expect([new Set(shortNames(names)).size, new Set(matrixHeadings(names)).size]).toEqual([12, 12]);
});

describe('view', () => {
  test('gives each of 30 runs its own colour, and keeps a diverged one from setting the scale', async () => {
    const folder = temporaryFolder();
    await train({ ...JOB, out: join(folder, 'run-1') });
    for (const number of upTo(29).slice(1)) {
      const filter = (path) => !/model|checkpoints/.test(path.slice(folder.length));
      cpSync(join(folder, 'run-1'), join(folder, `run-${number}`), { recursive: true, filter });
    }
    const wild = train({ ...JOB, epochs: 3, optimizer: 'sgd', learningRate: 1e4, out: join(folder, 'wild') });
    await expect(wild).rejects.toMatchObject({ code: 'DIVERGED' });
    const { entities, column, values, texts, settings } = await viewed(folder);
    const colours = entities
      .filter((it) => it.startsWith('/runs/train/loss/'))
      .flatMap((it) => column(it, 'SeriesLines:colors'));
    expect(new Set(colours).size).toBe(30);
    expect(column('/settings', 'TextLog:color')).toEqual(colours);
    expect(texts('/settings').at(-1)).toMatch(/^wild {2}diverged\n/);

    const [low, high] = settings('ScalarAxis:range')[0];
    const steady = values('/runs/train/loss/run-1');
    expect(Math.max(...values('/runs/train/loss/wild'))).toBeGreaterThan(1e6);
    expect([low < Math.min(...steady), high > Math.max(...steady), high < 5]).toEqual([true, true, true]);
  });

  test('falls back to metrics.jsonl if run.rrd is cut or empty, and marks a killed run as unfinished', async () => {
    const out = newRunDir();
    await train({ ...JOB, out, plugins: [rerun()] });
    const [path, losses] = [join(out, 'run.rrd'), loggedLosses(out).map(({ value }) => value)];
    const whole = readFileSync(path);
    expect(await viewed(out)).toMatchObject({ warnings: [], entities: expect.arrayContaining(['/overview']) });
    for (const length of [statSync(path).size - 40, 5000, 12, 0]) {
      truncateSync(path, length);
      const { values, warnings } = await viewed(out);
      expect([values('/runs/train/loss/run'), warnings]).toEqual([
        losses,
        [expect.stringContaining('only the curves')],
      ]);
    }

    writeFileSync(
      join(out, 'run.json'),
      JSON.stringify({ ...readJson(out, 'run.json'), outcome: { status: 'running' } }),
    );
    expect((await viewed(path)).values('/runs/train/loss/run')).toEqual(losses);
    writeFileSync(path, whole.subarray(0, whole.indexOf('/metrics_summary')));
    const { texts, recordingIds, warnings } = await viewed(out);
    expect([recordingIds.length, warnings]).toEqual([1, []]);
    expect(texts('/overview').at(-1)).toMatch(/^# Unfinished.*killed after step 4.*validation accuracy after epoch 1/s);
  });
});
