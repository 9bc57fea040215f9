import { checkSettings, type Given, type Plugin, setting } from '../../index.js';
import { pluginDefinition } from '../definition.js';
import { RunLog } from './run-log.js';
import { filtered, METRICS_SPEC, MetricFilter, readSinkSpec, SPEC_SETTING } from './sink-spec.js';

const SETTINGS = {
  path: setting.path({
    help: 'Write metrics as JSON Lines to this file too',
    of: 'a file',
    required: true,
    flag: 'jsonlFile',
  }),
  spec: SPEC_SETTING,
};

/** Writes one JSON object for each metric, with the fields of a run folder's metrics.jsonl. */
export function jsonLinesLogger(options: Given<typeof SETTINGS>): Plugin {
  checkSettings('jsonLinesLogger', SETTINGS, options);
  const filter = new MetricFilter(options.spec, 'jsonLinesLogger');
  const { family } = filter;
  const log = new RunLog(options.path);
  return filtered(filter, {
    name: 'jsonLinesLogger',
    ...log.hooks,
    onRunStart: (_run, context) => log.open(context),
    onMetric: ({ name, group, split, value, step, epoch, running, time }) =>
      log.append(`${JSON.stringify({ name, group, split, value, step, epoch, running, time, family })}\n`),
  });
}

export const jsonLinesLoggerDefinition = pluginDefinition({
  settings: { path: SETTINGS.path, metricsSpec: METRICS_SPEC },
  enabledBy: ['path'],
  create({ path, metricsSpec }, { claimFile }) {
    claimFile('--jsonl-file', path);
    return jsonLinesLogger({ path, spec: readSinkSpec(metricsSpec) });
  },
});
