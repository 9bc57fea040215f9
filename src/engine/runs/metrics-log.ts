import { createReadStream, existsSync, readFileSync, statSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { ifPossible, MnistTrainError, messageOf } from '../core/errors.js';
import type { Metric, Plugin } from '../events/contract.js';
import { METRIC_SPLITS, type Series } from '../events/metric-summary.js';
import { LogFile } from '../files/log-file.js';
import { linesOf } from '../files/text.js';
import { unreadable } from './run-files.js';

/** The log as it was at a checkpoint. Older checkpoints have no checksum. */
type Mark = { length: number; checksum?: number };

function metricLine({ name, group, split, value, step, epoch, running, time }: Metric): string {
  return `${JSON.stringify({ name, group, split, value, step, epoch, running, time })}\n`;
}

/** The run folder's metrics.jsonl: one line for every metric. */
export function metricsLog(path: string): Plugin {
  let file: LogFile | undefined;
  let mark: Mark = { length: 0 };
  return {
    name: 'metricsLog',
    async onRunStart(_run, { warn }) {
      file = await openAt(path, mark, warn);
    },
    onMetric: (metric) => file?.append(metricLine(metric)),
    flush: () => file?.flush(),
    saveState: () => ({ length: file?.length ?? 0, checksum: file?.checksum }),
    loadState(state) {
      mark = state as Mark;
    },
    onRunEnd: () => file?.close(),
  };
}

async function openAt(path: string, { length, checksum }: Mark, warn: (message: string) => void): Promise<LogFile> {
  if (length > (statSync(path, { throwIfNoEntry: false })?.size ?? 0)) {
    warn(`${path} is shorter than it was at the checkpoint, so it lacks some of the earlier steps.`);
    return new LogFile(path, existsSync(path) ? readFileSync(path).lastIndexOf('\n') + 1 : 0, warn);
  }
  if (length === 0 || checksum === undefined || LogFile.checksumOf(path, length) === checksum) {
    return new LogFile(path, length, warn);
  }
  const aside = LogFile.setAside(path);
  warn(
    `${path} was damaged or edited since the checkpoint. The readable lines are kept, and the original is in ${aside}.`,
  );
  const file = new LogFile(path, 0, warn);
  for await (const metrics of metricsIn(aside, length)) for (const metric of metrics) file.append(metricLine(metric));
  return file;
}

/** Yields the readable lines in the log's first `length` bytes, in batches. */
async function* metricsIn(path: string, length = Infinity): AsyncIterable<Metric[]> {
  for await (const lines of linesOf(createReadStream(path, { end: length - 1 }), { fatal: false })) {
    const parsed = lines.map((line): Metric | undefined => ifPossible(() => JSON.parse(line)));
    yield parsed.filter((metric): metric is Metric => typeof metric?.name === 'string');
  }
}

/** Adds the epochs that a checkpoint left out. A metric's last `running` value in an epoch is that epoch's mean. */
export async function withEarlierEpochs(recent: Series[], path: string): Promise<Series[]> {
  const keyOf = ({ split, name }: Metric | Series): string => `${split}/${name}`;
  const means = new Map(recent.map((series) => [keyOf(series), new Map<number, number>()]));
  try {
    for await (const metrics of existsSync(path) ? metricsIn(path) : []) {
      for (const metric of metrics) {
        if (typeof metric.running === 'number') means.get(keyOf(metric))?.set(metric.epoch, metric.running);
      }
    }
  } catch (cause) {
    throw unreadable(path, cause);
  }
  return recent.map((series) => {
    const earlier = [...(means.get(keyOf(series)) ?? [])].filter(([epoch]) => epoch < series.epochs[0].epoch);
    return { ...series, epochs: [...earlier.map(([epoch, sum]) => ({ epoch, sum, weight: 1 })), ...series.epochs] };
  });
}

/** An unreadable last line gets no warning, because a killed run leaves one. */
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
    warn(`${path} has lines that are not metrics, starting at line ${unreadable[0]}. They are left out.`);
}

function parseMetric(line: string): Metric | undefined {
  // Trimming also drops a byte order mark.
  const metric: Metric | undefined = ifPossible(() => JSON.parse(line.trim()));
  const placed = metric && [metric.step, metric.epoch, metric.time].every(Number.isFinite);
  return placed && typeof metric.name === 'string' && METRIC_SPLITS.includes(metric.split) ? metric : undefined;
}
