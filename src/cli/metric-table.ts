import type { MetricSummary } from '../engine/events/contract.js';
import { count, counted, percent } from './format.js';
import { layOutTable } from './table.js';
import type { Terminal } from './terminal.js';

const MAX_EPOCH_COLUMNS = 6;
const MAX_ROWS = 20;
/** A larger group, such as one with a metric for each layer, would crowd out the rest. */
const MAX_GROUP = 3;
const MAX_LABEL_LENGTH = 36;
const HEADLINES = ['loss', 'accuracy', 'throughput', 'learning_rate'];

/**
 * Each metric by epoch, and its best value. With many epochs, it shows as many evenly spaced ones as fit the terminal.
 */
export function metricTable(summary: MetricSummary[], terminal: Pick<Terminal, 'columns' | 'style'>): string[] {
  if (summary.length === 0) return [];
  const sizes = new Map<string | undefined, number>();
  for (const { group } of summary) if (group) sizes.set(group, (sizes.get(group) ?? 0) + 1);
  const shown = summary
    .filter(({ group }) => (sizes.get(group) ?? 0) <= MAX_GROUP)
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MAX_ROWS);
  const epochs = [...new Set(shown.flatMap(({ byEpoch }) => byEpoch.map(({ epoch }) => epoch)))].sort((a, b) => a - b);
  let columns = Math.min(MAX_EPOCH_COLUMNS, epochs.length);
  let lines = layOut(shown, spread(epochs, columns));
  while (columns > 1 && lines.some((line) => line.length > terminal.columns)) {
    lines = layOut(shown, spread(epochs, --columns));
  }
  const [heading, ...rows] = lines;
  const hidden = summary.length - shown.length;
  const footnote = hidden > 0 ? [terminal.style('dim', `and ${counted(hidden, 'more metric')} in run.json`)] : [];
  return [terminal.style('dim', heading), ...rows, ...footnote];
}

/** The engine's metrics first, with the splits side by side; then the rest in the order they came. */
function rank({ name, split }: MetricSummary): number {
  return split !== 'system' && HEADLINES.includes(name) ? HEADLINES.indexOf(name) : HEADLINES.length;
}

/** Evenly spaced epochs. Always includes the last, and the first if there are two columns or more. */
function spread(epochs: number[], columns: number): number[] {
  if (columns === 1) return epochs.slice(-1);
  // Round numbers where it can, as in 1, 20, 40, and no epoch twice.
  const position = (column: number) => Math.max(column, Math.floor((column * epochs.length) / (columns - 1)) - 1);
  return Array.from({ length: columns }, (_, column) => epochs[position(column)]);
}

function layOut(summary: MetricSummary[], epochs: number[]): string[] {
  const rows = summary.map(({ name, split, byEpoch, best }) => {
    const label = `${split} ${name}`;
    const values = epochs.map((column) => byEpoch.find(({ epoch }) => epoch === column));
    return [
      label.length > MAX_LABEL_LENGTH ? `${label.slice(0, MAX_LABEL_LENGTH - 1)}…` : label,
      ...[...values, best].map((entry) => (entry ? figure(name, split, entry.value) : '')),
      String(best.epoch),
    ];
  });
  return layOutTable([['Epoch', ...epochs.map(String), 'best', 'in'], ...rows], (column) => column > 0);
}

function figure(name: string, split: string, value: number): string {
  if (name === 'accuracy' && split !== 'system') return percent(value);
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-3)) return value.toExponential(1);
  if (size >= 1000 || Number.isInteger(value)) return count(value);
  return value.toFixed(size >= 10 ? 1 : 4);
}
