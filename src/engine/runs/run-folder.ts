import { join, resolve } from 'node:path';
import type { Job } from '../backends/backend.js';
import { packageVersion } from '../core/environment.js';
import { ifPossible, MnistTrainError } from '../core/errors.js';
import type { Plugin, RunInfo, RunOutcome } from '../events/contract.js';
import { writeAtomically } from '../files/atomic-write.js';
import { isBuiltIn } from '../model/built-in.js';
import type { SavedModel } from '../model/trained-model.js';
import type { CheckpointOwner } from './checkpoint-file.js';
import { type CheckpointIndex, CheckpointWriter } from './checkpoint-writer.js';
import { claimFolder } from './claim-folder.js';
import { recipeOptions } from './edited-record.js';
import { metricsLog } from './metrics-log.js';
import { writeModel } from './model-files.js';
import { deviceNames, reportOf } from './result.js';
import { isRunFolder, RUN_FILES, RUN_FORMAT } from './run-files.js';
import type { RunLock } from './run-lock.js';
import { DATA_PATH_OPTIONS, type RunRecord, readRun, type StoredFlags, type StoredRun } from './run-record.js';

/** The part of run.json that outlives a process. */
type History = Pick<RunRecord, 'startedAt' | 'flags' | 'resumes'> & { modelSource: unknown };

/** What the command adds to run.json. */
export interface CommandRecord {
  /** The command's own flags, stored for `resume`. */
  flags: StoredFlags;
  /** For JSON.stringify: rewrites messages as the command prints them, with flags for options. */
  replacer(key: string, value: unknown): unknown;
}

export interface FolderOwner {
  command?: CommandRecord;
  run: RunInfo;
  job: Job;
  saved(weights: Float32Array): SavedModel;
  warn(message: string): void;
}

/** The folder that a run writes, and holds a lock on until `release`. */
export class RunFolder {
  readonly metricsLog: Plugin;
  #lock?: RunLock;
  #modelSaved = false;

  /** Undefined for a run without a `dir`. */
  static create(owner: FolderOwner): RunFolder | undefined {
    const { run } = owner;
    const { dir } = run;
    if (dir === undefined) return undefined;
    const { model } = run.options;
    const modelSource = isBuiltIn(model) ? model : pathOf(model);
    const flags = owner.command?.flags;
    const history = { modelSource, startedAt: new Date().toISOString(), flags, resumes: [] };
    const folder = new RunFolder(dir, owner, history, { kept: [], lastSerial: 0 });
    folder.#lock = claimFolder(dir, folder.#record({ status: 'running' }), folder.#initialModel());
    return folder;
  }

  /** For a resumed run, whose caller holds the lock. */
  static reopen({ dir, record }: StoredRun, owner: FolderOwner, checkpointIndex: CheckpointIndex): RunFolder {
    const flags = owner.command?.flags ?? record.flags;
    const { resumedAt: afterStep, backend, workers } = owner.run;
    const resume = { at: new Date().toISOString(), afterStep, backend, device: deviceNames(owner.run), workers };
    const { startedAt, options } = record;
    const history = { modelSource: options.model, startedAt, flags, resumes: [...record.resumes, resume] };
    const folder = new RunFolder(dir, owner, history, checkpointIndex);
    writeAtomically(join(dir, RUN_FILES.record), folder.#record({ status: 'running' }));
    return folder;
  }

  private constructor(
    private readonly dir: string,
    private readonly owner: FolderOwner,
    private readonly history: History,
    private readonly checkpointIndex: CheckpointIndex,
  ) {
    this.metricsLog = metricsLog(join(dir, RUN_FILES.metrics));
  }

  checkpointWriter(onError: (error: MnistTrainError) => void): CheckpointWriter {
    let described: CheckpointOwner | undefined;
    const confirmOwner = (): CheckpointOwner => {
      this.#confirmOwnership();
      described ??= this.#describe();
      return described;
    };
    return new CheckpointWriter(this.dir, this.checkpointIndex, confirmOwner, onError);
  }

  saveModel(model: SavedModel): void {
    this.#confirmOwnership();
    writeModel(join(this.dir, RUN_FILES.model), model);
    this.#modelSaved = true;
  }

  saveTrace(json: string): void {
    this.#confirmOwnership();
    writeAtomically(join(this.dir, RUN_FILES.profile), json);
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
      this.#confirmOwnership();
      writeAtomically(join(this.dir, RUN_FILES.record), this.#record(ending));
    } catch (writeError) {
      // The run's own failure, often the same full disk, is the one to report.
      throw error ?? writeError;
    }
  }

  release(): void {
    this.#lock?.release();
  }

  /** Recreates the folder if it was removed. Throws if another run has taken it over. */
  #confirmOwnership(): void {
    const { dir, owner } = this;
    if (isRunFolder(dir)) {
      if ((ifPossible(() => readRun(dir).record.id) ?? owner.run.id) === owner.run.id) return;
      const message = `Another run has taken ${dir} since this run started there, so this run cannot save any more.`;
      throw new MnistTrainError('IO_FAILED', `${message} Give each run its own \`out\`.`);
    }
    const path = join(dir, RUN_FILES.record);
    writeAtomically(path, this.#record({ status: 'running' }));
    owner.warn(
      `${path} was removed or moved during the run, so it was written again. Checkpoints may have been lost too.`,
    );
  }

  #initialModel(): SavedModel | undefined {
    const { run, job, saved } = this.owner;
    return isPristine(run.options) ? undefined : saved(job.model.weights);
  }

  #describe(): CheckpointOwner {
    const { run, saved } = this.owner;
    const { weights, tensors } = this.owner.job.model;
    const { tensors: _weights, ...model } = saved(weights);
    return { runId: run.id, model, tensors, recipe: recipeOptions(run.options) };
  }

  #record(outcome: object): string {
    const { options, resumedAt: _resumedAt, ...run } = this.owner.run;
    const { modelSource, ...history } = this.history;
    const stored: Record<string, unknown> = { ...options, model: modelSource, out: undefined };
    for (const key of DATA_PATH_OPTIONS) stored[key] &&= pathOf(stored[key]);
    const versions = { mnistTrain: packageVersion(), node: process.versions.node };
    const { format = RUN_FORMAT, dataset } = this.owner.job;
    const record = { format, ...history, versions, ...run, options: stored, outcome, spec: dataset.spec };
    return `${JSON.stringify(record, this.owner.command?.replacer, 2)}\n`;
  }
}

/** Null for a value that was passed in memory, which cannot be stored. */
function pathOf(source: unknown): string | null {
  return typeof source === 'string' ? resolve(source) : null;
}

/** Whether the run's starting model can be rebuilt from the seed alone. */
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
