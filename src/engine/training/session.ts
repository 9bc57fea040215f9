// One run, from checked options to its result: it owns the workers and the run folder, and hands them to the trainer.

import { randomUUID } from 'node:crypto';
import { basename, resolve } from 'node:path';
import type { Job, PlacementRequest } from '../backends/backend.js';
import { shareLimit } from '../backends/backend.js';
import type { Choice } from '../backends/choose-backend.js';
import type { MnistTrainError } from '../core/errors.js';
import { type Given, setting } from '../core/settings.js';
import { checkPlugin } from '../events/check-plugin.js';
import type { Plugin, RunInfo, RunOutcome } from '../events/contract.js';
import { weightCount } from '../graph/weights.js';
import { RGB } from '../images/image.js';
import type { SavedModel } from '../model/trained-model.js';
import { modelSaver } from '../model/trained-model.js';
import type { Interrupter } from '../parallel/interrupter.js';
import { startWorkers } from '../parallel/start-workers.js';
import type { SpareThreads } from '../parallel/threads.js';
import type { WorkerGroup } from '../parallel/worker-group.js';
import { workerModulesOf } from '../parallel/worker-modules.js';
import { imbalanceWarning } from '../recipe/class-weights.js';
import type { EngineOptions, ResolvedOptions } from '../recipe/options.js';
import { resolveOptions } from '../recipe/options.js';
import { learningRateAt, recipeWarnings } from '../recipe/recipe.js';
import type { Snapshot } from '../runs/checkpoint-file.js';
import type { Checkpoints } from '../runs/read-checkpoints.js';
import { tidyCheckpoints } from '../runs/read-checkpoints.js';
import type { TrainResult } from '../runs/result.js';
import { reportOf } from '../runs/result.js';
import { newRunName } from '../runs/run-files.js';
import type { CommandRecord } from '../runs/run-folder.js';
import { RunFolder } from '../runs/run-folder.js';
import type { StoredRun } from '../runs/run-record.js';
import { baselineWarning } from './baseline.js';
import type { JobContext } from './job.js';
import { loadJob } from './job.js';
import { Trainer } from './trainer.js';
import { pooledWorkers } from './workers.js';

/** The options that the library takes in addition to the engine's. */
export const SESSION_SETTINGS = {
  distributed: setting.toggle({ help: 'Train with all the processes that mpirun or srun started' }),
  plugins: setting.custom(
    { help: 'Plugins, in the order in which they are called', allowed: 'an array of plugins' },
    (list): list is readonly Plugin[] => Array.isArray(list),
  ),
  signal: setting.custom(
    { help: 'Aborting it ends the run cleanly, as `interrupted`', allowed: 'an AbortSignal' },
    (signal) => signal instanceof AbortSignal,
  ),
};

export interface TrainOptions extends EngineOptions, Given<typeof SESSION_SETTINGS> {}

/** A distributed run's workers also have a process count, and a plugin that relays the other processes' logs. */
type SessionWorkers = WorkerGroup & { processes?: number; relay?: Plugin };

export type WorkerStarter = (
  options: ResolvedOptions,
  job: Job,
  request: PlacementRequest,
) => Promise<Choice<SessionWorkers>>;

/** What the library's caller, the command, a sweep or a cluster adds to a run. */
export interface SessionContext extends JobContext, Pick<TrainOptions, 'plugins' | 'signal'> {
  /** Called once for each distinct warning. */
  onWarning?(message: string): void;
  /** Called with the final outcome, which run.json also gets. */
  onOutcome?(outcome: RunOutcome, run: RunInfo): void;
  /** Aborting it fails the run. Its reason is the `MnistTrainError`. */
  failure?: AbortSignal;
  command?: CommandRecord;
  threads?: SpareThreads;
  /** By default the workers are threads of this process. */
  startWorkers?: WorkerStarter;
}

/** Where a resumed run continues. */
export interface Resumption {
  stored: StoredRun;
  checkpoints: Checkpoints;
  /** Absent if no checkpoint is usable. */
  snapshot?: Snapshot;
}

const CHOOSES_BY_TEST =
  "chooses by the data's test split, which this run validates on, so the score is slightly optimistic. " +
  'A new run holds out training samples for validation.';

/**
 * An open session has running workers, which `train` closes. By then all input is validated, and nothing is written
 * yet.
 */
export class Session {
  readonly run: RunInfo;
  readonly #workers: SessionWorkers;
  readonly #warnings = new Set<string>();
  #folder?: RunFolder;
  #model?: SavedModel;

  /** Opens a new run. The caller has checked `given`. */
  static async open(given: EngineOptions, context: SessionContext): Promise<Session> {
    const { plugins = [] } = context;
    for (const plugin of plugins) checkPlugin(plugin);
    const options = resolveOptions(given);
    const choosesByValidation = context.choosesByValidation || plugins.some((plugin) => plugin.choosesByValidation);
    return Session.forJob(options, await loadJob(options, { ...context, choosesByValidation }, given), context);
  }

  /** Finds a backend for the job, and starts its workers. */
  static async forJob(
    options: ResolvedOptions,
    job: Job,
    context: SessionContext,
    resumption?: Resumption,
  ): Promise<Session> {
    const { backend, numWorkers, gpus, precision, optimizer, profile } = options;
    const workerModules = workerModulesOf(context.plugins ?? []);
    const request = { numWorkers, gpus, precision, optimizer, profile, workerModules, batchSize: shareLimit(job, 1) };
    const choice = await (context.startWorkers?.(options, job, request) ??
      startWorkers(job, backend, request, context.threads));
    return new Session(options, job, choice, context, resumption);
  }

