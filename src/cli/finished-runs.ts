// Loads finished runs as Rerun messages: a single run as it was recorded, or several runs as overlaid curves.

import { randomUUID } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { ifPossible, MnistTrainError, messageOf } from '../engine/core/errors.js';
import type { Metric } from '../engine/events/contract.js';
import { differingSettings } from '../engine/experiments/compare.js';
import { numericMetrics } from '../engine/runs/metrics-log.js';
import { findRuns, RUN_FILES } from '../engine/runs/run-files.js';
import { readRun } from '../engine/runs/run-record.js';
import { group, plot } from '../plugins/rerun/dashboard.js';
import { sendBlueprint } from '../plugins/rerun/encoder/blueprint.js';
import { entityPath, StoreEncoder } from '../plugins/rerun/encoder/chunk.js';
import { DATA } from '../plugins/rerun/encoder/components.js';
import type { Message } from '../plugins/rerun/encoder/messages.js';
import { readFrames } from '../plugins/rerun/encoder/rrd-reader.js';
import { RECORDING_NAME } from '../plugins/rerun/options.js';
import { nthColour, Series, styleLine, styleMarkedLine } from '../plugins/rerun/series.js';
import { settingsText } from './experiments/table.js';
import { RESULT_CHANGING_FLAGS } from './plugins.js';

const PANELS = [
  { title: 'Training loss', split: 'train', name: 'loss', legend: 'top right' },
  { title: 'Training accuracy', split: 'train', name: 'accuracy', legend: 'bottom right' },
  { title: 'Learning rate', split: 'train', name: 'learning_rate', legend: 'top right' },
  { title: 'Validation loss', split: 'valid', name: 'loss', legend: 'top right' },
  { title: 'Validation accuracy', split: 'valid', name: 'accuracy', legend: 'bottom right' },
  { title: 'Images per second', split: 'train', name: 'throughput', legend: 'bottom right' },
] as const;

type Warn = (message: string) => void;

/** Each path is a run folder, a folder of runs or an .rrd file. */
export async function readRuns(given: string[], warn: Warn): Promise<Message[]> {
  for (const path of given) if (!existsSync(path)) refuse(`${path} does not exist. Give a run folder or an .rrd file.`);
  const paths = given.flatMap((path) => runsWithin(path, warn));
  if (paths.length === 1) {
    const [path] = paths;
    const recording = statSync(path).isDirectory() ? join(path, RECORDING_NAME) : path;
    if (existsSync(recording)) return readRecording(recording);
    if (existsSync(join(path, RUN_FILES.metrics)))
      warn(`${path} has no ${RECORDING_NAME}, so only its curves are shown.`);
  }
  return overlay(paths.map(runFolderOf), warn);
}

/** The runs within `path`, or `path` itself if it contains no other runs. */
function runsWithin(path: string, warn: Warn): string[] {
  const found = findRuns(path).filter((folder) => folder !== resolve(path));
  const trained = found.filter((folder) => statSync(join(folder, RUN_FILES.metrics), { throwIfNoEntry: false })?.size);
  for (const folder of found) if (!trained.includes(folder)) warn(`${folder} has no metrics, so it is left out.`);
  return trained.length > 0 ? trained : [path];
}

/** Each folder's differing settings, as text. Empty if its run.json cannot be read. */
function settingsOf(folders: string[]): string[] {
  const runs = folders.flatMap((folder) => ifPossible(() => readRun(folder)) ?? []);
  const settings = differingSettings(runs, Object.keys(RESULT_CHANGING_FLAGS));
  return folders.map((folder) => settingsText(settings[runs.findIndex(({ dir }) => dir === folder)] ?? {}));
}

function readRecording(path: string): Message[] {
  try {
    const frames = [...readFrames(path)];
    if (frames.length > 0) return frames;
  } catch (cause) {
    refuse(`Cannot read ${path} (${messageOf(cause)}).`);
  }
  refuse(`${path} is not a Rerun recording, or is empty. Give a run folder or an .rrd file.`);
}

function runFolderOf(path: string): string {
  const isFolder = statSync(path).isDirectory();
  const folder = basename(path) === RECORDING_NAME && !isFolder ? dirname(path) : path;
  if (existsSync(join(folder, RUN_FILES.metrics))) return resolve(folder);
  if (!isFolder)
    refuse(`Runs are compared by their ${RUN_FILES.metrics}, so give the run's folder instead of ${path}.`);
  return refuse(
    `${path} is not a run folder: it has no ${RUN_FILES.metrics}. Give a folder that a training run wrote.`,
  );
}

async function overlay(given: string[], warn: Warn): Promise<Message[]> {
  const folders = [...new Set(given)];
  const namesakes = new Set(folders.map((folder) => basename(folder))).size < folders.length;
  const labels = namesakes ? folders : folders.map((folder) => basename(folder));
  const messages: Message[] = [];
  const send = (message: Message) => void messages.push(message);
  const encoder = new StoreEncoder({ kind: 'recording', id: randomUUID() }, send);
  encoder.announce();
  encoder.log('/__properties', {}, DATA.RecordingInfo.name.of(labels.join(', ')));
  const settings = settingsOf(folders);
  encoder.log(
    '/settings',
    {},
    DATA.TextDocument.text.of(labels.map((label, i) => `${label}  ${settings[i]}`).join('\n')),
  );
  for (const [index, folder] of folders.entries())
    await logCurves(encoder, folder, labels[index], nthColour(index + 1), warn);

  const plots = PANELS.map(({ title, split, name, legend }) =>
    plot(title, [`${entityPath('runs', split, name)}/**`], legend),
  );
  const curves = group('column', 3, [group('row', 1, plots.slice(0, 3)), group('row', 1, plots.slice(3))]);
  sendBlueprint(
    group('row', 1, [curves, { kind: 'TextDocument', title: 'Settings that differ', entities: ['/settings'] }]),
    send,
  );
  return messages;
}

async function logCurves(
  encoder: StoreEncoder,
  folder: string,
  label: string,
  colour: number,
  warn: Warn,
): Promise<void> {
  const curves = new Map<string, Series>();
  /** The engine logs a held-out split batch by batch at one step. The last running mean is the split's score. */
  const scores = new Map<string, Metric>();
  let origin: number | undefined;
  const add = ({ split, name, step, epoch, time }: Metric, value: number): void => {
    const key = `${split}/${name}`;
    let series = curves.get(key);
    if (!series) {
      const entity = entityPath('runs', split, name, label);
      if (split === 'valid' || split === 'test') styleMarkedLine(encoder, entity, label, colour);
      else styleLine(encoder, entity, label, colour, 1);
      series = new Series(encoder, { value: entity });
      curves.set(key, series);
    }
    series.add({ step, epoch, value }, (time - (origin ?? time)) * 1e6);
  };
  for await (const metric of numericMetrics(join(folder, RUN_FILES.metrics), warn)) {
    const { split, name, step, value, time } = metric;
    origin ??= time;
    if (split === 'valid' || split === 'test') scores.set(`${split}/${name}/${step}`, metric);
    else add(metric, value);
  }
  for (const metric of scores.values()) add(metric, metric.running ?? Number(metric.value));
  if (curves.size === 0) refuse(`${join(folder, RUN_FILES.metrics)} holds no metrics. Give a run that has trained.`);
  for (const series of curves.values()) series.flush();
}

function refuse(message: string): never {
  throw new MnistTrainError('INVALID_RUN', message);
}
