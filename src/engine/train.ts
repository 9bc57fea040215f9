import type { Plugin, RunOutcome } from './contract.js';
import { checkPlugin } from './events/check-plugin.js';
import { type TrainedModel, trainedModel } from './model/trained-model.js';
import { resolveOptions, type TrainOptions } from './options.js';
import { Interrupter } from './parallel/interrupter.js';
import { WorkerGroup } from './parallel/worker-group.js';
import { type PreparedRun, prepareRun } from './prepare-run.js';
import { reportOf, type TrainResult } from './result.js';
import { RunFolder } from './runs/run-folder.js';
import type { Snapshot, SnapshotSink } from './snapshot.js';
import { Trainer } from './trainer.js';

/** How a prepared run is watched and steered. */
export interface Controls {
  plugins?: readonly Plugin[];
  signal?: AbortSignal;
  /** Hears each warning once, when it is first raised. */
  onWarning?(message: string): void;
  saveSnapshot?: SnapshotSink;
  resumeFrom?: Snapshot;
}

/** Trains a model. It prints nothing, and writes nothing unless it is given `out`. */
export function train(options: TrainOptions = {}): Promise<TrainResult> {
  return startRun(options);
}

export async function startRun(options: TrainOptions, onWarning?: Controls['onWarning']): Promise<TrainResult> {
  const resolved = resolveOptions(options);
  const { plugins = [], signal } = options;
  for (const plugin of plugins) checkPlugin(plugin);
  return execute(await prepareRun(resolved), { plugins, signal, onWarning });
}

export async function execute({ job, placement, run }: PreparedRun, controls: Controls): Promise<TrainResult> {
  const { plugins = [], signal, onWarning, saveSnapshot, resumeFrom } = controls;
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

  let model: TrainedModel | undefined;
  let outcome: RunOutcome;
  try {
    const folder = run.dir === undefined ? undefined : RunFolder.create(run.dir, run);
    outcome = await new Trainer({
      ...{ run, job, workers, interrupter, warn, saveSnapshot, resumeFrom },
      // The folder's log comes last, so that it also gets what other plugins log from `onRunEnd`.
      plugins: folder ? [...plugins, folder.metricsLog] : plugins,
      keepWeights(weights) {
        model = trainedModel(job.model, job.dataset, weights);
        folder?.saveModel(model);
      },
    }).run();
    folder?.close(outcome);
  } finally {
    signal?.removeEventListener('abort', interrupt);
    await workers.close();
  }
  if (outcome.status === 'failed' || !model) throw outcome.error;
  return { ...reportOf(run, outcome), status: outcome.status, warnings, model };
}
