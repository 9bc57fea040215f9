import type { MnistTrainError } from '../core/errors.js';
import { checkGiven, type Given, setting } from '../core/settings.js';
import { checkPlugin } from '../events/check-plugin.js';
import type { Plugin, RunInfo, RunOutcome } from '../events/contract.js';
import { modelSaver, type SavedModel } from '../model/trained-model.js';
import { ENGINE_SETTINGS, type EngineOptions, resolveOptions } from '../recipe/options.js';
import { learningRateAt } from '../recipe/recipe.js';
import type { Snapshot } from '../runs/checkpoint-file.js';
import { reportOf, type TrainResult } from '../runs/result.js';
import { type CommandRecord, type FolderOwner, RunFolder } from '../runs/run-folder.js';
import { baselineWarning } from '../training/baseline.js';
import { Trainer } from '../training/trainer.js';
import { pooledWorkers } from '../training/workers.js';
import { loadJob, type PreparedRun, prepareRun, type Shared } from './prepare-run.js';

const CHOOSES_BY_TEST =
  "chooses by the data's test split, which this run validates on, so the score is a little too good. " +
  'A new run holds out training samples for it.';

export const DISTRIBUTED = setting.toggle({ help: 'Train with all the processes that mpirun or srun has started' });

export const LIBRARY_SETTINGS = {
  distributed: DISTRIBUTED,
  plugins: setting.custom(
    { help: 'In the order they are called', allowed: 'an array of plugins' },
    (list): list is readonly Plugin[] => Array.isArray(list),
  ),
  signal: setting.custom(
    { help: 'Aborting it ends the run cleanly, as `interrupted`', allowed: 'an AbortSignal' },
    (signal) => signal instanceof AbortSignal,
  ),
};

export interface TrainOptions extends EngineOptions, Given<typeof LIBRARY_SETTINGS> {}

/** What the command has of a run, and the library's callers do not. */
export interface CommandControls {
  /** Hears each warning once, when it is first raised. */
  onWarning?(message: string): void;
  /** Hears the outcome that run.json gets, which no hook can change any more. */
  onOutcome?(outcome: RunOutcome, run: RunInfo): void;
  /** Aborting it fails the run. Its reason is the `MnistTrainError`. */
  failure?: AbortSignal;
  command?: CommandRecord;
}

/** How a prepared run is watched and steered. */
export interface Controls extends Given<typeof LIBRARY_SETTINGS>, CommandControls {
  resumeFrom?: Snapshot;
  /** Gives the run folder, once the workers have started. By default it is made new, if the run has a `dir`. */
  openFolder?(owner: FolderOwner): RunFolder;
}

/** Trains a model. It prints nothing, and writes nothing unless it is given `out`. */
export async function train(options: TrainOptions = {}): Promise<TrainResult> {
  const { distributed, ...given } = checkGiven({ ...ENGINE_SETTINGS, ...LIBRARY_SETTINGS }, options);
  if (!distributed) return startRun(given);
  const { plugins, signal, ...own } = given;
  const { distribute } = await import('./distributed/distribute.js');
  return distribute({ options: resolveOptions(own), plugins, signal }, ({ together: start }) =>
    startRun(given, {}, { start }),
  );
}

export async function startRun(
  options: TrainOptions,
  controls?: CommandControls,
  shared?: Shared,
): Promise<TrainResult> {
  const { plugins = [], signal, ...given } = checkGiven({ ...ENGINE_SETTINGS, ...LIBRARY_SETTINGS }, options);
  const resolved = resolveOptions(given);
  for (const plugin of plugins) checkPlugin(plugin);
  const choosesByValidation = shared?.choosesByValidation || plugins.some((plugin) => plugin.choosesByValidation);
  const job = await loadJob(resolved, { ...shared, choosesByValidation }, given);
  const prepared = await prepareRun(resolved, job, shared);
  return execute(prepared, { ...controls, plugins, signal });
}

export async function execute(prepared: PreparedRun, controls: Controls): Promise<TrainResult> {
  const { job, workers, run } = prepared;
  const { plugins = [], signal, failure, onWarning, resumeFrom } = controls;
  const warnings = new Set<string>();
  const warn = (message: string): void => {
    if (warnings.has(message)) return;
    warnings.add(message);
    onWarning?.(message);
  };
  const { interrupter } = workers;
  const interrupt = () => interrupter.interrupt();
  signal?.addEventListener('abort', interrupt);
  if (signal?.aborted) interrupt();
  const fail = () => interrupter.fail(failure?.reason as MnistTrainError);
  failure?.addEventListener('abort', fail);
  if (failure?.aborted) fail();

  let folder: RunFolder | undefined;
  let model: SavedModel | undefined;
  let outcome: RunOutcome;
  try {
    const owner = { run, warn, command: controls.command, job, saved: modelSaver(job.model, job.dataset) };
    folder = controls.openFolder?.(owner) ?? RunFolder.create(owner);
    for (const warning of prepared.warnings) warn(warning);
    // Only a plugin that joins a resumed run can meet this, since a run keeps its samples.
    const chooser = run.data.validatesOnTest && plugins.find((plugin) => plugin.choosesByValidation);
    if (chooser) warn(`Plugin "${chooser.name}" ${CHOOSES_BY_TEST}`);
    const { epochs, maxSteps, batchSize, validBatchSize } = run.options;
    const { plannedSteps } = run;
    outcome = await new Trainer({
      ...{ run, interrupter, warn, resumeFrom },
      schedule: {
        epochs,
        maxSteps,
        plannedSteps,
        batchSize,
        validBatchSize,
        learningRateAt: (step) => learningRateAt(job.recipe, step),
      },
      workers: pooledWorkers(workers, job, validBatchSize),
      // The folder's log comes last, so that it also gets what other plugins log from `onRunEnd`.
      plugins: [workers.relay, ...plugins, folder?.metricsLog].filter((plugin) => plugin !== undefined),
      snapshots: folder?.checkpointWriter((error) => interrupter.fail(error)),
      keepTrace: folder?.saveTrace.bind(folder),
      keepWeights(weights, temperature) {
        model = owner.saved(weights, temperature);
        folder?.saveModel(model);
      },
    }).run();
    // A promise that `onRunEnd` forgot has rejected by the time that the workers are gone.
    await workers.close();
    if (interrupter.error) outcome = { ...outcome, status: 'failed', error: interrupter.error };
    const unlearnt = baselineWarning(job, outcome);
    if (unlearnt) warn(unlearnt);
    controls.onOutcome?.(outcome, run);
    folder?.recordOutcome(outcome, [...warnings]);
  } finally {
    folder?.release();
    signal?.removeEventListener('abort', interrupt);
    failure?.removeEventListener('abort', fail);
    await workers.close();
  }
  if (outcome.status === 'failed' || !model) throw outcome.error;
  return { ...reportOf(run, outcome), status: outcome.status, warnings: [...warnings], model };
}
