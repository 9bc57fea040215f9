import { text } from '../../engine/core/settings.js';
import type { Plugin } from '../../engine/events/contract.js';
import { checkOptions } from '../plugin-options.js';
import { csvCell } from './csv-cell.js';
import { filtered } from './filtered.js';
import { RunLog } from './run-log.js';
import { MetricFilter, type SinkSpec, SPEC_SETTING } from './sink-spec.js';

export const CSV_FILE = 'metrics.csv';

const SETTINGS = { path: text('The file', 'the path of a file'), spec: SPEC_SETTING };

const HEADER = 'name,split,value,step,epoch,running,time,family\n';

/** Writes one row for each metric, by default to metrics.csv in the run folder. */
export function csvLogger(options: { path?: string; spec?: SinkSpec } = {}): Plugin {
  checkOptions('csvLogger', SETTINGS, options);
  const filter = new MetricFilter(options.spec, 'csvLogger');
  const family = csvCell(filter.family ?? '');
  const log = new RunLog(options.path, CSV_FILE);
  return filtered(filter, {
    name: 'csvLogger',
    ...log.hooks,
    onRunStart: (_run, context) => log.open(context, HEADER),
    // A metric's name is only letters, digits and `_`, so it needs no quoting.
    onMetric({ name, split, value, step, epoch, running = '', time }) {
      const cell = typeof value === 'number' ? value : csvCell(value);
      log.append(`${name},${split},${cell},${step},${epoch},${running},${time},${family}\n`);
    },
  });
}
