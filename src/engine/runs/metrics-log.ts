import { existsSync, readFileSync, statSync } from 'node:fs';
import type { Metric, Plugin } from '../events/contract.js';
import { LogFile } from '../files/log-file.js';

function metricLine({ name, group, split, value, step, epoch, running, time }: Metric): string {
  return `${JSON.stringify({ name, group, split, value, step, epoch, running, time })}\n`;
}

/** The run folder's metrics.jsonl: one line for every metric. */
export function metricsLog(path: string): Plugin {
  let file: LogFile | undefined;
  let keepBytes = 0;
  return {
    name: 'metricsLog',
    onRunStart(_run, { warn }) {
      if (keepBytes > (statSync(path, { throwIfNoEntry: false })?.size ?? 0)) {
        warn(`${path} is shorter than it was at the checkpoint, so it lacks some of the earlier steps.`);
        keepBytes = existsSync(path) ? readFileSync(path).lastIndexOf('\n') + 1 : 0;
      }
      file = new LogFile(path, keepBytes);
    },
    onMetric: (metric) => file?.append(metricLine(metric)),
    flush: () => file?.flush(),
    saveState: () => ({ length: file?.length ?? 0 }),
    loadState(state) {
      keepBytes = (state as { length: number }).length;
    },
    onRunEnd: () => file?.close(),
  };
}
