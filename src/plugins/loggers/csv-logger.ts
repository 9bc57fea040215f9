import { join } from 'node:path';
import { checkSettings, type Given, type Plugin, setting } from '../../index.js';
import { pluginDefinition } from '../definition.js';
import { RunLog } from './run-log.js';
import { filtered, METRICS_SPEC, MetricFilter, readSinkSpec, SPEC_SETTING } from './sink-spec.js';

const CSV_FILE = 'metrics.csv';

const SETTINGS = {
  path: setting.path({ help: 'Write the CSV to this file instead', of: 'a file', flag: 'csvFile' }),
  spec: SPEC_SETTING,
};

const HEADER = 'name,split,value,step,epoch,running,time,family\n';

/** Writes one row for each metric, by default to metrics.csv in the run folder. */
export function csvLogger(options: Given<typeof SETTINGS> = {}): Plugin {
  checkSettings('csvLogger', SETTINGS, options);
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

export const csvLoggerDefinition = pluginDefinition({
  settings: {
    csv: setting.toggle({ help: `Write ${CSV_FILE} in the run folder` }),
    path: SETTINGS.path,
    metricsSpec: METRICS_SPEC,
  },
  enabledBy: ['csv', 'path'],
  create({ path, metricsSpec }, { options, claimFile }) {
    claimFile('--csv-file', path ?? join(options.out, CSV_FILE));
    return csvLogger({ path, spec: readSinkSpec(metricsSpec) });
  },
});

const FORMULA_START = /^[\s"]*[=+\-@]/;

/**
 * Escapes text as one CSV cell that no spreadsheet evaluates as a formula. Depending on its locale, a spreadsheet
 * also starts a new cell after `;` or a tab, and treats full-width signs like their ASCII forms.
 */
export function csvCell(text: string): string {
  const parts = text.split(/(?<=[;\t\r\n])/);
  const inert = parts.map((part) => (FORMULA_START.test(part.normalize('NFKC')) ? `'${part}` : part)).join('');
  return /[",;\t\r\n]/.test(text) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
