import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { ifPossible, MnistTrainError, messageOf } from '../core/errors.js';
import type { Metric } from '../events/contract.js';
import { METRIC_SPLITS } from '../events/metric-book.js';

/** A killed run's last line is cut short, which is no cause for a warning. */
export async function* numericMetrics(
  path: string,
  warn: (message: string) => void,
): AsyncGenerator<Metric & { value: number }> {
  const unreadable: number[] = [];
  let lines = 0;
  try {
    for await (const line of createInterface({ input: createReadStream(path), crlfDelay: Infinity })) {
      lines++;
      const metric = parseMetric(line);
      if (!metric && line.trim() !== '') unreadable.push(lines);
      if (typeof metric?.value === 'number') yield metric as Metric & { value: number };
    }
  } catch (cause) {
    throw new MnistTrainError('INVALID_RUN', `Cannot read ${path} (${messageOf(cause)}).`, { cause });
  }
  if (unreadable[0] < lines)
    warn(`${path} has lines that are not metrics, first line ${unreadable[0]}. They are left out.`);
}

function parseMetric(line: string): Metric | undefined {
  // Trimming also drops a byte order mark.
  const metric: Metric | undefined = ifPossible(() => JSON.parse(line.trim()));
  const placed = metric && [metric.step, metric.epoch, metric.time].every(Number.isFinite);
  return placed && typeof metric.name === 'string' && METRIC_SPLITS.includes(metric.split) ? metric : undefined;
}
