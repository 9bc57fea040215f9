import { join } from 'node:path';
import { text } from '../../engine/core/settings.js';
import type { Metric, Plugin } from '../../engine/events/contract.js';
import { checkOptions } from '../plugin-options.js';
import { filtered } from './filtered.js';
import { RunLog } from './run-log.js';
import { MetricFilter, type SinkSpec, SPEC_SETTING } from './sink-spec.js';
import { scalarRecords, textRecord, versionRecord } from './tensorboard-events.js';

export const TENSORBOARD_FOLDER = 'tensorboard';
/** The name is fixed, so that a resumed run finds the file, and two runs never mix their curves in one folder. */
export const EVENT_FILE = 'events.out.tfevents.mnist-train';

const SETTINGS = { dir: text('The folder', 'the path of a folder'), spec: SPEC_SETTING };

/** Writes an event file, by default to tensorboard/ in the run folder. Tags are `[family/]split/name`. */
export function tensorBoardLogger(options: { dir?: string; spec?: SinkSpec } = {}): Plugin {
  checkOptions('tensorBoardLogger', SETTINGS, options);
  const filter = new MetricFilter(options.spec, 'tensorBoardLogger');
  const prefix = filter.family === undefined ? '' : `${filter.family}/`;
  const log = new RunLog(options.dir && join(options.dir, EVENT_FILE), join(TENSORBOARD_FOLDER, EVENT_FILE));
  const encoders = new Map<string, ReturnType<typeof scalarRecords>>();
  /** All batches of a scored split fall on one step, so their mean gets a curve of its own. */
  const scored = new Map<string, Metric>();

  const writeScalar = (tag: string, value: number, { step, time }: Metric): void => {
    const encode = encoders.get(tag) ?? scalarRecords(prefix + tag);
    encoders.set(tag, encode);
    log.append(encode(value, step, time));
  };

  return filtered(filter, {
    name: 'tensorBoardLogger',
    ...log.hooks,
    onRunStart(_run, context) {
      scored.clear();
      log.open(context, versionRecord(Date.now()));
    },
    onMetric(metric) {
      const { name, split, value, step, time } = metric;
      const tag = `${split}/${name}`;
      if (typeof value === 'string') return log.append(textRecord(prefix + tag, literal(value), step, time));
      writeScalar(tag, value, metric);
      if (split === 'valid' || split === 'test') scored.set(tag, metric);
    },
    onSplitEnd({ split, step, progress }) {
      for (const [tag, metric] of scored) {
        const whole = metric.split === split && metric.step === step && progress.items === progress.total;
        if (whole && metric.running !== undefined) writeScalar(`${tag}/mean`, metric.running, metric);
      }
      scored.clear();
    },
  });
}

/** TensorBoard renders text as Markdown, where only a code block is shown as it is. */
function literal(content: string): string {
  return /[<>&*_`[\]#|\\\r\n]/.test(content) ? `    ${content.split(/\r\n?|\n/).join('\n    ')}` : content;
}
