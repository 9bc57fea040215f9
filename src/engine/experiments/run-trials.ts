// Runs a sweep's trials in parallel, each as an ordinary run. A trial slot is a core or a GPU.

import type { Job } from '../backends/backend.js';
import { listGpus, openDriver } from '../backends/nvidia/devices.js';
import { driverPath } from '../backends/nvidia/driver.js';
import { collectGarbage, usableCores } from '../core/environment.js';
import { type ErrorCode, ifPossible, MnistTrainError } from '../core/errors.js';
import { checkGiven } from '../core/settings.js';
import { DatasetCache } from '../data/load-dataset.js';
import type { Plugin, RunInfo, RunOutcome } from '../events/contract.js';
import { SpareThreads } from '../parallel/threads.js';
import { ENGINE_SETTINGS, type EngineOptions, resolveOptions } from '../recipe/options.js';
import { reportOf } from '../runs/result.js';
import { isRunFolder } from '../runs/run-files.js';
import type { CommandRecord } from '../runs/run-folder.js';
import { RunLock } from '../runs/run-lock.js';
import { readRun, type StoredRun } from '../runs/run-record.js';
import { loadJob } from '../training/job.js';
import { resumeRun } from '../training/resume.js';
import type { SessionContext, WorkerStarter } from '../training/session.js';
import { Session } from '../training/session.js';
import { trialOf } from './compare.js';
import { asOptions } from './plan-trials.js';
import { RANKED_ON_TEST, type Ranking, ranking, type Settings, type Trial } from './ranking.js';
import { checkSameInputs } from './same-inputs.js';
import { readSweep, trialFolder } from './sweep-folder.js';

/** These errors fail only one trial. Any other error would affect every trial, so it ends the sweep. */
const TRIAL_ERRORS: ErrorCode[] = ['DIVERGED', 'PLUGIN_FAILED', 'WORKER_FAILED'];
/** Collecting more often is slow, because it also discards the code that V8 compiled for the finished runs' objects. */
const TRIALS_PER_COLLECTION = 10;

export interface Sweep {
  /** Common to all trials. A trial's settings override them, and may include keys that only `createPlugins` knows. */
  options: EngineOptions;
  trials: Settings[];
  dir?: string;
  signal?: AbortSignal;
  /** In a distributed sweep, one worker starter for each process. Plugins and run folders stay in process 0. */
  processes?: WorkerStarter[];
  /** Creates a trial's plugins. It must have no side effects, because it is also called to validate the settings. */
  createPlugins(
    settings: Settings,
    out: string | undefined,
  ): Promise<{ plugins: readonly Plugin[]; command?: CommandRecord }>;
  onWarning?(message: string): void;
  /** Also called, with `isNew` false, for trials that finished before the sweep was resumed. */
  onTrialEnd?(trial: Trial, isNew: boolean): void;
}

export class TrialRunner {
  readonly #shared: SessionContext & { threads: SpareThreads };
  readonly #results: Trial[] = [];
  readonly #warnings = new Set<string>();
  /** Stops the other trials when one hits an error that would affect them all. */
  readonly #fatal = new AbortController();
  readonly #signal: AbortSignal;

  constructor(private readonly sweep: Sweep) {
    const { dir } = sweep;
    const format = dir === undefined ? undefined : ifPossible(() => readSweep(dir).format);
    this.#shared = { datasetCache: new DatasetCache(), threads: new SpareThreads(), format, choosesByValidation: true };
    this.#signal = AbortSignal.any([this.#fatal.signal, ...(sweep.signal ? [sweep.signal] : [])]);
  }

