import { text } from '../../engine/core/settings.js';
import type { Plugin } from '../../engine/events/contract.js';
import { metricLine } from '../../engine/runs/metrics-log.js';
import { checkOptions } from '../plugin-options.js';
import { filtered } from './filtered.js';
import { RunLog } from './run-log.js';
import { MetricFilter, type SinkSpec, SPEC_SETTING } from './sink-spec.js';

const SETTINGS = { path: text('The file', 'the path of a file'), spec: SPEC_SETTING };

/** Writes one JSON object for each metric, with the fields of a run folder's metrics.jsonl. */
export function jsonLinesLogger(options: { path: string; spec?: SinkSpec }): Plugin {
  checkOptions('jsonLinesLogger', SETTINGS, options, ['path']);
  const filter = new MetricFilter(options.spec, 'jsonLinesLogger');
  const { family } = filter;
  const log = new RunLog(options.path);
  return filtered(filter, {
    name: 'jsonLinesLogger',
    ...log.hooks,
    onRunStart: (_run, context) => log.open(context),
    onMetric: (metric) => log.append(metricLine(metric, family)),
  });
}
