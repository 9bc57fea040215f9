import { CadenceClock, checkSettings, type Given, type Plugin, type RunInfo, setting } from '../../index.js';
import { RunLog } from '../loggers/run-log.js';
import type { TrainingRecord } from './records.js';

export const RECORDER_SETTINGS = {
  path: setting.path({
    help: 'Record parameters, batches and weights to this JSON Lines file',
    of: 'a file',
    required: true,
    flag: 'recordTraining',
  }),
  trainInfoEvery: setting.cadence({
    help: 'When to record the learning rate',
    orFalse: true,
    default: { steps: 2000 },
    flag: 'recordInfoEvery',
  }),
  batchEvery: setting.cadence({
    help: 'When to record a batch',
    orFalse: true,
    default: { steps: 250 },
    flag: 'recordBatchEvery',
  }),
  snapshotEvery: setting.cadence({
    help: 'When to record the weights',
    orFalse: true,
    default: { seconds: 120 },
    flag: 'recordSnapshotEvery',
  }),
};

/** Records a training as JSON Lines: its parameters, then samples of its schedule, batches and weights. */
export function recorder(options: Given<typeof RECORDER_SETTINGS>): Plugin {
  const { path, trainInfoEvery, batchEvery, snapshotEvery } = checkSettings('recorder', RECORDER_SETTINGS, options);
  const log = new RunLog(path);
  let trainInfoClock: CadenceClock | undefined;
  let batchClock: CadenceClock | undefined;

  return {
    name: 'recorder',
    ...log.hooks,
    // Workers are idle in a pause, so the weights are those of exactly that step.
    pauseEvery: snapshotEvery || undefined,
    onRunStart(run, context) {
      log.open(context, line(params(run)));
      if (trainInfoEvery) trainInfoClock = new CadenceClock(trainInfoEvery);
      if (batchEvery) batchClock = new CadenceClock(batchEvery);
    },
    onStep({ step, learningRate, batchSize, loss, seconds }, { run }) {
      const rates = { learning_rate: learningRate, weight_decay: run.options.weightDecay };
      if (trainInfoClock?.fires(step)) log.append(line({ type: 'TrainInfo', step, ...rates }));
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
