// What was inferred about a run's data. The run stores it, so that changed heuristics or defaults in a later release cannot
// change the samples that the run resumes with or is evaluated on.
import { deflateSync, inflateSync } from 'node:zlib';
import { MnistTrainError } from '../core/errors.js';
import type { Answers, Choice, DatasetSpec, Selection, SourceData } from './dataset.js';
import { MAX_SAMPLES } from './limits.js';

export type Infer = <Answer>(question: string, work: () => Answer) => Answer;

/**
 * Returns the answer stored in `answers`, or else computes and stores it. Answers must be JSON values. If `work` gives
 * undefined, the question stays open.
 */
export function inferInto(answers: Answers): Infer {
  return <Answer>(question: string, work: () => Answer): Answer => {
    answers[question] ??= work();
    return answers[question] as Answer;
  };
}

export function storeSelection(selection: Selection): DatasetSpec['selection'] {
  return mapRows(selection, (rows) => {
    const gaps = rows.map((row, place) => row - (rows[place - 1] ?? 0));
    return deflateSync(gaps, { level: 1 }).toString('base64');
  });
}

export function restoreSelection(stored: DatasetSpec['selection'], { samples }: SourceData): Selection {
  try {
    return mapRows(stored, (text, { source }) => {
      const bytes = inflateSync(Buffer.from(text, 'base64'), { maxOutputLength: 4 * MAX_SAMPLES });
      const rows = new Int32Array(new Uint8Array(bytes).buffer);
      for (let place = 1; place < rows.length; place++) rows[place] += rows[place - 1];
      if (rows.some((row) => row < 0 || row >= samples[source].labels.length)) throw new Error('a row is out of range');
      return rows;
    });
  } catch (cause) {
    const message = "The sample selection in the run's run.json is damaged, or does not fit its limits.";
    throw new MnistTrainError('INVALID_RUN', `${message} Restore the file from a copy.`, { cause });
  }
}

function mapRows<From, To>(selection: Selection<From>, map: (rows: From, choice: Choice<From>) => To): Selection<To> {
  const splits = Object.entries(selection.splits).flatMap(([split, choice]) => {
    if (!choice) return [];
    const [rows, limited] = [choice.rows, choice.limited].map((it) => (it === undefined ? it : map(it, choice)));
    return [[split, { source: choice.source, rows, limited }]];
  });
  return { ...selection, splits: Object.fromEntries(splits) };
}
