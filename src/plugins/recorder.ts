import { createReadStream } from 'node:fs';
import {
  CadenceClock,
  checkSettings,
  type Given,
  linesOf,
  MnistTrainError,
  messageOf,
  type Plugin,
  type RunInfo,
  setting,
  type Tensor,
} from '../index.js';
import { pluginDefinition } from './definition.js';
import { RunLog } from './loggers/run-log.js';

/** One line of a training record. */
export type TrainingRecord =
  | ({ type: 'Params' } & Omit<RunInfo, 'dir' | 'passedOver' | 'resumedAt'>)
  | { type: 'TrainInfo'; step: number; learning_rate: number; weight_decay: number }
  /** `time_us` is how long the step took, in microseconds. */
  | { type: 'Batch'; step: number; size: number; loss: number; time_us: number }
  /** In the file, a tensor's values are a flat array of numbers. */
  | { type: 'Snapshot'; step: number; tensors: Record<string, Tensor> };

const SETTINGS = {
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

/** Records a run as JSON Lines: its parameters, then periodic samples of its learning rate, batches and weights. */
export function recorder(options: Given<typeof SETTINGS>): Plugin {
  const { path, trainInfoEvery, batchEvery, snapshotEvery } = checkSettings('recorder', SETTINGS, options);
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

export const recorderDefinition = pluginDefinition({
  settings: SETTINGS,
  enabledBy: ['path'],
  create(options, { claimFile }) {
    claimFile('--record-training', options.path);
    return recorder(options);
  },
});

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

const NUMBERS_OF = {
  Params: [],
  TrainInfo: ['step', 'learning_rate', 'weight_decay'],
  Batch: ['step', 'size', 'loss', 'time_us'],
  Snapshot: ['step'],
} satisfies Record<TrainingRecord['type'], string[]>;

/** Reads what `recorder` wrote, one record at a time. Skips a last line that a killed run left incomplete. */
export async function* readTrainingRecord(path: string): AsyncGenerator<TrainingRecord> {
  let number = 0;
  let records = 0;
  try {
    for await (const { text, ended } of endedLines(path)) {
      number++;
      if (text.trim() === '') continue;
      if (!ended && records > 0 && !isJson(text)) return;
      const record = parseRecord(text, number);
      if (records++ === 0 && record.type !== 'Params') throw new Error('it does not begin with Params');
      yield record;
    }
    if (records === 0) throw new Error('it is empty');
  } catch (cause) {
    const message = `Cannot read ${path}: ${messageOf(cause)}. Give a file that the recorder wrote.`;
    throw new MnistTrainError('INVALID_DATA', message, { cause });
  }
}

function parseRecord(text: string, number: number): TrainingRecord {
  try {
    const record = JSON.parse(text) as TrainingRecord;
    if (!Object.hasOwn(NUMBERS_OF, record?.type))
      throw new Error(`its type is not ${Object.keys(NUMBERS_OF).join(', ')}`);
    const lacking = NUMBERS_OF[record.type].find((field) => typeof Reflect.get(record, field) !== 'number');
    if (lacking) throw new Error(`its ${lacking} is not a number`);
    if (record.type === 'Snapshot') {
      // JSON has no NaN, and writes it as null.
      for (const tensor of Object.values(record.tensors))
        tensor.values = Float32Array.from(tensor.values, (it) => it ?? NaN);
    }
    return record;
  } catch (cause) {
    throw new Error(`line ${number} is not a record (${messageOf(cause)})`, { cause });
  }
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

async function* endedLines(path: string): AsyncGenerator<{ text: string; ended: boolean }> {
  let previous: string | undefined;
  // A killed run can leave half a character at the end.
  for await (const lines of linesOf(createReadStream(path), { fatal: false })) {
    for (const line of lines) {
      if (previous !== undefined) yield { text: previous, ended: true };
      previous = line;
    }
  }
  yield { text: previous ?? '', ended: false };
}
