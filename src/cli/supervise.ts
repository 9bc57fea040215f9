import { MnistTrainError } from '../engine/core/errors.js';
import type { SettingTable } from '../engine/core/settings.js';
import type { Plugin, RunInfo, RunOutcome } from '../engine/events/contract.js';
import { reportOf, type TrainResult } from '../engine/runs/result.js';
import { closingSummary } from './closing-summary.js';
import type { Attachment, Surroundings } from './feature.js';
import { FEATURES } from './features/index.js';
import { progress } from './progress.js';
import { watchSignals } from './signals.js';
import { watchStrayErrors } from './stray-errors.js';

export type Launch = (controls: {
  plugins: Plugin[];
  signal: AbortSignal;
  onWarning(message: string): void;
}) => Promise<TrainResult>;

export function pick(values: Record<string, unknown>, table: SettingTable): Record<string, unknown> {
  return Object.fromEntries(Object.entries(values).filter(([key]) => Object.hasOwn(table, key)));
}

/** Runs a training under the command: its flags' plugins, progress, signals and summary. Returns the exit code. */
export async function supervise(
  values: Record<string, unknown>,
  surroundings: Surroundings,
  launch: Launch,
): Promise<number> {
  const { terminal } = surroundings;
  let started = false;
  const signals = watchSignals(() => {
    // Until the run starts there is nothing to save, and loading the data or the model may take long.
    if (!started) process.exit(signals.exitCode());
    terminal.print('Stopping. Press Ctrl-C again to quit at once.');
  });
  const attachments: Attachment[] = [];
  for (const feature of FEATURES) attachments.push(await feature.attach(pick(values, feature.settings), surroundings));

  const strayErrors = watchStrayErrors();
  let ended: { run: RunInfo; outcome: RunOutcome } | undefined;
  const witness: Plugin = {
    name: 'summary',
    onRunStart() {
      started = true;
    },
    onRunEnd(outcome, { run }) {
      ended = { run, outcome };
      strayErrors.rethrow();
    },
  };
  const warnings: string[] = [];
  const onWarning = (message: string): void => {
    warnings.push(message);
    terminal.warn(message);
  };
  const conclude = (failure?: MnistTrainError): void => {
    if (!ended) return;
    // A later plugin's `onRunEnd` can still fail the run.
    const outcome: RunOutcome = failure ? { ...ended.outcome, status: 'failed', error: failure } : ended.outcome;
    terminal.print(closingSummary(ended.run, outcome, attachments, terminal));
    const error = failure && { code: failure.code, message: failure.message };
    if (values.json) terminal.printJson({ ...reportOf(ended.run, outcome), warnings, error });
  };

  const plugins = [progress(terminal), witness, ...attachments.flatMap((attachment) => attachment.plugins ?? [])];
  try {
    await launch({ plugins, signal: AbortSignal.any([signals.signal, strayErrors.signal]), onWarning });
    strayErrors.rethrow();
  } catch (error) {
    if (error instanceof MnistTrainError) conclude(error);
    throw error;
  } finally {
    strayErrors.close();
  }
  conclude();
  if (signals.signal.aborted) return signals.exitCode();
  await Promise.all(attachments.map((attachment) => attachment.linger?.(signals.signal)));
  return 0;
}
