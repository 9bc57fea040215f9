// Runs a sweep under the command: each trial's plugins, one progress bar, signals and the closing table.

import { basename, isAbsolute, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { MnistTrainError, refuseOption } from '../../engine/core/errors.js';
import type { Plugin } from '../../engine/events/contract.js';
import { asOptions } from '../../engine/experiments/plan-trials.js';
import type { Ranking, Settings, Trial } from '../../engine/experiments/ranking.js';
import { type Sweep, TrialRunner } from '../../engine/experiments/run-trials.js';
import { mapEnginePaths, readSweep } from '../../engine/experiments/sweep-folder.js';
import { ENGINE_SETTINGS } from '../../engine/recipe/options.js';
import { relocate } from '../../engine/runs/run-record.js';
import type { Invocation } from '../command.js';
import { flagOf } from '../flags.js';
import { commandLine, count, counted, duration, percent, shortPath } from '../format.js';
import { type DeclaredFlags, declaredFlags } from '../own-plugins.js';
import { CommandPlugins, RESULT_CHANGING_FLAGS } from '../plugins.js';
import { progressBar } from '../progress.js';
import { withoutSecretValues } from '../secrets.js';
import { checkpointOnSignal, watchSignals, watchStrayErrors } from '../signals.js';
import { flagsToStore, resumedFlags } from '../stored-flags.js';
import { pick } from '../supervise.js';
import { printable, type Terminal } from '../terminal.js';
import { TRAINING_FLAGS } from '../training-command.js';
import { rankingText, settingsText, statusText } from './table.js';

export interface SweepLine {
  /** The engine's options and the plugins' flags, for all trials. */
  values: Settings;
  trials: Settings[];
  dir: string;
  fold: DeclaredFlags['fold'];
  terminal: Terminal;
}

/** Returns the exit code. */
export async function superviseSweep(
  { values, trials, dir, fold, terminal }: SweepLine,
  launch: (sweep: Sweep) => Promise<Ranking>,
): Promise<number> {
  const progress = new SweepProgress(trials.length, terminal);
  const signals = watchSignals(() => {
    if (!progress.hasStarted) process.exit(signals.exitCode());
    terminal.print('Stopping. Press Ctrl-C again to quit at once.');
  });
  const stray = new AbortController();
  const unwatch = watchStrayErrors((error) => stray.abort(error));
  const { out: _out, ...options } = pick(values, ENGINE_SETTINGS);
  const ranking = await launch({
    ...{ options, trials, dir },
    onWarning: (message) => terminal.warn(message),
    signal: AbortSignal.any([signals.signal, stray.signal]),
    onTrialEnd: (trial, isNew) => progress.end(trial, isNew),
    async createPlugins(settings, out = dir) {
      const all = fold({ ...values, ...asOptions(settings) });
      const plugins = [progress.plugin(), ...(values.distributed ? [checkpointOnSignal()] : [])];
      plugins.push(...(await new CommandPlugins({ ...pick(all, ENGINE_SETTINGS), out }, terminal).create(all)));
      return { plugins, command: { flags: flagsToStore(all), replacer: terminal.wording.replacer } };
    },
  }).finally(unwatch);
  stray.signal.throwIfAborted();

  if (ranking.trials.length > 0) terminal.print(`\n${rankingText(ranking, terminal)}`);
  const broken = ranking.trials.filter(({ error }) => error && error.code !== 'DIVERGED');
  if (broken.length > 0) terminal.error(`${counted(broken.length, 'trial')} failed. ${broken[0].error?.message}`);
  const isUnfinished = broken.length > 0 || ranking.trials.some(({ status }) => status === 'interrupted');
  const next =
    signals.signal.aborted || isUnfinished
      ? `Finish this sweep  ${commandLine('resume', shortPath(dir))}`
      : `Make a report  ${commandLine('compare', shortPath(dir), '--html', shortPath(join(dir, 'report.html')))}`;
  terminal.print(printable(`\nNext\n  ${next}`));
  if (values.json) terminal.printJson(ranking);
  return signals.exitCode() || Number(isUnfinished);
}

/** A progress bar for the whole sweep on a terminal, or else one line for each trial. */
class SweepProgress {
  hasStarted = false;
  readonly #draw: ReturnType<typeof progressBar>;
  /** The progress of each running trial, from 0 to 1. */
  readonly #running = new Map<Plugin, number>();
  readonly #startedAt = performance.now();
  #ended = 0;
  #endedBefore = 0;
  #best = 0;

  constructor(
    private readonly total: number,
    private readonly terminal: Terminal,
  ) {
    this.#draw = progressBar(terminal);
  }

  plugin(): Plugin {
    const plugin: Plugin = {
      name: 'progress',
      onRunStart: ({ backend, data }) => {
        if (!this.hasStarted) {
          const before = this.#endedBefore > 0 ? `, of which ${count(this.#endedBefore)} had finished` : '';
          this.terminal.print(
            printable(`Sweep of ${counted(this.total, 'trial')}${before}, on ${backend}, with ${data.name}`),
          );
        }
        this.hasStarted = true;
      },
      onStep: ({ step }, { run }) => {
        this.#running.set(plugin, step / run.plannedSteps);
        this.#show();
      },
      onRunEnd: () => void this.#running.delete(plugin),
    };
    return plugin;
  }

  end(trial: Trial, isNew: boolean): void {
    if (trial.status === 'interrupted') return;
    this.#ended++;
    this.#endedBefore += Number(!isNew);
    this.#best = Math.max(this.#best, trial.validAccuracy ?? 0);
    if (!isNew || this.terminal.live) return;
    const result = trial.validAccuracy === null ? statusText(trial) : percent(trial.validAccuracy);
    this.terminal.print(printable(`Finished ${this.#ended}/${this.total}  ${settingsText(trial.settings)}  ${result}`));
  }

  #show(): void {
    this.#draw(() => {
      const done = [...this.#running.values()].reduce((sum, share) => sum + share, this.#ended);
      const secondsEach = (performance.now() - this.#startedAt) / 1000 / (done - this.#endedBefore);
      const best = this.#best > 0 ? [`best ${percent(this.#best)}`] : [];
      return {
        label: `Trials ${this.#ended}/${this.total}`,
        share: done / this.total,
        details: [...best, `${duration(secondsEach * (this.total - done))} left`],
      };
    });
  }
}

