import { createReadStream } from 'node:fs';
import { MnistTrainError, messageOf } from '../../engine/core/errors.js';
import { encodingOf } from '../../engine/files/text.js';
import type { TrainingRecord } from './records.js';

const NUMBERS_OF = {
  Params: [],
  TrainInfo: ['step', 'learning_rate', 'weight_decay'],
  Batch: ['step', 'size', 'loss', 'time_us'],
  Snapshot: ['step'],
} satisfies Record<TrainingRecord['type'], string[]>;

/** Reads what `recorder` wrote, one record at a time. A last line that a killed run left half written is skipped. */
export async function* readTrainingRecord(path: string): AsyncGenerator<TrainingRecord> {
  let [number, records] = [0, 0];
  try {
    for await (const { text, ended } of linesOf(path)) {
      number++;
      if (text.trim() === '') continue;
      if (!ended && records > 0 && !isJson(text)) return;
      const record = parseRecord(text, number);
      if (records++ === 0 && record.type !== 'Params') throw new Error('it does not begin with Params');
      yield record;
    }
    if (records === 0) throw new Error('it is empty');
  } catch (cause) {
    const message = `Cannot read ${path}: ${messageOf(cause)}. Give a file that --record-training wrote.`;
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

/** Of UTF-8 or UTF-16, with any kind of line ending. */
async function* linesOf(path: string): AsyncGenerator<{ text: string; ended: boolean }> {
  let decoder: TextDecoder | undefined;
  let [partial, endedInReturn] = ['', false];
  for await (const bytes of createReadStream(path) as AsyncIterable<Buffer>) {
    decoder ??= new TextDecoder(encodingOf(bytes));
    const chunk = decoder.decode(bytes, { stream: true });
    const pieces = (endedInReturn ? chunk.replace(/^\n/, '') : chunk).split(/\r\n?|\n/);
    endedInReturn = chunk.endsWith('\r');
    pieces[0] = partial + pieces[0];
    partial = pieces.pop() ?? '';
    for (const text of pieces) yield { text, ended: true };
  }
  yield { text: partial, ended: false };
}
