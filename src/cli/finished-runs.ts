// Loads finished runs as Rerun messages: a single run as it was recorded, or several runs as overlaid curves.

import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { ifPossible, MnistTrainError, messageOf } from '../engine/core/errors.js';
import { findRuns, RUN_FILES } from '../engine/runs/run-files.js';
import { readRun } from '../engine/runs/run-record.js';
import { StoreEncoder, type Times } from '../plugins/rerun/encoder/chunk.js';
import { KIND, type Message } from '../plugins/rerun/encoder/messages.js';
import { firstStoreId, hasFooter, readFrames, readOutline } from '../plugins/rerun/encoder/rrd-reader.js';
import { markdownCells, plainMarkdown } from '../plugins/rerun/markdown.js';
import { RECORDING_NAME } from '../plugins/rerun/options.js';
import { OVERVIEW } from '../plugins/rerun/overview.js';
import { type CurvePoint, RunCurves } from './experiments/curves.js';
import { overlay } from './experiments/overlay.js';
import { count, percent } from './format.js';

/** A killed run's recording may end this long before its metrics.jsonl, since both are written in batches. */
const MAX_LAG_MILLISECONDS = 2000;
/** A recording's last step is among this many last chunks, even if each of 500 metrics ends with a summary. */
const LAST_CHUNKS = 2000;

type Warn = (message: string) => void;

/** Each path is a run folder, a folder of runs or an .rrd file. */
export async function readRuns(given: string[], warn: Warn): Promise<Message[]> {
  for (const path of given) if (!existsSync(path)) refuse(`${path} does not exist. Give a run folder or an .rrd file.`);
  const paths = given.flatMap((path) => runsWithin(path, warn));
  if (paths.length > 1) return overlay(paths.map(runFolderOf), warn);
  const [path] = paths;
  const isFolder = statSync(path).isDirectory();
  const recording = isFolder ? join(path, RECORDING_NAME) : path;
  const folder = dirname(recording);
  if (
    basename(recording) === RECORDING_NAME &&
    statSync(join(folder, RUN_FILES.metrics), { throwIfNoEntry: false })?.size
  )
    return readRunFolder(folder, warn);
  return existsSync(recording) ? readRecording(recording) : overlay([runFolderOf(path)], warn);
}

/** The files that change if one of these runs continues. */
export function filesOfRuns(given: string[]): string[] {
  return given.flatMap((path) =>
    ifPossible(() => statSync(path).isFile()) ? path : findRuns(path).map((folder) => join(folder, RUN_FILES.metrics)),
  );
}

/** The runs within `path`, or `path` itself if it contains no other runs. */
function runsWithin(path: string, warn: Warn): string[] {
  const found = findRuns(path).filter((folder) => folder !== resolve(path));
  const trained = found.filter((folder) => statSync(join(folder, RUN_FILES.metrics), { throwIfNoEntry: false })?.size);
  for (const folder of found) if (!trained.includes(folder)) warn(`${folder} has no metrics, so it is left out.`);
  return trained.length > 0 ? trained : [path];
}

/** The run's recording if that holds the whole run, and otherwise the curves in its metrics.jsonl. */
async function readRunFolder(folder: string, warn: Warn): Promise<Message[]> {
  const path = join(folder, RECORDING_NAME);
  const curvesOnly = (problem: string): Promise<Message[]> => {
    warn(`${problem}, so only the curves in its ${RUN_FILES.metrics} are shown.`);
    return overlay([resolve(folder)], warn);
  };
  if (!existsSync(path)) return curvesOnly(`${folder} has no ${RECORDING_NAME}`);
  const frames = ifPossible(() => [...readFrames(path)]) ?? [];
  if (frames.length === 0) return curvesOnly(`${folder} has an empty or unreadable ${RECORDING_NAME}`);
  const cut = `${folder} has a ${RECORDING_NAME} that holds only part of the run`;
  if (!frames.some(({ kind }) => kind === KIND.activation)) return curvesOnly(cut);
  const record = ifPossible(() => readRun(folder).record);
  if (record && record.outcome.status !== 'running')
    return hasFooter(path) && reaches(frames, Number(record.outcome.steps ?? 0)) ? frames : curvesOnly(cut);

  const { steps, score } = await progressOf(folder, warn);
  const last = steps.at(-1);
  const settled = steps.findLast(({ time }) => time < Number(last?.time) - MAX_LAG_MILLISECONDS);
  // A sink spec may leave out any number of steps.
  if (settled && !record?.flags?.rerunSpec && !reaches(frames, settled.step)) return curvesOnly(cut);
  if (hasFooter(path)) return frames;
  const details = [
    `**${plainMarkdown(basename(resolve(folder)))}** was killed after step ${count(last?.step ?? 0)}, or is still training.`,
    ...(score ? [`Last score: ${percent(score.value)} validation accuracy after epoch ${score.epoch}`] : []),
  ];
  return [...frames, ...unfinished(path, last ? { step: [last.step], epoch: [last.epoch] } : {}, details)];
}

async function progressOf(
  folder: string,
  warn: Warn,
): Promise<{ steps: Pick<CurvePoint, 'step' | 'epoch' | 'time'>[]; score?: CurvePoint }> {
  const steps = [];
  let score: CurvePoint | undefined;
  for await (const point of new RunCurves(folder).points(warn)) {
    const { split, name, step, epoch, time } = point;
    if (split === 'train' && name === 'loss') steps.push({ step, epoch, time });
    if (split === 'valid' && name === 'accuracy') score = point;
  }
  return { steps, score };
}

function reaches(frames: Message[], step: number): boolean {
  const isLate = ({ kind, body }: Message): boolean =>
    kind === KIND.chunk && readOutline(body).ranges.some(({ timeline, end }) => timeline === 'step' && end >= step);
  return ifPossible(() => frames.slice(-LAST_CHUNKS).findLast(isLate)) !== undefined;
}

function readRecording(path: string): Message[] {
  try {
    const frames = [...readFrames(path)];
    const details = ['The run was killed or is still training, or the file was cut short.'];
    if (frames.length > 0) return hasFooter(path) ? frames : [...frames, ...unfinished(path, {}, details)];
  } catch (cause) {
    refuse(`Cannot read ${path} (${messageOf(cause)}).`);
  }
  refuse(`${path} is not a Rerun recording, or is empty. Give a run folder or an .rrd file.`);
}

/** The headline that a run had no chance to record. */
function unfinished(path: string, times: Times, details: string[]): Message[] {
  const messages: Message[] = [];
  const id = firstStoreId(path);
  if (id === undefined) return messages;
  const encoder = new StoreEncoder({ kind: 'recording', id }, (message) => void messages.push(message));
  encoder.log(OVERVIEW, times, ...markdownCells('# Unfinished', ...details));
  return messages;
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

function refuse(message: string): never {
  throw new MnistTrainError('INVALID_RUN', message);
}