  /**
   * Throws if any trial's settings are invalid. A number is invalid only if it is too small or too large, so among trials
   * that differ only in numbers, just those with a setting's extremes are loaded.
   */
  async check(): Promise<void> {
    const { trials } = this.sweep;
    const extremes = new Map<string, number>();
    for (const [index, settings] of trials.entries()) {
      const kind = kindOf(settings);
      const numbers = Object.keys(settings).filter((key) => key !== 'seed' && typeof settings[key] === 'number');
      if (numbers.length === 0) extremes.set(kind, index);
      for (const key of numbers) {
        for (const sign of [-1, 1]) {
          const name = `${kind} ${key} ${sign}`;
          const other = trials[extremes.get(name) ?? index];
          if (sign * (Number(settings[key]) - Number(other[key])) >= 0) extremes.set(name, index);
        }
      }
    }
    for (const index of new Set(extremes.values())) {
      await this.sweep.createPlugins(trials[index], this.#folderOf(index));
      await this.#jobOf(index);
    }
  }

  /** Throws if the data or the model is no longer that of the trials in the sweep's folder. */
  async checkStoredTrials(): Promise<void> {
    const checked = new Set<string>();
    for (const [index, settings] of this.sweep.trials.entries()) {
      const stored = this.#storedRun(index);
      const kind = `${kindOf(settings)} ${stored?.record.data.hash}`;
      if (!stored || checked.has(kind)) continue;
      checked.add(kind);
      await checkSameInputs(stored, await this.#jobOf(index));
    }
  }

  isFinished(): boolean {
    return this.sweep.trials.every((_, index) => this.#finishedTrial(index));
  }

  /** Runs the unfinished trials. A finished sweep is only read, so it needs neither its data nor a writable folder. */
  async run(): Promise<Ranking> {
    const { dir } = this.sweep;
    const lock = dir === undefined || this.isFinished() ? undefined : new RunLock(dir);
    try {
      if (lock) await this.checkStoredTrials();
      return await this.#runAll(this.#unfinished());
    } finally {
      lock?.release();
    }
  }

  /** Returns the indices of the unfinished trials, in order, and adds the finished trials to the results. */
  #unfinished(): number[] {
    return [...this.sweep.trials.keys()].filter((index) => {
      const trial = this.#finishedTrial(index);
      if (!trial) return true;
      if (trial.validatesOnTest) this.#warn(RANKED_ON_TEST);
      this.#results[index] = trial;
      this.sweep.onTrialEnd?.(trial, false);
      return false;
    });
  }

  #finishedTrial(index: number): Trial | undefined {
    const stored = this.#storedRun(index);
    const trial = stored && trialOf(stored, this.sweep.trials[index]);
    return trial && (['completed', 'stopped'].includes(trial.status) || trial.error?.code === 'DIVERGED')
      ? trial
      : undefined;
  }

  #storedRun(index: number): StoredRun | undefined {
    const out = this.#folderOf(index);
    return out !== undefined && isRunFolder(out) ? readRun(out) : undefined;
  }

  #jobOf(index: number): Promise<Job> {
    const given = this.#optionsOf(this.sweep.trials[index]);
    return loadJob(resolveOptions(given), this.#shared, given);
  }