  private constructor(
    private readonly options: ResolvedOptions,
    private readonly job: Job,
    choice: Choice<SessionWorkers>,
    private readonly context: SessionContext,
    private readonly resumption?: Resumption,
  ) {
    this.#workers = choice.started;
    this.run = describeRun({ ...options, ...job.chosen }, job, choice);
    if (!resumption) return;
    const { id, name } = resumption.stored.record;
    Object.assign(this.run, { id, name, resumedAt: resumption.snapshot?.position.step ?? 0 });
  }

  readonly warn = (message: string): void => {
    if (this.#warnings.has(message)) return;
    this.#warnings.add(message);
    this.context.onWarning?.(message);
  };

  /** Runs the trainer to the end. It rejects if the run fails. */
  async train(): Promise<TrainResult> {
    const { run, job, context } = this;
    const workers = this.#workers;
    const unlisten = listen(workers.interrupter, context);
    let outcome: RunOutcome;
    try {
      outcome = await this.#createTrainer().run();
      // Closing the workers gives a promise that `onRunEnd` did not await time to reject.
      await workers.close();
      if (workers.interrupter.error) outcome = { ...outcome, status: 'failed', error: workers.interrupter.error };
      const belowBaseline = baselineWarning(job, outcome);
      if (belowBaseline) this.warn(belowBaseline);
      context.onOutcome?.(outcome, run);
      this.#folder?.recordOutcome(outcome, [...this.#warnings]);
    } finally {
      this.#folder?.release();
      unlisten();
      await workers.close();
    }
    if (outcome.status === 'failed' || !this.#model) throw outcome.error;
    return { ...reportOf(run, outcome), status: outcome.status, warnings: [...this.#warnings], model: this.#model };
  }

  #createTrainer(): Trainer {
    const { run, job, warn, resumption } = this;
    const { plugins = [], command } = this.context;
    const { interrupter, relay } = this.#workers;
    const owner = { run, warn, command, job, saved: modelSaver(job.model, job.dataset) };
    const folder = resumption
      ? RunFolder.reopen(resumption.stored, owner, tidyCheckpoints(resumption.stored.dir, resumption.checkpoints))
      : RunFolder.create(owner);
    this.#folder = folder;
    this.#warnOfSetup();

    const { epochs, maxSteps, batchSize, validBatchSize, data, classWeights } = run.options;
    const rateAt = (step: number): number => learningRateAt(job.recipe, step);
    return new Trainer({
      ...{ run, interrupter, warn, resumeFrom: resumption?.snapshot },
      schedule: { epochs, maxSteps, plannedSteps: run.plannedSteps, batchSize, validBatchSize, learningRateAt: rateAt },
      workers: pooledWorkers(this.#workers, job, validBatchSize),
      // The folder's log comes last, so that it also gets what other plugins log from `onRunEnd`.
      plugins: [relay, ...plugins, folder?.metricsLog].filter((plugin) => plugin !== undefined),
      imbalance: data !== undefined && !classWeights ? imbalanceWarning(job.dataset) : undefined,
      snapshots: folder?.checkpointWriter((error) => interrupter.fail(error)),
      keepTrace: folder?.saveTrace.bind(folder),
      keepWeights: (weights, calibration) => {
        this.#model = owner.saved(weights, calibration);
        folder?.saveModel(this.#model);
      },
    });
  }

  #warnOfSetup(): void {
    const { options, job, run, context, warn } = this;
    this.#workers.placement.warnings?.forEach(warn);
    recipeWarnings({ ...options, ...job.chosen }).forEach(warn);
    // A resumed run keeps its splits, so this happens only when such a plugin is added on resume.
    const chooser = run.data.validatesOnTest && context.plugins?.find((plugin) => plugin.choosesByValidation);
    if (chooser) warn(`Plugin "${chooser.name}" ${CHOOSES_BY_TEST}`);
  }
}

/** Forwards the caller's signals to the interrupter. Returns a function that stops forwarding. */
function listen(interrupter: Interrupter, { signal, failure }: SessionContext): () => void {
  const interrupt = () => interrupter.interrupt();
  const fail = () => interrupter.fail(failure?.reason as MnistTrainError);
  signal?.addEventListener('abort', interrupt);
  failure?.addEventListener('abort', fail);
  if (signal?.aborted) interrupt();
  if (failure?.aborted) fail();
  return () => {
    signal?.removeEventListener('abort', interrupt);
    failure?.removeEventListener('abort', fail);
  };
}

function describeRun(
  options: ResolvedOptions,
  { model, dataset, recipe }: Job,
  choice: Choice<SessionWorkers>,
): RunInfo {
  const { backend, passedOver, started: workers } = choice;
  const { name, hash, height, width, channels, normalization, validatesOnTest, notes, classes, splits } = dataset;
  const samples = {
    train: splits.train.labels.length,
    valid: splits.valid.labels.length,
    test: splits.test.labels.length,
  };
  const dir = options.out === undefined ? undefined : resolve(options.out);
  return {
    id: randomUUID(),
    name: dir === undefined ? newRunName() : basename(dir),
    dir,
    options: { ...options, color: channels === RGB, learningRate: recipe.peakLearningRate },
    backend,
    passedOver,
    devices: workers.placement.devices,
    workers: workers.placement.workers,
    ...((workers.processes ?? 1) > 1 && { processes: workers.processes }),
    model: { name: model.name, parameters: weightCount(model.tensors) },
    data: { name, hash, height, width, channels, normalization, samples, validatesOnTest, notes },
    classes,
    stepsPerEpoch: Math.ceil(samples.train / recipe.batchSize),
    plannedSteps: recipe.plannedSteps,
  };
}
