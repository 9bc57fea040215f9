import { createReadStream } from 'node:fs';
import { linesOf, MnistTrainError, messageOf } from '../../index.js';
import type { TrainingRecord } from './records.js';

const NUMBERS_OF = {
  Params: [],
  TrainInfo: ['step', 'learning_rate', 'weight_decay'],
  Batch: ['step', 'size', 'loss', 'time_us'],
  Snapshot: ['step'],
} satisfies Record<TrainingRecord['type'], string[]>;

/** Reads what `recorder` wrote, one record at a time. A last line that a killed run left half written is skipped. */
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
  for await (const lines of linesOf(createReadStream(path))) {
    for (const line of lines) {
      if (previous !== undefined) yield { text: previous, ended: true };
      previous = line;
    }
  }
  yield { text: previous ?? '', ended: false };
}
