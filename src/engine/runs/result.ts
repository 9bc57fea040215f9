import type { MetricSummary, ProfileRow, RunInfo, RunOutcome } from '../events/contract.js';
import type { SavedModel } from '../model/trained-model.js';
import type { BackendName } from '../recipe/options.js';

/** What `--json` prints. A score is null if it was not computed. */
export interface RunReport {
  status: RunOutcome['status'];
  stopReason?: string;
  runDir: string | null;
  backend: BackendName;
  device: string;
  workers: number;
  epochs: number;
  steps: number;
  trainSamples: number;
  validSamples: number;
  testSamples: number;
  /** Set if the validation samples are the data's test split. */
  validatesOnTest?: boolean;
  validLoss: number | null;
  /** From 0 to 1. */
  validAccuracy: number | null;
  testLoss: number | null;
  testAccuracy: number | null;
  /** Summed over epochs, from dispatching the first step until the last has finished. Includes waiting for plugins. */
  trainSeconds: number;
  imagesPerSecond: number;
  summary: MetricSummary[];
  /** Seconds spent in each plugin's hooks. */
  pluginSeconds: RunOutcome['pluginSeconds'];
  /** With the `profile` option. */
  profile?: ProfileRow[];
}

export interface TrainResult extends RunReport {
  status: Exclude<RunOutcome['status'], 'failed'>;
  warnings: string[];
  model: SavedModel;
}

export function reportOf(run: RunInfo, outcome: RunOutcome): RunReport {
  const { status, stopReason, epochs, steps, valid, test, trainSeconds, imagesPerSecond, summary } = outcome;
  return {
    status,
    stopReason,
    runDir: run.dir ?? null,
    backend: run.backend,
    device: deviceNames(run),
    workers: run.workers,
    epochs,
    steps,
    trainSamples: run.data.samples.train,
    validSamples: run.data.samples.valid,
    testSamples: run.data.samples.test,
    ...(run.data.validatesOnTest && { validatesOnTest: true }),
    validLoss: valid?.loss ?? null,
    validAccuracy: valid?.accuracy ?? null,
    testLoss: test?.loss ?? null,
    testAccuracy: test?.accuracy ?? null,
    trainSeconds,
    imagesPerSecond,
    summary,
    pluginSeconds: outcome.pluginSeconds,
    ...(outcome.profile && { profile: outcome.profile }),
  };
}

export function deviceNames({ devices }: Pick<RunInfo, 'devices'>): string {
  return devices.map(({ name }) => name).join(', ');
}
