// Several runs' curves as one Rerun recording, made from their metrics.jsonl.
import { randomUUID } from 'node:crypto';
import { basename, join } from 'node:path';
import { ifPossible, MnistTrainError } from '../../engine/core/errors.js';
import { differingSettings, trialOf } from '../../engine/experiments/compare.js';
import { RUN_FILES } from '../../engine/runs/run-files.js';
import { readRun } from '../../engine/runs/run-record.js';
import { group, plot } from '../../plugins/rerun/dashboard.js';
import { sendBlueprint, type View } from '../../plugins/rerun/encoder/blueprint.js';
import { entityPath, StoreEncoder } from '../../plugins/rerun/encoder/chunk.js';
import { DATA } from '../../plugins/rerun/encoder/components.js';
import type { Message } from '../../plugins/rerun/encoder/messages.js';
import { nthColour, Series, styleLine, styleMarkedLine } from '../../plugins/rerun/series.js';
import { percent } from '../format.js';
import { RESULT_CHANGING_FLAGS } from '../plugins.js';
import { RunCurves } from './curves.js';
import { STATUS_COLUMN, settingsText } from './table.js';

const KEY = '/settings';

type Warn = (message: string) => void;
type Moment = Record<'step' | 'epoch' | 'elapsed', number>;

export async function overlay(given: string[], warn: Warn): Promise<Message[]> {
  const folders = [...new Set(given)];
  const namesakes = new Set(folders.map((folder) => basename(folder))).size < folders.length;
  const labels = namesakes ? folders : folders.map((folder) => basename(folder));
  const colours = folders.map((_, index) => nthColour(index));
  const messages: Message[] = [];
  const send = (message: Message) => void messages.push(message);
  const encoder = new StoreEncoder({ kind: 'recording', id: randomUUID() }, send);
  encoder.announce();
  encoder.log('/__properties', {}, DATA.RecordingInfo.name.of(labels.join(', ')));
  const runs = folders.map((folder) => new RunCurves(folder));
  const end: Moment = { step: 0, epoch: 1, elapsed: 0 };
  for (const [index, run] of runs.entries()) {
    if (await logCurves(encoder, run, { label: labels[index], colour: colours[index] }, end, warn)) continue;
    const path = join(folders[index], RUN_FILES.metrics);
    if (folders.length === 1)
      throw new MnistTrainError('INVALID_RUN', `${path} holds no metrics. Give a run that has trained.`);
    warn(`${path} holds no metrics, so that run has no curves.`);
  }

  // A legend of many runs would cover the plots, so one panel names the colours. It scrolls to the cursor's time.
  const times = Object.fromEntries(Object.entries(end).map(([timeline, time]) => [timeline, folders.map(() => time)]));
  const { text, color } = DATA.TextLog;
  encoder.log(KEY, times, text.each(describe(folders, labels)), color.each(colours));

  const panel = (title: string, split: 'train' | 'valid', name: string): View => {
    const range = RunCurves.rangeOf(runs, { split, name });
    const entities = [`${entityPath('runs', split, name)}/**`];
    return { ...plot(range ? `${title} (some off scale)` : title, entities, 'hidden'), range };
  };
  const curves = group('column', 3, [
    group('row', 1, [
      panel('Training loss', 'train', 'loss'),
      panel('Training accuracy', 'train', 'accuracy'),
      panel('Learning rate', 'train', 'learning_rate'),
    ]),
    group('row', 1, [
      panel('Validation loss', 'valid', 'loss'),
      panel('Validation accuracy', 'valid', 'accuracy'),
      plot('Images per second', [`${entityPath('runs', 'train', 'throughput')}/**`]),
    ]),
  ]);
  const key: View = { kind: 'TextLog', title: 'Runs', entities: [KEY], share: 0.8 };
  // The layout goes first, or the viewer would show one of its own while the curves load.
  const rows = messages.splice(1);
  sendBlueprint(group('row', 1, [curves, key]), send);
  return messages.concat(rows);
}

/** Each run's label and result, and then its differing settings. The panel does not wrap, so each has its own line. */
function describe(folders: string[], labels: string[]): string[] {
  const runs = folders.flatMap((folder) => ifPossible(() => readRun(folder)) ?? []);
  const settings = runs.length > 0 ? differingSettings(runs, Object.keys(RESULT_CHANGING_FLAGS)) : [];
  return folders.map((folder, place) => {
    const index = runs.findIndex(({ dir }) => dir === folder);
    const trial = ifPossible(() => trialOf(runs[index], settings[index]));
    if (!trial) return labels[place];
    const result = [trial.validAccuracy === null ? '' : percent(trial.validAccuracy), STATUS_COLUMN[1](trial)];
    const lines = Object.entries(trial.settings).map(([key, value]) => `    ${settingsText({ [key]: value })}`);
    return [[labels[place], ...result.filter(Boolean)].join('  '), ...lines].join('\n');
  });
}

/** Returns whether the run has any curve, and moves `end` on to the run's last moment. */
async function logCurves(
  encoder: StoreEncoder,
  run: RunCurves,
  { label, colour }: { label: string; colour: number },
  end: Moment,
  warn: Warn,
): Promise<boolean> {
  const curves = new Map<string, Series>();
  let origin: number | undefined;
  for await (const { split, name, step, epoch, time, value } of run.points(warn)) {
    const key = `${split}/${name}`;
    let series = curves.get(key);
    if (!series) {
      const entity = entityPath('runs', split, name, label);
      if (split === 'valid' || split === 'test') styleMarkedLine(encoder, entity, label, colour);
      else styleLine(encoder, entity, label, colour, 1);
      series = new Series(encoder, { value: entity });
      curves.set(key, series);
    }
    origin ??= time;
    const elapsed = (time - origin) * 1e6;
    series.add({ step, epoch, value }, elapsed);
    end.step = Math.max(end.step, step);
    end.epoch = Math.max(end.epoch, epoch);
    end.elapsed = Math.max(end.elapsed, elapsed);
  }
  for (const series of curves.values()) series.flush();
  return curves.size > 0;
}
