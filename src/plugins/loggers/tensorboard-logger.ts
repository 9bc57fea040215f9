import { join } from 'node:path';
import { checkSettings, type Given, type Metric, type Plugin, setting } from '../../index.js';
import { pluginDefinition } from '../definition.js';
import { RunLog } from './run-log.js';
import { filtered, METRICS_SPEC, MetricFilter, readSinkSpec, SPEC_SETTING } from './sink-spec.js';

const TENSORBOARD_FOLDER = 'tensorboard';
/** The name is fixed, so that a resumed run finds the file, and two runs never mix their curves in one folder. */
const EVENT_FILE = 'events.out.tfevents.mnist-train';

const SETTINGS = {
  dir: setting.path({ help: 'Write the events to this folder instead', of: 'a folder', flag: 'tensorboardDir' }),
  spec: SPEC_SETTING,
};

/**
 * Writes an event file, by default to tensorboard/ in the run folder.
 * A metric's tag is `[family/]split/name`, and an artifact's is `[family/]name`.
 */
export function tensorBoardLogger(options: Given<typeof SETTINGS> = {}): Plugin {
  checkSettings('tensorBoardLogger', SETTINGS, options);
  const filter = new MetricFilter(options.spec, 'tensorBoardLogger');
  const prefix = filter.family === undefined ? '' : `${filter.family}/`;
  const log = new RunLog(options.dir && join(options.dir, EVENT_FILE), join(TENSORBOARD_FOLDER, EVENT_FILE));
  let events: typeof import('./tensorboard-events.js');
  /** All batches of a validation or test pass share one step, so their mean gets a curve of its own. */
  const scored = new Map<string, Metric>();
  const groups = new Map<string, Set<string>>();
  /** The last metric added to a group; cleared when the updated layout is written. */
  let joined: Metric | undefined;

  const writeScalar = (tag: string, value: number, at: Metric) =>
    log.append(events.scalarRecord(prefix + tag, value, at));
  const writeLayout = (): void => {
    if (joined) log.append(events.layoutRecord(groups, joined));
    joined = undefined;
  };

  return filtered(filter, {
    name: 'tensorBoardLogger',
    ...log.hooks,
    flush() {
      writeLayout();
      log.hooks.flush();
    },
    onRunEnd() {
      writeLayout();
      log.close();
    },
    async onRunStart(_run, context) {
      events = await import('./tensorboard-events.js');
      scored.clear();
      groups.clear();
      log.open(context, events.versionRecord(Date.now()));
    },
    onMetric(metric) {
      const { name, group, split, value } = metric;
      const tag = `${split}/${name}`;
      if (typeof value === 'string') return log.append(events.textRecord(prefix + tag, literal(value), metric));
      writeScalar(tag, value, metric);
      if (split === 'valid' || split === 'test') scored.set(tag, metric);
      if (!group || groups.get(group)?.has(prefix + tag)) return;
      groups.set(group, (groups.get(group) ?? new Set<string>()).add(prefix + tag));
      joined = metric;
    },
    async onArtifact(artifact) {
      const tag = prefix + artifact.name;
      if (artifact.kind === 'histogram') return log.append(events.histogramRecord(tag, artifact, artifact));
      log.append(await events.imageRecord(tag, artifact, artifact));
      if (artifact.caption) log.append(events.textRecord(`${tag}/caption`, literal(artifact.caption), artifact));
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

/** TensorBoard renders text as Markdown, so text with special characters goes in a code block. */
function literal(content: string): string {
  return /[<>&*_`[\]#|\\\r\n]/.test(content) ? `    ${content.split(/\r\n?|\n/).join('\n    ')}` : content;
}

export const tensorBoardLoggerDefinition = pluginDefinition({
  settings: {
    tensorboard: setting.toggle({ help: `Write TensorBoard events to ${TENSORBOARD_FOLDER}/ in the run folder` }),
    dir: SETTINGS.dir,
    metricsSpec: METRICS_SPEC,
  },
  enabledBy: ['tensorboard', 'dir'],
  create({ dir, metricsSpec }, { options, claimFile, suggest }) {
    const path = dir ?? join(options.out, TENSORBOARD_FOLDER);
    claimFile('--tensorboard-dir', join(path, EVENT_FILE));
    suggest('Open in TensorBoard', ['tensorboard', '--logdir', { path }]);
    return tensorBoardLogger({ dir, spec: readSinkSpec(metricsSpec) });
  },
});