  async #runAll(waiting: number[]): Promise<Ranking> {
    const slots: Promise<void>[] = [];
    const open = (slot: TrialSlot): void =>
      void slots.push(this.#work(slot, waiting, widen).catch((error: unknown) => this.#fatal.abort(error)));
    const { options, processes } = this.sweep;
    let isWide = processes !== undefined;
    const widen = (run: RunInfo): void => {
      if (run.data.validatesOnTest) this.#warn(RANKED_ON_TEST);
      if (isWide) return;
      isWide = true;
      otherSlots(options, run).forEach(open);
    };
    if (processes) for (const startWorkers of processes) open({ numWorkers: options.numWorkers ?? 1, startWorkers });
    else open(firstSlot(options));
    for (const slot of slots) await slot;
    await this.#shared.threads.close();
    this.#fatal.signal.throwIfAborted();
    return ranking(this.#results.filter(Boolean), this.#warnings);
  }

  async #work(slot: TrialSlot, waiting: number[], onStart: (run: RunInfo) => void): Promise<void> {
    while (waiting.length > 0 && !this.#signal.aborted) {
      const index = waiting.shift() as number;
      this.#results[index] = await this.#runTrial(index, slot, onStart);
      this.sweep.onTrialEnd?.(this.#results[index], true);
      if ((index + 1) % TRIALS_PER_COLLECTION === 0) collectGarbage();
      // In a distributed sweep, only this slot's process may have received the signal.
      if (this.#results[index].status === 'interrupted') return;
    }
  }

  async #runTrial(
    index: number,
    { startWorkers, ...slot }: TrialSlot,
    onStart: (run: RunInfo) => void,
  ): Promise<Trial> {
    const settings = this.sweep.trials[index];
    const out = this.#folderOf(index);
    const { plugins: own, command } = await this.sweep.createPlugins(settings, out);
    let ended: { run: RunInfo; outcome: RunOutcome } | undefined;
    const onOutcome = (outcome: RunOutcome, run: RunInfo): void => {
      ended = { run, outcome };
    };
    const startListener: Plugin = { name: 'sweep', onRunStart: onStart };
    const options = this.#optionsOf(settings);
    const plugins = [startListener, ...own];
    const context = {
      ...this.#shared,
      plugins,
      signal: this.#signal,
      startWorkers,
      command,
      onOutcome,
      onWarning: this.#warn,
    };
    try {
      const { data, validData, backend } = options;
      const changes = Object.entries({ data, validData, backend, ...slot }).filter(([, value]) => value !== undefined);
      const {
        model: _model,
        warnings: _warnings,
        ...report
      } = out !== undefined && isRunFolder(out)
        ? await resumeRun(out, Object.fromEntries(changes), context)
        : await (await Session.open({ ...options, out, ...slot }, context)).train();
      return { settings, ...report };
    } catch (error) {
      if (!ended || !(error instanceof MnistTrainError) || !TRIAL_ERRORS.includes(error.code)) throw error;
      const { code, message } = error;
      return { settings, ...reportOf(ended.run, ended.outcome), status: 'failed', error: { code, message } };
    }
  }

  #optionsOf(settings: Settings): EngineOptions {
    const own = Object.entries(asOptions(settings)).filter(([key]) => Object.hasOwn(ENGINE_SETTINGS, key));
    // A resumed sweep's settings come from sweep.json, which anyone can edit.
    return checkGiven(ENGINE_SETTINGS, { ...this.sweep.options, ...Object.fromEntries(own) });
  }

  #folderOf(index: number): string | undefined {
    return this.sweep.dir && trialFolder(this.sweep.dir, index, this.sweep.trials.length);
  }

  readonly #warn = (message: string): void => {
    if (!this.#warnings.has(message)) this.sweep.onWarning?.(message);
    this.#warnings.add(message);
  };
}

/** The same for trials that differ only in numbers of the same sign. */
function kindOf(settings: Settings): string {
  return JSON.stringify(Object.values(settings).map((value) => (typeof value === 'number' ? Math.sign(value) : value)));
}

/** The options that place a trial on a core, GPU or process. */
export type TrialSlot = Pick<EngineOptions, 'numWorkers' | 'gpus'> & Pick<SessionContext, 'startWorkers'>;

function firstSlot({ numWorkers = 1, gpus }: TrialSlot): TrialSlot {
  return { numWorkers, ...(gpus && { gpus: gpus.slice(0, 1) }) };
}

/** The other slots are known only once the first trial has started, since that shows which backend `auto` chose. */
function otherSlots({ numWorkers = 1, gpus }: TrialSlot, { devices }: RunInfo): TrialSlot[] {
  if (devices[0].kind === 'cpu')
    return Array(Math.max(0, Math.floor(usableCores() / numWorkers) - 1)).fill({ numWorkers });
  const all = gpus ?? listGpus(openDriver(driverPath())).map(({ index }) => index);
  return all.slice(1).map((gpu) => ({ numWorkers, gpus: [gpu] }));
}
