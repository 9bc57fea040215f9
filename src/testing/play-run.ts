import { checkPlugin } from '../engine/events/check-plugin.js';
import type { Artifact, Metric, Plugin, RunOutcome } from '../engine/events/contract.js';
import { START } from '../engine/events/position.js';
import { Interrupter } from '../engine/parallel/interrupter.js';
import type { Snapshot } from '../engine/runs/checkpoint-file.js';
import { Trainer } from '../engine/training/trainer.js';
import { memoryLogger } from '../plugins/loggers/memory-logger.js';
import { BATCH_SIZE, type Checkpoint, checkScript, LEARNING_RATE, type Script } from './script.js';
import { type Requests, scriptedWorkers } from './scripted-workers.js';

export interface PlayedRun extends RunOutcome, Requests {
  /** The engine's and the plugins' metrics, in order. */
  metrics: Metric[];
  /** The values of one metric. The split defaults to `train`. */
  values(name: string, split?: Metric['split']): Metric['value'][];
  /** The images and histograms, in order. */
  artifacts: Artifact[];
  warnings: string[];
  checkpoints: Checkpoint[];
}

/** Runs the real trainer on mock workers that replay a script. Like `train`, it rejects if the run fails. */
export async function playRun(plugins: Plugin | readonly Plugin[], script: Script = {}): Promise<PlayedRun> {
  const list = [plugins].flat();
  for (const plugin of list) checkPlugin(plugin);
  const checked = checkScript(script);
  const { run, epochs, context, checkpointAt, interruptAt, resumeFrom } = checked;
  const { metrics, values, onMetric } = memoryLogger();
  const artifacts: Artifact[] = [];
  const interrupter = new Interrupter();
  const listener: Plugin = {
    name: 'playRun',
    onMetric,
    onArtifact: (artifact) => void artifacts.push(artifact),
    onStep({ step }, { requestCheckpoint }) {
      if (step === checkpointAt || step === interruptAt) requestCheckpoint();
      if (step === interruptAt) interrupter.interrupt();
    },
  };
  const requests: Requests = { cleanups: 0, restored: [], steered: [] };
  const warnings = new Set<string>();
  const checkpoints: Checkpoint[] = [];

  const outcome = await new Trainer({
    run,
    context,
    schedule: {
      epochs: epochs.length,
      plannedSteps: Infinity,
      batchSize: BATCH_SIZE,
      validBatchSize: BATCH_SIZE,
      learningRateAt: () => LEARNING_RATE,
    },
    workers: scriptedWorkers(checked, requests),
    interrupter,
    plugins: [...list, listener],
    warn: (message) => warnings.add(message),
    snapshots: { keepsUnfinished: false, save: (snapshot) => checkpoints.push(checkpointOf(snapshot)) },
    resumeFrom: resumeFrom && snapshotOf(resumeFrom),
  }).run();
  if (outcome.error) throw outcome.error;
  const pluginSeconds = outcome.pluginSeconds.slice(0, -1);
  return { ...outcome, ...requests, pluginSeconds, metrics, values, artifacts, warnings: [...warnings], checkpoints };
}

function checkpointOf({ state: _state, plugins: states, ...engine }: Snapshot): Checkpoint {
  return { step: engine.position.step, epoch: engine.position.epoch, states, engine };
}

/** A hand-written checkpoint has no engine state, so defaults fill in for it. */
function snapshotOf({ step, epoch, states, engine }: Checkpoint): Snapshot {
  const position = { ...START, step, epoch, epochsBegun: epoch - 1 };
  const blank = { position, metrics: [], trainSeconds: 0, trainedSamples: 0 };
  return { ...blank, ...(engine as Partial<Snapshot>), state: { gradient: new Float32Array() }, plugins: states };
}
