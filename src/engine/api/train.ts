import { checkPlugin } from '../events/check-plugin.js';
import type { Plugin, RunOutcome } from '../events/contract.js';
import { modelSaver, type SavedModel } from '../model/saved-model.js';
import { resolveOptions, type TrainOptions } from '../recipe/options.js';
import { learningRateAt } from '../recipe/recipe.js';
import { reportOf, type TrainResult } from '../runs/result.js';
import { type FolderOwner, RunFolder } from '../runs/run-folder.js';
import type { StoredFlags } from '../runs/run-record.js';
import type { Snapshot } from '../runs/snapshot.js';
import { pooledWorkers } from '../training/pooled-workers.js';
import { Trainer } from '../training/trainer.js';
import { loadJob, type PreparedRun, prepareRun } from './prepare-run.js';

/** How a prepared run is watched and steered. */
export interface Controls {
  plugins?: readonly Plugin[];
  signal?: AbortSignal;
  /** Hears each warning once, when it is first raised. */
  onWarning?(message: string): void;
  resumeFrom?: Snapshot;
  /** Gives the run folder, once the workers have started. By default it is made new, if the run has a `dir`. */
  openFolder?(owner: FolderOwner, warn: (message: string) => void): RunFolder;
  /** The command's own flags, which run.json keeps for its `resume`. */
  flags?: StoredFlags;
}

/** Trains a model. It prints nothing, and writes nothing unless it is given `out`. */
export function train(options: TrainOptions = {}): Promise<TrainResult> {
  return startRun(options);
}

export async function startRun(
  options: TrainOptions,
  onWarning?: Controls['onWarning'],
  flags?: StoredFlags,
): Promise<TrainResult> {
  const resolved = resolveOptions(options);
  const { plugins = [], signal } = options;
  for (const plugin of plugins) checkPlugin(plugin);
  return execute(await prepareRun(resolved, await loadJob(resolved)), { plugins, signal, onWarning, flags });
}

export async function execute(prepared: PreparedRun, controls: Controls): Promise<TrainResult> {
  const { job, workers, run } = prepared;
  const { plugins = [], signal, onWarning, resumeFrom } = controls;
  const warnings: string[] = [];
  const warn = (message: string): void => {
    if (warnings.includes(message)) return;
    warnings.push(message);
    onWarning?.(message);
  };
  const { interrupter, placement } = workers;
  const interrupt = () => interrupter.interrupt();
  signal?.addEventListener('abort', interrupt);
  if (signal?.aborted) interrupt();

  let folder: RunFolder | undefined;
  let model: SavedModel | undefined;
  let outcome: RunOutcome;
  try {
    const owner = { run, model: job.model, saved: modelSaver(job.model, job.dataset) };
    folder = controls.openFolder?.(owner, warn) ?? RunFolder.create(owner, controls.flags);
    for (const warning of placement.warnings ?? []) warn(warning);
    const { epochs, maxSteps, validBatchSize } = run.options;
    const { plannedSteps } = run;
    outcome = await new Trainer({
      ...{ run, interrupter, warn, resumeFrom },
      course: {
        epochs,
        maxSteps,
        plannedSteps,
        validBatchSize,
        learningRateAt: (step) => learningRateAt(job.recipe, step),
      },
      workers: pooledWorkers(workers, job, validBatchSize),
      // The folder's log comes last, so that it also gets what other plugins log from `onRunEnd`.
      plugins: folder ? [...plugins, folder.metricsLog] : plugins,
      snapshots: folder?.checkpointWriter((error) => interrupter.fail(error)),
      keepWeights(weights) {
        model = owner.saved(weights);
        folder?.saveModel(model);
      },
    }).run();
    folder?.recordOutcome(outcome, warnings);
  } finally {
    folder?.release();
    signal?.removeEventListener('abort', interrupt);
    await workers.close();
  }
  if (outcome.status === 'failed' || !model) throw outcome.error;
  return { ...reportOf(run, outcome), status: outcome.status, warnings, model };
}
