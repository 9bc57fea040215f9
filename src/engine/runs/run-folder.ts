import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type MnistTrainError, messageOf, refuseOption } from '../core/errors.js';
import { packageVersion } from '../core/package.js';
import type { Plugin, RunInfo, RunOutcome } from '../events/contract.js';
import { writeAtomically } from '../files/write-atomically.js';
import { isBuiltIn } from '../model/built-in.js';
import type { Model } from '../model/model.js';
import type { SavedModel } from '../model/saved-model.js';
import { CheckpointWriter, type Shelf } from './checkpoint-writer.js';
import { metricsLog } from './metrics-log.js';
import { writeModel } from './model-files.js';
import { deviceNames, reportOf } from './result.js';
import { RUN_FILES, RUN_FORMAT } from './run-files.js';
import { RunLock } from './run-lock.js';
import { DATA_PATH_OPTIONS, type RunRecord, type StoredFlags, type StoredRun } from './run-record.js';

/** What a file manager leaves in a folder that is otherwise empty. */
const LITTER = ['.DS_Store', 'Thumbs.db', 'desktop.ini'];

/** The part of run.json that outlives a process. */
type History = Pick<RunRecord, 'startedAt' | 'flags' | 'resumes'> & { modelSource: unknown };

/** What the command adds to run.json. */
export interface CommandRecord {
  /** Its own flags, for its `resume`. */
  flags: StoredFlags;
  /** For JSON.stringify: it words messages as the command prints them. */
  replacer(key: string, value: unknown): unknown;
}

export interface FolderOwner {
  command?: CommandRecord;
  run: RunInfo;
  model: Model;
  saved(weights: Float32Array): SavedModel;
}

/** The folder that a run writes, and holds a lock on until `release`. */
export class RunFolder {
  readonly metricsLog: Plugin;
  #lock?: RunLock;
  #modelSaved = false;

  /** Undefined for a run without a `dir`. Of two runs that race for one folder, only one gets it. */
  static create(owner: FolderOwner): RunFolder | undefined {
    const { run } = owner;
    const { dir } = run;
    if (dir === undefined) return undefined;
    const { model } = run.options;
    const modelSource = isBuiltIn(model) ? model : pathOf(model);
    const flags = owner.command?.flags;
    const history = { modelSource, startedAt: new Date().toISOString(), flags, resumes: [] };
    const folder = new RunFolder(dir, owner, history, { kept: [], lastSerial: 0 });
    try {
      if (existsSync(dir) && !statSync(dir).isDirectory()) throw new Error('it is a file');
      mkdirSync(dir, { recursive: true });
      const present = readdirSync(dir).filter((name) => !LITTER.includes(name));
      if (present.includes(RUN_FILES.record)) throw new Error('it holds an earlier run, which resume can continue');
      if (present.length > 0) throw new Error('it is not empty');
      writeFileSync(join(dir, RUN_FILES.record), folder.#record({ status: 'running' }), { flag: 'wx' });
    } catch (cause) {
      const message = `Cannot use ${dir} as the run folder: ${messageOf(cause)}. Give \`out\` a new or empty folder.`;
      refuseOption(message, cause);
    }
    if (!isPristine(run.options)) writeModel(join(dir, RUN_FILES.initialModel), owner.saved(owner.model.weights));
    folder.#lock = new RunLock(dir);
    return folder;
  }

  /** For a resumed run, whose caller holds the lock. */
  static reopen({ dir, record }: StoredRun, owner: FolderOwner, shelf: Shelf): RunFolder {
    const flags = owner.command?.flags ?? record.flags;
    const { resumedAt: afterStep, backend, workers } = owner.run;
    const resume = { at: new Date().toISOString(), afterStep, backend, device: deviceNames(owner.run), workers };
    const { startedAt, options } = record;
    const history = { modelSource: options.model, startedAt, flags, resumes: [...record.resumes, resume] };
    const folder = new RunFolder(dir, owner, history, shelf);
    writeAtomically(join(dir, RUN_FILES.record), folder.#record({ status: 'running' }));
    return folder;
  }

  private constructor(
    private readonly dir: string,
    private readonly owner: FolderOwner,
    private readonly history: History,
    private readonly shelf: Shelf,
  ) {
    this.metricsLog = metricsLog(join(dir, RUN_FILES.metrics));
  }

  checkpointWriter(onError: (error: MnistTrainError) => void): CheckpointWriter {
    const describeOwner = () => {
      const { weights, tensors } = this.owner.model;
      const { tensors: _weights, ...model } = this.owner.saved(weights);
      return { runId: String(this.owner.run.id), model, tensors };
    };
    return new CheckpointWriter(this.dir, this.shelf, describeOwner, onError);
  }

  saveModel(model: SavedModel): void {
    writeModel(join(this.dir, RUN_FILES.model), model);
    this.#modelSaved = true;
  }

  recordOutcome(outcome: RunOutcome, warnings: string[]): void {
    const { error } = outcome;
    const ending = {
      ...reportOf(this.owner.run, outcome),
      warnings,
      error: error && { code: error.code, message: error.message },
      modelSaved: this.#modelSaved,
    };
    try {
      writeAtomically(join(this.dir, RUN_FILES.record), this.#record(ending));
    } catch (writeError) {
      // The run's own failure, often the same full disk, is the one to report.
      throw error ?? writeError;
    }
  }

  release(): void {
    this.#lock?.release();
  }

  #record(outcome: object): string {
    const { options, resumedAt: _resumedAt, ...run } = this.owner.run;
    const { modelSource, ...history } = this.history;
    const stored: Record<string, unknown> = { ...options, model: modelSource, out: undefined };
    for (const key of DATA_PATH_OPTIONS) stored[key] &&= pathOf(stored[key]);
    const versions = { mnistTrain: packageVersion(), node: process.versions.node };
    const record = { format: RUN_FORMAT, ...history, versions, ...run, options: stored, outcome };
    return `${JSON.stringify(record, this.owner.command?.replacer, 2)}\n`;
  }
}

/** Null for what was given in memory, which cannot be stored. */
function pathOf(source: unknown): string | null {
  return typeof source === 'string' ? resolve(source) : null;
}

/** Whether the seed alone gives the run's starting model again. */
export function isPristine({
  model,
  freeze,
  newHead,
}: {
  model?: unknown;
  freeze?: unknown;
  newHead?: unknown;
}): boolean {
  return isBuiltIn(model) && !freeze && !newHead;
}
