import { custom, text } from '../../engine/core/settings.js';
import { CADENCE_FORMS, CadenceClock, isCadence } from '../../engine/events/cadence.js';
import type { Cadence, Plugin, RunInfo } from '../../engine/events/contract.js';
import { RunLog } from '../loggers/run-log.js';
import { checkOptions } from '../plugin-options.js';
import type { TrainingRecord } from './records.js';

/** `false` turns a kind of record off. */
export interface RecorderOptions {
  path: string;
  /** By default 2,000 steps. */
  trainInfoEvery?: Cadence | false;
  /** By default 250 steps. */
  batchEvery?: Cadence | false;
  /** By default 120 seconds. */
  snapshotEvery?: Cadence | false;
}

const CADENCE = custom('When to record', `false, ${CADENCE_FORMS}`, (value) => value === false || isCadence(value));
const SETTINGS = {
  path: text('The file', 'the path of a file'),
  trainInfoEvery: CADENCE,
  batchEvery: CADENCE,
  snapshotEvery: CADENCE,
};

/** Records a training as JSON Lines: its parameters, then samples of its schedule, batches and weights. */
export function recorder(options: RecorderOptions): Plugin {
  checkOptions('recorder', SETTINGS, options, ['path']);
  const { trainInfoEvery = { steps: 2000 }, batchEvery = { steps: 250 }, snapshotEvery = { seconds: 120 } } = options;
  const log = new RunLog(options.path);
  let trainInfoClock: CadenceClock | undefined;
  let batchClock: CadenceClock | undefined;

  return {
    name: 'recorder',
    ...log.hooks,
    // Workers are idle in a pause, so the weights are those of exactly that step.
    pauseEvery: snapshotEvery || undefined,
    onRunStart(run, context) {
      log.open(context, line(params(run)));
      [trainInfoClock, batchClock] = [trainInfoEvery, batchEvery].map((it) => (it ? new CadenceClock(it) : undefined));
    },
    onStep({ step, learningRate, batchSize, loss, seconds }, { run }) {
      if (trainInfoClock?.fires(step)) {
        log.append(
          line({ type: 'TrainInfo', step, learning_rate: learningRate, weight_decay: run.options.weightDecay }),
        );
      }
      if (batchClock?.fires(step)) {
        log.append(line({ type: 'Batch', step, size: batchSize, loss, time_us: Math.round(seconds * 1e6) }));
      }
    },
    async onPause(_at, context) {
      const { step, tensors } = await context.weights();
      const plain = Object.entries(tensors).map(([name, { shape, values }]) => [name, { shape, values: [...values] }]);
      log.append(line({ type: 'Snapshot', step, tensors: Object.fromEntries(plain) }));
    },
    onRunEnd: () => log.close({ sync: true }),
  };
}

function params({ dir: _dir, passedOver: _passedOver, resumedAt: _resumedAt, ...run }: RunInfo): TrainingRecord {
  // A model or data that was given as an object is recorded by its name.
  const { model, data, validData } = run.options;
  const options = {
    ...run.options,
    model: typeof model === 'string' ? model : run.model.name,
    data: typeof data === 'object' ? run.data.name : data,
    validData: typeof validData === 'object' ? 'arrays' : validData,
  };
  return { type: 'Params', ...run, options };
}

function line(record: TrainingRecord): string {
  return `${JSON.stringify(record)}\n`;
}
