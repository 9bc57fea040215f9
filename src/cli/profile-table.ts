import { join } from 'node:path';
import type { RunInfo, RunOutcome } from '../engine/events/contract.js';
import { RUN_FILES } from '../engine/runs/run-files.js';
import { count, duration, shortPath } from './format.js';
import { layOutTable } from './table.js';
import { printable, type Terminal } from './terminal.js';

/** Where the training time went. Empty without `--profile`. */
export function profileTable(run: RunInfo, outcome: RunOutcome, terminal: Pick<Terminal, 'style'>): string[] {
  const { profile, pluginSeconds, runSeconds } = outcome;
  const steps = outcome.steps - (run.resumedAt ?? 0);
  if (!profile || steps <= 0) return [];
  const total = { name: 'total', seconds: sumOf(profile), share: 1 };
  const figure = (value: number): string => (value < 1000 ? value.toFixed(1) : count(value));
  const table = [
    [run.workers > 1 ? `Profile, mean of ${run.workers} workers` : 'Profile', 'ms', 'µs a step', 'share'],
    ...[...profile, total].map(({ name, seconds, share }) => [
      printable(name),
      figure(1e3 * seconds),
      figure((1e6 * seconds) / steps),
      `${(100 * share).toFixed(1)}%`,
    ]),
  ];
  const [heading, ...rows] = layOutTable(table, (column) => column > 0);
  const notes = [
    `With validation, the run took ${duration(runSeconds)}. Plugins' hooks ran for ${duration(sumOf(pluginSeconds))} of that.`,
    ...(run.dir ? [`For the timeline, open ${shortPath(join(run.dir, RUN_FILES.profile))} at ui.perfetto.dev`] : []),
  ];
  return [terminal.style('dim', heading), ...rows, ...notes.map((note) => terminal.style('dim', printable(note)))];
}

function sumOf(rows: readonly { seconds: number }[]): number {
  return rows.reduce((sum, { seconds }) => sum + seconds, 0);
}
