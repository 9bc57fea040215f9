import { existsSync, readFileSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { resume, train } from 'mnist-train';
import { checkpoints, earlyStopping, rerun } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { describe, expect, test } from 'vitest';
import { digits } from '../../engine/data/writers.js';
import { cutAt, newRunDir } from '../../engine/runs/support.js';
import { loggedLosses, readJsonLines, temporaryFolder } from '../../support/files.js';
import { TINY } from '../../support/training.js';
import { readRecording, upTo } from './recording.js';

const LOSS = '/metrics/train/loss/value';

async function recorded(options = {}, own = {}) {
  const out = newRunDir();
  const result = await train({ ...TINY, ...options, out, plugins: [...(options.plugins ?? []), rerun(own)] });
  return { ...readRecording(join(out, 'run.rrd')), result, out };
}

async function played(plugins, script = {}, own = {}) {
  const file = join(temporaryFolder(), 'run.rrd');
  await playRun([...plugins, rerun({ file, ...own })], script);
  return readRecording(file);
}

describe('a recording', () => {
  test('holds every metric of metrics.jsonl, on timelines that count each split apart', async () => {
    const { rows, column, values, texts, out, result } = await recorded({ epochs: 2 });
    const lines = readJsonLines(out, 'metrics.jsonl').filter(({ split }) => split !== 'system');
    for (const key of new Set(lines.map(({ split, name }) => `${split}/${name}`))) {
      const own = lines.filter(({ split, name }) => `${split}/${name}` === key);
      expect(values(`/metrics/${key}/value`)).toEqual(own.map(({ value }) => value));
      expect(values(`/metrics/${key}/running`)).toEqual(own.map(({ running }) => running));
    }
    expect(column(LOSS, 'step')).toEqual(upTo(8));
    expect(column(LOSS, 'epoch')).toEqual([1, 1, 1, 1, 2, 2, 2, 2]);
    expect(column(LOSS, 'sample')).toEqual(upTo(8).map((step) => 16 * step));
    expect(column('/metrics/valid/loss/value', 'sample')).toEqual([16, 32, 48, 64]);
    expect(column(LOSS, 'elapsed')).toEqual(column(LOSS, 'elapsed').toSorted((a, b) => a - b));
    expect(values('/metrics/valid/loss/mean').at(-1)).toBe(result.validLoss);
    expect(texts('/metrics/system/device/text')).toEqual([result.device]);
    expect(texts('/metrics/valid/epoch_summary')[1]).toMatch(
      /^Epoch 2 valid: loss \d\.\d{4}, accuracy .*%, 32 images$/,
    );
    expect(rows('/__properties')[0]['RecordingInfo:name']).toEqual(['run']);
  });

  test('ends with the score and the confusion matrix of the restored weights', async () => {
    const spoiler = { name: 'spoiler', onEpochEnd: (_, { setLearningRate }) => setLearningRate(30) };
    const plugins = [earlyStopping({ restoreBest: true }), spoiler];
    const job = { model: 'mlp', epochs: 2, data: digits(200), limitValid: 20, plugins };
    const { texts, rows, result } = await recorded(job);
    expect(texts('/overview').at(-1)).toContain(`Loss ${result.validLoss.toFixed(4)} of the saved model`);
    const [best, discarded, shown] = rows('/mnist/confusion_matrix').map((row) => row['Tensor:data']);
    expect(shown).toEqual(best);
    expect(shown).not.toEqual(discarded);
  });

  test('ends with each metric by epoch, and its best', async () => {
    const epochs = [{ steps: [3, 1] }, { steps: [0.5, 0.5] }, { steps: [1, 1] }];
    const { values, column, texts } = await played([], { epochs });
    expect(values('/metrics_summary/train/loss')).toEqual([2, 0.5, 1]);
    expect(column('/metrics_summary/train/loss', 'epoch')).toEqual([1, 2, 3]);
    expect(column('/metrics_summary/train/loss', 'step')).toEqual([2, 4, 6]);
    expect(texts('/metrics_summary/train/loss/summary')).toEqual(['Best train loss (min): 0.5 in epoch 2']);
  });

  test("shows the model's predictions on the validation images", async () => {
    let [images, predictions] = [undefined, undefined];
    const witness = {
      name: 'witness',
      async onTrainEnd(_at, context) {
        images = context.samples('valid');
        predictions = await context.predict(images.pixels);
      },
    };
    const { entities, column, values, texts } = await recorded({ plugins: [witness] }, { previewSamples: 3 });
    const labels = [...images.labels];
    expect(entities.filter((entity) => /sample_\d+$/.test(entity))).toHaveLength(3);
    const sample = '/mnist/gallery/sample_02';
    expect(column(sample, 'Image:buffer')).toEqual([[...images.pixels.subarray(2 * 784, 3 * 784)]]);
    expect(values(`${sample}/label`)).toEqual([labels[2]]);
    expect(values(`${sample}/prediction`)).toEqual([predictions.classes[2]]);
    expect(texts(`${sample}/text`)[0]).toMatch(
      new RegExp(`^predicted ${predictions.classes[2]} .*label ${labels[2]}$`),
    );

    const confusion = new Array(100).fill(0);
    for (const [image, label] of labels.entries()) confusion[10 * label + predictions.classes[image]]++;
    expect(column('/mnist/confusion_matrix', 'Tensor:data')[0]).toMatchObject({ shape: [10, 10], buffer: confusion });
    const sevens = labels.filter((label) => label === 7).length;
    expect(column('/mnist/accuracy_by_class', 'BarChart:values')[0].buffer[7]).toBeCloseTo(confusion[77] / sevens);

    const confidence = (image) => predictions.probabilities[10 * image + predictions.classes[image]];
    const wrong = [...labels.keys()].filter((image) => labels[image] !== predictions.classes[image]);
    const worst = wrong.sort((one, other) => confidence(other) - confidence(one)).slice(0, 8);
    expect(worst.length).toBeGreaterThan(0);
    expect([...texts('/mnist/mistakes/text')[0].matchAll(/Image (\d+)/g)].map(([, image]) => +image)).toEqual(worst);
  });

  test('handles non-square images, and 256 classes with non-Latin names', async () => {
    const classes = upTo(256).map((number) => `字 *${number}*`);
    const set = (count) => ({
      ...{ height: 18, width: 61, classes },
      pixels: Uint8Array.from({ length: count * 18 * 61 }, (_, index) => index % 251),
      labels: upTo(count).map((number) => number % 256),
    });
    const { column, texts } = await recorded({ data: set(256), validData: set(5), limitValid: undefined });
    expect(column('/mnist/gallery/sample_04', 'Image:format')).toMatchObject([{ width: 61, height: 18 }]);
    expect(texts('/mnist/gallery/sample_00/text')[0]).toMatch(/label 字 \*2\*$/);
    expect(column('/mnist/confusion_matrix', 'Tensor:data')[0].shape).toEqual([256, 256]);
  });

  test("gives a plugin's metrics their entities and a panel, and has no GPU panel without GPU data", async () => {
    const mine = {
      name: 'mine',
      onStep({ step }, { log }) {
        log('Grad/Norm', step);
        log('mood', `fine ${step}`, { split: 'valid' });
      },
    };
    const { values, texts, panels } = await played([mine]);
    expect(values('/metrics/train/grad_norm/value')).toEqual([1, 2, 3]);
    expect(values('/metrics/train/grad_norm/running')).toEqual([1, 1.5, 2]);
    expect(texts('/metrics/valid/mood/text')).toEqual(['fine 1', 'fine 2', 'fine 3']);
    expect(panels()).toEqual(expect.arrayContaining(['Accuracy', 'Confusion', 'grad']));
    expect(panels().join()).not.toMatch(/GPU|Device/);
  });

  test('numbers GPU samples that lack fields, and adds their panels when they first come', async () => {
    const readings = {
      3: { gpu_utilization_pct: 50, gpu_power_watts: 100, gpu_1_utilization_pct: 70 },
      4: { gpu_utilization_pct: 60, gpu_1_utilization_pct: 80, device_memory_reserved_mib: 12 },
    };
    const device = {
      name: 'device',
      onStep({ step }, { log }) {
        for (const [name, value] of Object.entries(readings[step] ?? {})) log(name, value, { split: 'system' });
      },
    };
    const { values, column, panels } = await played([device], { epochs: [{ steps: [1, 1] }, { steps: [1, 1] }] });
    expect(values('/system/gpu/utilization_pct')).toEqual([50, 60]);
    expect(values('/system/gpu/1/utilization_pct')).toEqual([70, 80]);
    expect(column('/system/gpu/1/utilization_pct', 'gpu_sample')).toEqual([1, 2]);
    expect(column('/system/gpu/power_watts', 'gpu_sample')).toEqual([1]);
    expect(values('/system/device_memory/reserved_mib')).toEqual([12]);
    expect(panels().filter((title) => /GPU|Device|Gallery/.test(title))).toEqual([
      'GPU utilization (%)',
      'GPU power (W)',
      'Device memory (MiB)',
    ]);
  });

  test('keeps every row of a split that is longer than a batch of rows, under one blueprint', async () => {
    const { values, blueprints } = await played([], { epochs: [{ steps: upTo(5000) }] });
    expect(values(LOSS)).toEqual(upTo(5000));
    expect(blueprints).toHaveLength(1);
  });

  test('holds only the metrics that a sink spec chooses', async () => {
    const spec = { entries: [{ name: 'loss', every_steps: 2 }] };
    const { values, entities } = await played([], { epochs: [{ steps: upTo(6) }] }, { spec });
    expect(values(LOSS)).toEqual([2, 4, 6]);
    expect(entities).not.toContain('/metrics/train/accuracy/value');
  });

  test("shows a run's name as text, not as Markdown", async () => {
    const { texts } = await played([], { run: { name: '[a](b)\n# <i>' } });
    expect(texts('/overview').at(-1)).toContain('**\\[a\\]\\(b\\) \\# \\<i\\>**');
  });
});

describe('the file', () => {
  test('never replaces an earlier one', async () => {
    const file = join(temporaryFolder(), 'kept.rrd');
    writeFileSync(file, 'precious');
    const plugin = rerun({ file });
    const { warnings } = await playRun(plugin);
    expect(readFileSync(file, 'utf8')).toBe('precious');
    expect(plugin.file).toBe(file.replace('kept', 'kept-2'));
    expect(warnings).toEqual([expect.stringContaining(plugin.file)]);
    expect(readRecording(plugin.file).values(LOSS)).toEqual([2, 1, 0.5]);
  });

  test.for(['its folder is a file', 'the disk is full'])('warns once when %s', async (fault, { skip }) => {
    const folder = temporaryFolder();
    const full = fault.includes('full');
    if (full && !existsSync('/dev/full')) skip('This system has no /dev/full.');
    const file = full ? join(folder, 'a.rrd') : join(folder, 'file/a.rrd');
    if (full) symlinkSync('/dev/full', file);
    else writeFileSync(join(folder, 'file'), '');
    const plugin = rerun({ file });
    const { status, warnings } = await playRun(plugin, { checkpointAt: 2 });
    expect(status).toBe('completed');
    expect(warnings).toEqual([expect.stringMatching(/Cannot write .*a\.rrd.*Training goes on/)]);
    expect(plugin.file).toBeUndefined();
  });

  test('is required unless there is a server: with neither, the plugin warns', async () => {
    expect((await playRun(rerun())).warnings).toEqual([expect.stringContaining('nowhere to log')]);
  });

  test.for([{ file: 'a.json' }, { previewSamples: -1 }, { server: Promise.resolve() }, { flie: 'a.rrd' }])(
    'is not created with the invalid options %o',
    (options) => {
      expect(() => rerun(options)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' }));
    },
  );
});

describe('a resumed run', () => {
  const OPTIONS = { ...TINY, epochs: 3, limitValid: 96 };
  const substance = ({ entities, rows }) =>
    Object.fromEntries(
      entities
        .filter((entity) => !/throughput|__properties/.test(entity))
        .map((entity) => {
          const timed = rows(entity).filter((row) => 'step' in row);
          return [entity, timed.map(({ elapsed: _, 'rerun.controls.RowId': _id, ...row }) => row)];
        }),
    );
  const cutRun = async (hook, nth, own = {}) => {
    const out = newRunDir();
    await train({ ...OPTIONS, out, ...cutAt(hook, nth, 'interrupt', [checkpoints(), rerun(own)]) });
    return { out, file: own.file ?? join(out, 'run.rrd') };
  };

  test.for([
    ['onPause', 6],
    ['onEvalBatch', 7],
    ['onEpochEnd', 1],
  ])('continues its recording as if it had not been interrupted at %s %i', async ([hook, nth]) => {
    const { out, file } = await cutRun(hook, nth);
    const { warnings } = await resume(out, { plugins: [checkpoints(), rerun()] });
    const recording = readRecording(file);
    expect(warnings).toEqual([]);
    expect(recording.recordingIds).toHaveLength(1);
    expect(substance(recording)).toEqual(substance(await recorded(OPTIONS)));
    const elapsed = recording.column(LOSS, 'elapsed');
    expect(elapsed).toEqual(elapsed.toSorted((a, b) => a - b));
  });

  test('with no checkpoint rewrites its own recording, also outside the run folder', async () => {
    const own = { file: join(temporaryFolder(), 'elsewhere.rrd') };
    const { out, file } = await cutRun('onPause', 6, own);
    rmSync(join(out, 'checkpoints'), { recursive: true });
    await resume(out, { plugins: [rerun(own)] });
    expect(readRecording(file).values(LOSS)).toEqual(loggedLosses(out).map(({ value }) => value));
    expect(readRecording(file).column(LOSS, 'step')).toEqual(upTo(12));
  });

  test("leaves alone another run's recording that has taken its place", async () => {
    const { out, file } = await cutRun('onPause', 6);
    rmSync(file);
    await playRun(rerun({ file }));
    const before = readFileSync(file);
    await resume(out, { plugins: [rerun()] });
    expect(readFileSync(file).equals(before)).toBe(true);
    expect(readRecording(join(out, 'run-2.rrd')).column(LOSS, 'step')).toEqual(upTo(12).slice(6));
  });

  test('warns of a recording that was cut short, and continues what is left', async () => {
    const { out, file } = await cutRun('onPause', 6);
    truncateSync(file, 5000);
    const { warnings } = await resume(out, { plugins: [checkpoints(), rerun()] });
    expect(warnings).toEqual([expect.stringContaining('is missing')]);
    expect(readRecording(file).column(LOSS, 'step')).toEqual(upTo(12).slice(6));
  });
});
