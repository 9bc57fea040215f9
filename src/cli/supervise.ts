import { MnistTrainError } from '../engine/core/errors.js';
import type { SettingTable } from '../engine/core/settings.js';
import type { CommandContext } from '../engine/events/command-context.js';
import type { Plugin, RunInfo, RunOutcome } from '../engine/events/contract.js';
import { reportOf, type TrainResult } from '../engine/runs/result.js';
import type { SessionContext } from '../engine/training/session.js';
import { closingSummary } from './closing-summary.js';
import { CommandPlugins } from './plugins.js';
import { progress } from './progress.js';
import { checkpointOnSignal, watchSignals, watchStrayErrors } from './signals.js';
import type { Terminal } from './terminal.js';

type Launch = (context: SessionContext) => Promise<TrainResult>;

export function pick(values: Record<string, unknown>, table: SettingTable): Record<string, unknown> {
  return Object.fromEntries(Object.entries(values).filter(([key]) => Object.hasOwn(table, key)));
}

/** Runs training under the command, with its plugins, progress output, signals and summary. Returns the exit code. */
export async function supervise(
  values: Record<string, unknown>,
  { options, terminal }: { options: CommandContext['options']; terminal: Terminal },
  launch: Launch,
): Promise<number> {
  let started = false;
  const signals = watchSignals(() => {
    // Until the run starts there is nothing to save, and loading the data or the model may take long.
    if (!started) process.exit(signals.exitCode());
    terminal.print('Stopping. Press Ctrl-C again to quit at once.');
  });
  const command = new CommandPlugins(options, terminal);
  const flagged = await command.create(values);

  let ended: { run: RunInfo; outcome: RunOutcome } | undefined;
  const failure = new AbortController();
  const unwatch = watchStrayErrors((error) => (ended ? terminal.warn(error.message) : failure.abort(error)));
  const startListener: Plugin = {
    name: 'summary',
    onRunStart() {
      started = true;
    },
  };
  const warnings: string[] = [];
  const controls: SessionContext = {
    failure: failure.signal,
    onWarning(message) {
      warnings.push(message);
      terminal.warn(message);
    },
    onOutcome(outcome, run) {
      ended = { run, outcome };
    },
  };
  const conclude = (failed?: MnistTrainError): void => {
    if (!ended) return;
    // The write of run.json can still fail the run.
    const outcome: RunOutcome = failed ? { ...ended.outcome, status: 'failed', error: failed } : ended.outcome;
    terminal.print(closingSummary(ended.run, outcome, command.suggestions, terminal));
    const error = failed && { code: failed.code, message: failed.message };
    if (values.json) terminal.printJson({ ...reportOf(ended.run, outcome), warnings, error });
  };

  const plugins = [progress(terminal), startListener, ...flagged];
  if (values.distributed) plugins.push(checkpointOnSignal());
  try {
    await launch({ ...controls, plugins, signal: signals.signal }).catch((error: unknown) => {
      if (error instanceof MnistTrainError) conclude(error);
      throw error;
    });
    conclude();
    if (signals.signal.aborted) return signals.exitCode();
    await Promise.all(command.waits.map((wait) => wait(signals.signal)));
    return 0;
  } finally {
    unwatch();
  }
}