export async function resumeSweep(
  { values: changes, operands: [path], terminal }: Invocation,
  processes?: Sweep['processes'],
): Promise<number> {
  const stored = { dir: resolve(path), record: readSweep(path) };
  const { dir, record } = stored;
  const find = (source: string) => (isAbsolute(source) ? relocate(stored, source) : source);
  const values = { ...mapEnginePaths(record.options, find), ...resumedFlags(stored, changes) };
  const inMemory = Object.keys(record.options).find((key) => values[key] === null);
  if (inMemory) {
    throw new MnistTrainError(
      'INVALID_RUN',
      `The sweep in ${dir} was given its ${inMemory} in memory. Call sweep() again, with the same options.`,
    );
  }
  const trials = record.trials.map((settings) => mapEnginePaths(settings, find));
  const { fold } = await declaredFlags([values.plugin ?? []].flat() as string[], { flags: TRAINING_FLAGS });
  checkSameRecipe({ ...record.options, ...resumedFlags(stored, {}) }, fold(values));
  return superviseSweep({ values, trials, dir, fold, terminal }, (sweep) =>
    new TrialRunner({ ...sweep, processes }).run(),
  );
}

/** Refuses a flag that would train the remaining trials differently from the finished ones. */
function checkSameRecipe(stored: Settings, resumed: Settings): void {
  const [before, after] = [stored, resumed].map((values): Settings => {
    // Secrets are not stored, so they may be given again. A plugin's file may have moved.
    const { plugin = [], pluginOptions = {}, ...flags } = flagsToStore(values);
    const byPlugin = Object.entries(Object(pluginOptions)).map(([source, options]) => [
      basename(source),
      withoutSecretValues(options),
    ]);
    return {
      ...Object.fromEntries(
        Object.entries(RESULT_CHANGING_FLAGS).map(([key, flag]) => [key, flags[key] ?? flag.default]),
      ),
      precision: values.precision ?? ENGINE_SETTINGS.precision.default,
      plugin: [plugin].flat().map((source) => basename(String(source))),
      pluginOptions: Object.fromEntries(byPlugin),
    };
  });
  const changed = Object.keys(before).find((key) => !isDeepStrictEqual(before[key], after[key]));
  if (!changed) return;
  const reason = 'so that all its trials are comparable';
  refuseOption(`A resumed sweep keeps its ${flagOf(changed)}, ${reason}. Leave the flag out, or start a new sweep.`);
}
