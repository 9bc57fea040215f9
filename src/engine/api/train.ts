import { checkPlugin } from '../events/check-plugin.js';
import type { Plugin, RunOutcome } from '../events/contract.js';
import { type SavedModel, savedModel } from '../model/saved-model.js';
import { Interrupter } from '../parallel/interrupter.js';
import { WorkerGroup } from '../parallel/worker-group.js';
import { resolveOptions, type TrainOptions } from '../recipe/options.js';
import { reportOf, type TrainResult } from '../runs/result.js';
import { RunFolder } from '../runs/run-folder.js';
import type { StoredFlags } from '../runs/run-record.js';
import type { Snapshot, SnapshotSink } from '../runs/snapshot.js';
import { Trainer } from '../training/trainer.js';
import { type PreparedRun, prepareRun } from './prepare-run.js';

/** How a prepared run is watched and steered. */
export interface Controls {
  plugins?: readonly Plugin[];
  signal?: AbortSignal;
  /** Hears each warning once, when it is first raised. */
  onWarning?(message: string): void;
  /** Takes the snapshots, in place of the run folder's checkpoints. */
  saveSnapshot?: SnapshotSink;
  resumeFrom?: Snapshot;
  /** Gives the run folder, once the workers have started. By default it is made new, if the run has a `dir`. */
  openFolder?(warn: (message: string) => void): RunFolder;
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
  return execute(await prepareRun(resolved), { plugins, signal, onWarning, flags });
}

export async function execute(prepared: PreparedRun, controls: Controls): Promise<TrainResult> {
  const { job, placement, run } = prepared;
  const { plugins = [], signal, onWarning, resumeFrom } = controls;
  const warnings: string[] = [];
  const warn = (message: string): void => {
    if (warnings.includes(message)) return;
    warnings.push(message);
    onWarning?.(message);
  };
  const interrupter = new Interrupter();
  const workers = await WorkerGroup.start(job, placement, interrupter);
  const interrupt = () => interrupter.interrupt();
  signal?.addEventListener('abort', interrupt);
  if (signal?.aborted) interrupt();

  let folder: RunFolder | undefined;
  let model: SavedModel | undefined;
  let outcome: RunOutcome;
  try {
    folder = controls.openFolder?.(warn) ?? RunFolder.create(prepared, controls.flags);
    const checkpoints = folder?.checkpointWriter((error) => interrupter.fail(error));
    outcome = await new Trainer({
      ...{ run, job, workers, interrupter, warn, resumeFrom },
      // The folder's log comes last, so that it also gets what other plugins log from `onRunEnd`.
      plugins: folder ? [...plugins, folder.metricsLog] : plugins,
      saveSnapshot: controls.saveSnapshot ?? (checkpoints && ((snapshot) => checkpoints.save(snapshot))),
      snapshotsStored: async () => checkpoints?.drain(),
      keepWeights(weights) {
        model = savedModel(job, weights);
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
