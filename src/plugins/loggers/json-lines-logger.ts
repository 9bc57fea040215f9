import { checkSettings, type Given, type Plugin, setting } from '../../index.js';
import { RunLog } from './run-log.js';
import { filtered, MetricFilter, SPEC_SETTING } from './sink-spec.js';

export const JSON_LINES_SETTINGS = {
  path: setting.path({
    help: 'Write metrics as JSON Lines to this file too',
    of: 'a file',
    required: true,
    flag: 'jsonlFile',
  }),
  spec: SPEC_SETTING,
};

/** Writes one JSON object for each metric, with the fields of a run folder's metrics.jsonl. */
export function jsonLinesLogger(options: Given<typeof JSON_LINES_SETTINGS>): Plugin {
  checkSettings('jsonLinesLogger', JSON_LINES_SETTINGS, options);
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
