// Reads run.json.

import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import type * as z from 'zod/mini';
import { errnoOf, ifPossible, MnistTrainError, messageOf, refuseOption } from '../core/errors.js';
import { checkGiven } from '../core/settings.js';
import { parseJson } from '../files/text.js';
import type { SavedModel } from '../model/trained-model.js';
import { ENGINE_SETTINGS, type EngineOptions, type ResolvedOptions, resolveOptions } from '../recipe/options.js';
import { migrateRunRecord } from './migrate.js';
import { isRunFolder, RUN_FILES, RUN_FORMAT, unreadable } from './run-files.js';
import { NewerFormat, parse, runRecord } from './schemas.js';

/** Options that hold a path, or samples in memory. */
export const DATA_PATH_OPTIONS = ['data', 'validData'];

/** The values of the command's own flags, with every path made absolute. */
export type StoredFlags = Record<string, unknown>;
export type RunRecord = z.infer<typeof runRecord>;

export interface StoredRun {
  /** Where the folder is now. `record.dir` is where it was last written. */
  dir: string;
  record: RunRecord;
}

/** `path` is the run folder, or its run.json. */
export function readRun(path: string): StoredRun {
  if (typeof path !== 'string' || path === '') refuseOption('Give the path of a run folder.');
  const dir = resolve(basename(path) === RUN_FILES.record ? dirname(path) : path);
  const file = join(dir, RUN_FILES.record);
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (cause) {
    throw ['ENOENT', 'ENOTDIR'].includes(errnoOf(cause)) ? noRun(dir) : unreadable(file, cause);
  }
  try {
    const json = parseJson(bytes);
    const format = (json as { format?: unknown } | null)?.format;
    if (typeof format !== 'number' || format < 1) throw new Error('it has no format version');
    if (format > RUN_FORMAT) throw new NewerFormat(file, format, RUN_FORMAT);
    return { dir, record: parse(runRecord, migrateRunRecord(json)) };
  } catch (cause) {
    throw cause instanceof NewerFormat ? cause : unusable(dir, cause);
  }
}

/** The run's options, overridden by `changes`. Data that was passed in memory must be passed again in `changes`. */
export function storedOptions(run: StoredRun, changes: EngineOptions = {}): ResolvedOptions {
  const stored = { ...run.record.options };
  for (const key of DATA_PATH_OPTIONS) {
    const source = stored[key];
    if (Object.hasOwn(changes, key)) delete stored[key];
    else if (typeof source === 'string') stored[key] = findData(run, key, source);
    else if (source === null) {
      const message = `The run in ${run.dir} was given its ${key} in memory. Pass the same data again as \`${key}\`.`;
      throw new MnistTrainError('INVALID_RUN', message);
    }
  }
  // The limits are stored as they were resolved, so no default may add one.
  const options = { ...stored, model: stored.model ?? run.record.model.name, fullDataset: true } as EngineOptions;
  try {
    checkGiven(ENGINE_SETTINGS, options);
  } catch (cause) {
    throw unusable(run.dir, cause);
  }
  return resolveOptions({ ...options, ...changes, out: run.dir });
}

function findData(run: StoredRun, key: string, source: string): string {
  const path = relocate(run, source);
  if (existsSync(path)) return path;
  const remedy = `Put it back. To resume, you can also give its new path with \`${key}\`.`;
  throw new MnistTrainError('INVALID_DATA', `The data of the run in ${run.dir} is no longer at ${path}. ${remedy}`);
}

/** Where a stored path is now. A path inside the run folder moved with the folder; a path outside it may have too. */
export function relocate({ dir, record }: { dir: string; record: { dir: string } }, path: string): string {
  const fromFolder = relative(record.dir, path);
  const moved = resolve(dir, fromFolder);
  const inside = fromFolder.split(sep)[0] !== '..' && !isAbsolute(fromFolder);
  return inside || (!existsSync(path) && existsSync(moved)) ? moved : path;
}

export function relocateModel(run: StoredRun, model: SavedModel): SavedModel {
  return model.layerModule === undefined ? model : { ...model, layerModule: relocate(run, model.layerModule) };
}

function unusable(dir: string, cause: unknown): MnistTrainError {
  const reason = messageOf(cause).replace(/\.$/, '');
  const message = `Cannot use ${join(dir, RUN_FILES.record)}: ${reason}. Fix the file, or restore it from a copy.`;
  return new MnistTrainError('INVALID_RUN', message, { cause });
}

function noRun(dir: string): MnistTrainError {
  const isFolder = existsSync(dir) && statSync(dir).isDirectory();
  const nearby = [dirname(dir), ...(ifPossible(() => readdirSync(dir).sort()) ?? []).map((name) => join(dir, name))];
  const meant = existsSync(dir) && nearby.findLast(isRunFolder);
  const reason = isFolder ? `it has no ${RUN_FILES.record}` : existsSync(dir) ? 'it is a file' : 'it does not exist';
  const exports = /\.(onnx|safetensors)$/i.test(dir) ? ' Of the exports, only the tfjs one can be opened here.' : '';
  const remedy = meant
    ? `Did you mean ${meant}?`
    : `Give the folder that training printed, such as runs/NAME.${exports}`;
  return new MnistTrainError('INVALID_RUN', `${dir} is not a run folder: ${reason}. ${remedy}`);
}
